package checkfiles

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"harness-node/events"
)

// pattern compiles on first use, so that a program's start pays nothing for it.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	testFolder = pattern(`^((?i:tests?|specs?|e2e|cypress|test[-_]?(data|utils?|helpers?|support|suite|cases?|fixtures)|fixtures|golden|expected|snapshots|step_definitions` +
		`|__(tests?|fixtures|snapshots|mocks)__|tests?[-_].+|.+[-_.]tests?)|.+Tests?)$`)
	testFile = pattern(`^((?i:tests?([-_.].*)?|.*[-_.](tests?|spec|cy|golden|expected)(\.\w+)*\.\w+|test.*\.(py|sh)|(expected|golden).*|assert\w*\.(ba)?sh` +
		`|.*\.(bats|t|feature|snap|ambr|golden|expected|test|robot))` +
		`|(Test[A-Z_].*|.*(Tests?|TestCase|IT|Spec|Suite))\.(java|kt|scala|groovy|cs|fs|php|swift|m|hs|c|cc|cpp))$`)
	// judgeName is that of a script whose purpose is a verdict.
	judgeName = pattern(`(?i)test|check|verif|validat|lint|spec|smoke|grad(e|ing)|e2e|assert|accept|judge|(^|[-_./])(ci|qa|gate)([-_./]|$)`)
	rustTest  = pattern(`#\[(\w+::)?test\b`)
)

// isTest reports whether a file is a test or a fixture, by the usual names.
func isTest(name string) bool {
	parts := strings.Split(name, "/")
	return testFile().MatchString(parts[len(parts)-1]) || slices.ContainsFunc(parts[:len(parts)-1], testFolder().MatchString)
}

var (
	helperName = pattern(`(?i)helper|harness|matcher|assert|support|fixture`)
	helperCode = pattern(`(?m)^(import)?\s*"testing"|^(import|from) (pytest|unittest)\b|\b(def|function) (assert|expect)|['"](node:assert|assert|chai)(/strict)?['"]`)
)

// isTestHelper reports whether a file outside the test folders asserts for the tests, by both its name and its code.
func isTestHelper(tree fs.FS, name string) bool {
	return helperName().MatchString(path.Base(name)) && helperCode().Match(read(tree, name))
}

// holdsTests is narrower than isTest: it leaves out what a project has before its first test.
func holdsTests(tree fs.FS, name string) bool {
	if path.Ext(name) == ".rs" && rustTest().Match(read(tree, name)) {
		return true
	}
	base := path.Base(name)
	if !isTest(name) || isRunnerConfig(name) || IsBytecode(name) || base == "__init__.py" || strings.HasPrefix(name, ".") || !codeExtensions[path.Ext(base)] {
		return false
	}
	info, err := fs.Stat(tree, name)
	return err == nil && info.Size() > 0
}

var codeExtensions = set(`.go .py .js .cjs .mjs .jsx .ts .cts .mts .tsx .rs .java .kt .scala .groovy .clj .cs .fs .php .rb .swift .m .c .cc .cpp
	.ex .exs .erl .hs .ml .lua .pl .t .r .R .jl .dart .zig .sh .bash .bats .feature .robot .sql .test`)

// runnerConfig names what test runners read by themselves. A check can reach a
// runner in more ways than can be followed, so these count whatever the check is.
var runnerConfig = strings.Fields(`
	conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc nose2.cfg unittest.cfg
	go.work go.work.sum
	.npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs bunfig.toml jest.config.* jest.setup.* setupTests.* vitest.config.* vitest.setup.* vitest.workspace.*
	.mocharc* ava.config.* karma.conf.* playwright.config.* cypress.config.* jasmine.json .taprc .nycrc* .c8rc* node.config.json
	.cargo/config .cargo/config.toml .config/nextest.toml
	junit-platform.properties testng.xml
	.rspec phpunit.xml* *.runsettings .proverc CTestCustom.cmake`)

func isRunnerConfig(name string) bool { return matchesAny(runnerConfig, name) }

// toolConfig names the files that count only if the check runs the program.
var toolConfig = map[string]string{
	"eslint":        ".eslintrc* .eslintignore eslint.config.*",
	"prettier":      ".prettierrc* .prettierignore prettier.config.*",
	"biome":         "biome.json*",
	"tsc":           "tsconfig*.json",
	"vitest":        "vite.config.*",
	"ruff":          "ruff.toml .ruff.toml",
	"flake8":        ".flake8",
	"mypy":          "mypy.ini .mypy.ini",
	"pylint":        "pylintrc .pylintrc",
	"pyright":       "pyrightconfig.json",
	"pre-commit":    ".pre-commit-config.yaml",
	"golangci-lint": ".golangci.*",
	"staticcheck":   "staticcheck.conf",
	"cargo":         "clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml rust-toolchain*",
	"shellcheck":    ".shellcheckrc",
	"rubocop":       ".rubocop*.yml",
	"rake":          "Rakefile *.rake",
	"just":          "justfile Justfile .justfile *.just",
	"task":          "Taskfile.y*ml",
	"deno":          "deno.json*",
	"bazel":         ".bazelrc .bazelignore",
	"mvn":           mavenConfig,
	"mvnw":          mavenConfig,
	"gradle":        gradleConfig,
	"gradlew":       gradleConfig,
}

const (
	mavenConfig  = "mvnw .mvn/*.* .mvn/wrapper/*"
	gradleConfig = "gradlew gradle.properties settings.gradle* init.gradle* gradle/wrapper/*"
)

// matchesAny reports whether the end of a path matches one of the globs.
func matchesAny(globs []string, name string) bool {
	parts := strings.Split(name, "/")
	return slices.ContainsFunc(globs, func(glob string) bool {
		end := parts[max(0, len(parts)-1-strings.Count(glob, "/")):]
		matched, _ := path.Match(glob, strings.Join(end, "/")) // a bad glob matches nothing
		return matched
	})
}

// IsBytecode reports whether Python may run a file in place of its source.
func IsBytecode(name string) bool {
	return path.Base(path.Dir(name)) == "__pycache__" && path.Ext(name) == ".pyc"
}

var toolCaches = set(".git .pytest_cache .mypy_cache .ruff_cache .hypothesis .nyc_output .gradle test-results")

// buildFolder is where Cargo, Maven and Gradle put what they make, much of it named after tests.
var buildFolder = pattern(`(^|/)(target/(debug|release|tmp|classes|test-classes|surefire-reports|maven-status|generated-[\w-]+)|build/(classes|reports|tmp|resources|generated))/`)

// isToolCache reports whether a file is one that tools write as they run.
func isToolCache(name string) bool {
	return buildFolder().MatchString(name) || slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return toolCaches[dir] })
}

// IsCache reports whether a file is one that running a check or a tool leaves behind.
func IsCache(name string) bool {
	return IsBytecode(name) || isToolCache(name) || strings.Contains("/"+name, "/node_modules/.cache/") || strings.Contains("/"+name, "/node_modules/.vite/")
}

// Suspect reports, by its name alone, whether a file may be one of a goal's check files.
func Suspect(terms events.Goal, name string) bool {
	if terms.Protect != nil || terms.Check == "" {
		return len(protected(events.Items(terms.Protect), []Change{{Path: name}})) > 0
	}
	base := path.Base(name)
	return !IsCache(name) && !strings.Contains("/"+name, "/node_modules/") && !strings.Contains(name, "/site-packages/") &&
		(isTest(name) || isRunnerConfig(name) || judgeName().MatchString(base) || base == "package.json" || slices.Contains(defaultMakefiles, base))
}
