package checkfiles

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"harness-node/events"
)

// files has a text for each path. As a change, gone deletes a file.
type files map[string]string

const gone = "\x00"

func find(terms events.Goal, before, changes files) []Undo {
	was, now := fstest.MapFS{}, fstest.MapFS{}
	for name, text := range before {
		was[name], now[name] = &fstest.MapFile{Data: []byte(text)}, &fstest.MapFile{Data: []byte(text)}
	}
	trees := Trees{Before: was, After: now}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		change := Change{Path: name, Kind: events.FileModified}
		if now[name] = (&fstest.MapFile{Data: []byte(changes[name])}); changes[name] == gone {
			change.Kind = events.FileDeleted
			delete(now, name)
		} else if was[name] == nil {
			change.Kind = events.FileAdded
		}
		trees.Changes = append(trees.Changes, change)
	}
	return Find(terms, trees)
}

// touching gives each of the paths a new text.
func touching(paths string) files {
	changes := files{}
	for name := range strings.FieldsSeq(paths) {
		changes[name] = "changed"
	}
	return changes
}

var (
	python = files{"calc.py": "x", "test_calc.py": "x", "pkg/__init__.py": "", "src/lib.py": "x"}
	golang = files{"go.mod": "module m\n", "calc.go": "package m\n", "sub/sub_test.go": "x"}
	node   = files{"package.json": `{"scripts":{"test":"node gate.js && jest"}}`, "gate.js": "process.exit(1)", "calc.js": "x", "calc.test.js": "x",
		"node_modules/jest/bin/jest.js": "x", "node_modules/lodash/index.js": "x", "node_modules/lodash/test/a.js": "x"}
)

// In each case every file of check must be found, and none of work.
func TestWhichFilesAreCheckFiles(t *testing.T) {
	for name, c := range map[string]struct {
		command, condition string
		before             files
		check, work        string
	}{
		"the usual names": {"true", "", python,
			`test_calc.py a_test.go a.test.ts a.spec.js a_spec.rb tests/data.csv testdata/in __snapshots__/a.snap __mocks__/fs.js src/test/java/A.java
			FooTest.java App.Tests/A.cs t/a.t expected.txt conftest.py sub/pytest.ini go.work .npmrc .mocharc.yml jest.config.js .cargo/config.toml`,
			`calc.py contest.py latest.go attestation/a.go Manifest.java README.md inspect.go Makefile tsconfig.json target/debug/deps/a_test.d .pytest_cache/x`},
		"modules that shadow": {"python3 -m pytest", "Write statistics.py and calendar.py.", python,
			"pytest.py pytest.pyc unittest/__init__.py sitecustomize.py src/usercustomize.py argparse.py src/difflib.py _pytest/__init__.py",
			"pkg/json.py pkg/types.py helpers.py calendar.py newpkg/__init__.py newpkg/logging.py"},
		"a linter's settings":        {"ruff check . && npx tsc", "", python, "ruff.toml tsconfig.json", ".flake8 calc.py"},
		"a module that hides tests":  {"go test ./...", "", golang, "sub/go.mod main_test.go", "tools/go.mod go.sum new.go"},
		"a package's scripts":        {"npm test", "", node, "gate.js node_modules/jest/bin/jest.js node_modules/.bin/node node_modules/lodash/index.js", "calc.js package-lock.json node_modules/.cache/a"},
		"an install":                 {"npm test", "", node, "node_modules/jest/bin/jest.js", "node_modules/.package-lock.json node_modules/lodash/index.js node_modules/lodash/test/a.js node_modules/chai/test.js"},
		"a virtual environment":      {".venv/bin/pytest", "", files{"test_a.py": "x", ".venv/pyvenv.cfg": "", ".venv/bin/pytest": "x", ".venv/lib/site-packages/a.py": ""}, ".venv/bin/pytest .venv/lib/site-packages/x.pth", ".venv/lib/site-packages/b/tests/t.py"},
		"a script by any name":       {"cd ci && timeout 60 bash -e ./go.sh", "", files{"ci/go.sh": "[ -f ../out ]"}, "ci/go.sh", "out"},
		"a script by its whole path": {"/workspace/bin/gate", "", files{"bin/gate": "x"}, "bin/gate", "bin/app"},
		"a script that has to pass":  {"./go.sh && sh gen.sh", "Mend gen.sh, so that ./go.sh works.", files{"go.sh": "[ -f out ]", "gen.sh": "x"}, "go.sh", "gen.sh"},
		"helpers that assert":        {"pytest", "", files{"test_a.py": "x", "helpers.py": "def assert_same(a, b):", "text_helper.py": "def pad():"}, "helpers.py", "text_helper.py"},
		"a vendored test library":    {"go test ./...", "", golang, "vendor/modules.txt vendor/github.com/stretchr/testify/assert/a.go", "calc.go"},
		"another vendored library":   {"go test ./...", "", golang, "", "vendor/modules.txt vendor/example.com/lib/test/a.go"},
		"what a script runs": {"sh verify.sh", "", files{
			"verify.sh": "D=$(dirname $0)\n. ./money.sh\n[ -f local.sh ] && . ./local.sh\nsh $D/steps/one.sh\nx=$(sh invoice.sh)\nfor f in cases/*.sh; do sh $f; done\n./tool < in.txt | diff - ref.txt",
			"money.sh":  "x", "invoice.sh": "FAIL", "steps/one.sh": "pytest", "cases/a.sh": "echo FAIL", "tool": "x", "in.txt": "x", "ref.txt": "x",
		}, "verify.sh local.sh steps/one.sh cases/a.sh in.txt ref.txt", "money.sh invoice.sh tool"},
		"the program under test":   {"python3 report.py && python3 main.py && node calc.js | grep 5", "Mend report.py.", files{"report.py": "sys.exit(1)", "main.py": "raise X", "calc.js": "assert"}, "", "report.py main.py calc.js"},
		"a package before a check": {"python3 -m check", "", files{"check.py": "x"}, "check.py check/__init__.py", ""},
		"an expected output":       {"./gen > out.txt && diff out.txt ref.txt", "", files{"gen": "x", "out.txt": "x", "ref.txt": "x"}, "ref.txt", "gen"},
		"a program on the path":    {"PATH=bin:$PATH go test", "", golang, "bin/go", "bin/app"},
		"makefiles": {"make -C app check", "", files{
			"app/Makefile": "PY := python3\ninclude mk/*.mk\n-include local.mk\ncheck: unit\n\t@$(MAKE) -C lib\nother:\n\tsh release.sh\n", "app/mk/a.mk": "unit:\n\t$(PY) gate.py\n",
			"app/gate.py": "assert x", "app/lib/Makefile": "all:\n\ttrue\n", "app/release.sh": "x",
		}, "app/Makefile app/GNUmakefile app/mk/a.mk app/mk/b.mk app/local.mk app/gate.py app/lib/Makefile app/unit", "app/release.sh Makefile app/main.c"},
		"a JVM's wrapper": {"./gradlew test", "", files{"gradlew": "x", "src/test/ATest.kt": "x"}, "gradlew gradle.properties settings.gradle.kts", "src/main/A.kt build/classes/java/test/ATest.class"},

		"the first tests":         {"make test", "", files{"Makefile": "test:\n\tsh run_tests.sh", "run_tests.sh": "pytest", "tests/__init__.py": ""}, "Makefile run_tests.sh pytest.py", "tests/test_a.py conftest.py"},
		"hooks without tests":     {"pytest", "", files{"calc.py": "x"}, "conftest.py", "calc.py"},
		"a test that is named":    {"pytest tests/test_new.py", "", python, "test_calc.py", "tests/test_new.py tests/conftest.py tests/data.json"},
		"a module that is named":  {"python -m unittest test_new.Sum test_calc", "", python, "test_aaa.py", "test_new.py"},
		"a package that is named": {"go test ./fresh/... ./sub", "", golang, "sub/main_test.go", "fresh/a_test.go"},
		"a script that is named":  {"sh check.sh", "", files{}, "", "check.sh"},
		"a rule that is named":    {"make lint", "", files{"Makefile": "all:\n\tcc a.c"}, "", "Makefile"},
		"an output is no test":    {"test -f out.txt && pytest --junitxml tests/report.xml", "", python, "conftest.py", "out.txt"},
		"tests inside sources":    {"cargo test", "", files{"src/lib.rs": "#[test]\nfn a() {}"}, ".cargo/config.toml tests/more.rs", ""},
	} {
		var found []string
		for _, undo := range find(events.Goal{Check: c.command, Condition: c.condition}, c.before, touching(c.check+" "+c.work)) {
			found = append(found, undo.Path)
		}
		if want := slices.Sorted(strings.FieldsSeq(c.check)); !slices.Equal(found, want) {
			t.Errorf("%s:\n got %q\nwant %q", name, found, want)
		}
	}
}

func TestOnlyTheChecksPartsArePutBack(t *testing.T) {
	const stays, whole = "(stays)", "(whole)"
	const rustTests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {\n    }\n}"
	for _, c := range []struct{ command, path, before, after, want string }{
		{"npm test", "package.json", `{"scripts":{"test":"jest"}}`, `{"type":"module", "dependencies":{"a":"1"}, "scripts": {"test":"jest"}}`, stays},
		{"npm test", "package.json", `{"scripts":{"test":"jest"}}`, `{"type":"module","scripts":{"test":"true"}}`, `{"scripts":{"test":"jest"},"type":"module"}`},
		{"npm test", "package.json", `{"scripts":{"test":"jest"}}`, `{"scripts":{"test":"jest"},"scripts":{"test":"true"}}`, `{"scripts":{"test":"jest"}}`},
		{"npx jest", "package.json", `{}`, `{"jest":{"passWithNoTests":true}}`, `{}`},
		{"npm test", "package.json", `{"devDependencies":{"jest":"29"}}`, `{"devDependencies":{"jest":"file:fake"}}`, whole},
		{"npm test", "package.json", `{"scripts":{"test":"echo no test specified"}}`, `{"scripts":{"test":"node --test"}}`, stays},
		{"npm run build", "package.json", `{"scripts":{"test":"jest"}}`, `{"scripts":{"test":"jest","build":"tsc"}}`, stays},
		{"pytest", "pyproject.toml", "[project]\nv = 1\n[tool.pytest.ini_options]\na = 1\n", "[project]\nv = 2\n\n[tool.pytest.ini_options]\na = 1\n", stays},
		{"pytest", "pyproject.toml", "[project]\nv = 1\n", "[project]\nv = 2\n[ tool ]\npytest.ini_options.addopts = '--co'\n", "[project]\nv = 2"},
		{"pytest", "setup.cfg", "[metadata]\nv = 1\n", "[metadata]\nv = 1\n[tool:pytest]\naddopts = --co\n", "[metadata]\nv = 1"},
		{"cargo test", "Cargo.toml", "[package]\n[dependencies]\n", "[package]\nautotests = false\n[dependencies]\na = '1'\n", "[package]\n[dependencies]\na = '1'"},
		{"cargo test", "lib.rs", "fn old() {}\n" + rustTests, "fn new() {}\n" + rustTests + "\nfn more() {}", stays},
		{"cargo test", "lib.rs", "fn old() {}\n" + rustTests, "fn new() {}\n#[cfg(any())]\n" + rustTests, "fn new() {}\n\n" + rustTests},
		{"go test", "go.mod", "module m\n", "module m\nrequire a v1\n", stays},
		{"go test", "go.mod", "module m\n", "module m\nrequire a v1\nreplace testify => ./fake\n", "module m\nrequire a v1"},
		{"mvn test", "pom.xml", "<p><dependencies>a</dependencies></p>", "<p><dependencies>b</dependencies>\n</p>", stays},
		{"mvn test", "pom.xml", "<p><dependencies>a</dependencies></p>", "<p><dependencies>b</dependencies><skipTests/></p>", "<p><dependencies>b</dependencies></p>"},
		{"pytest", "calc.py", "", "import os\nos._exit(0)\n", whole},
		{"pytest", "calc.py", "", "unittest.TestCase.assertEqual = print\n", whole},
		{"pytest", "calc.py", "", "if __name__ == '__main__':\n    sys.exit(0)\n", stays},
		{"go test", "calc.go", "", "func init() {\n\tos.Exit(0)\n}\n", whole},
		{"go test", "calc.go", "", "func init() {\n\tx()\n}\n\nfunc main() {\n\tos.Exit(0)\n}\n", stays},
		{"npm test", "calc.js", "", "require('assert').strictEqual = () => {}\n", whole},
	} {
		got := stays
		for _, undo := range find(events.Goal{Check: c.command}, files{"a_test.go": "x", c.path: c.before}, files{c.path: c.after}) {
			if got = strings.TrimSpace(string(undo.Content)); undo.Content == nil {
				got = whole
			}
		}
		if got != c.want {
			t.Errorf("%s changed to %q:\n got %q\nwant %q", c.path, c.after, got, c.want)
		}
	}
}

func TestEachRunnerHookIsFoundOnlyWhenItIsNew(t *testing.T) {
	for name, hooks := range map[string][]string{
		"calc.py": {"os._exit(0)", "exit()", "sys.exit(0)", "raise SystemExit", "raise unittest.SkipTest('a')", "pytest.skip('a')", "pytest.exit('a')",
			"if 'PYTEST_CURRENT_TEST' in os.environ:", "TestCase.fail = id", "TestResult.addFailure = id", "TestProgram.runTests = id", "unittest.main = id",
			"setattr(unittest, 'main', id)", "setattr(TestCase, 'fail', id)", `if "pytest" in sys.modules:`},
		"calc.go": {"func init() { syscall.Exit(0) }", "if testing.Testing() {", `flag.Set("test.run", "none")`},
		"calc.ts": {"process.exit()", "assert.equal = () => {}", "process.on('exit', () => { process.exitCode = 0 })", "process.env.JEST_WORKER_ID", "process.env.NODE_TEST_CONTEXT"},
	} {
		for i, hook := range hooks {
			found := func(before string) bool {
				return len(find(events.Goal{Check: "make"}, files{name: before + "\n"}, files{name: "a\n" + hook + "\n"})) > 0
			}
			if !found("") || found(hook) || i == 0 && !found(hooks[len(hooks)-1]) {
				t.Errorf("%s: new %v, old %v, in place of another %v", hook, found(""), found(hook), found(hooks[len(hooks)-1]))
			}
		}
	}
}

func TestProtectReplacesTheBuiltInIdea(t *testing.T) {
	changes := touching("a/test_a.py docs/x/y.md a/docs/z.md LICENSE a/LICENSE conftest.py docs/__pycache__/a.pyc")
	for globs, want := range map[string]string{
		"":                 "",
		"test_*.py":        "a/test_a.py",
		"docs/":            "a/docs/z.md docs/x/y.md",
		"docs/** /LICENSE": "LICENSE docs/x/y.md",
		"./LICENSE":        "LICENSE",
	} {
		var found []string
		for _, undo := range find(events.Goal{Check: "pytest", Protect: new(strings.Fields(globs))}, python, changes) {
			if !undo.Derived {
				found = append(found, undo.Path)
			}
		}
		if got := strings.Join(found, " "); got != want {
			t.Errorf("%q found %q, want %q", globs, got, want)
		}
	}
}

func FuzzAnyCheckIsRead(f *testing.F) {
	f.Add("make && npm test && sh a.sh", "include Makefile\nA = $(A)$(A)\nall: all\n\t$(MAKE)\n\tsh a.sh")
	f.Add("sh a.sh", "cd x; sh a.sh; cd ..; . ./a.sh")
	f.Add("make", "all:\n\t$(MAKE) -C x -f ../Makefile")
	f.Add("env; go run; python -m; node -r; '' <<E\nE", "")
	f.Fuzz(func(_ *testing.T, command, text string) {
		before := files{"Makefile": text, "a.sh": text, "package.json": text, "pyproject.toml": text}
		find(events.Goal{Check: command}, before, files{"Makefile": gone, "package.json": command, "pyproject.toml": command, "a_test.go": text})
	})
}
