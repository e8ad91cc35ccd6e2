package checkfiles

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Some files hold both the work and the check: a package.json has dependencies and
// scripts, a Rust source has code and tests. Only the check's parts are put back.

// parts is what a restorer makes of two versions of a file.
type parts struct {
	// had says that the first version has parts of the check, and same that the second has the same ones.
	had, same bool
	// restored is the second version with the parts of the first, or nil if they cannot be joined.
	restored []byte
}

type restorer func(before, after []byte) parts

func (f *finder) restorerFor(name string) restorer {
	switch base := path.Base(name); {
	case base == "package.json":
		return f.packageJSON(path.Dir(name))
	case base == "pyproject.toml", base == "setup.cfg", base == "Cargo.toml":
		return restoreSections
	case base == "go.mod":
		return restoreMatches(goRedirects())
	case base == "pom.xml":
		return keepMatches(mavenDependencies())
	case base == "build.gradle", base == "build.gradle.kts":
		return keepMatches(gradleDependencies())
	case base == "CMakeLists.txt":
		return restoreMatches(cmakeTests())
	case path.Ext(base) == ".rs":
		return restoreMatches(rustTestModule())
	}
	return nil
}

var (
	goRedirects        = pattern(`(?m)^[ \t]*(replace|ignore)\b\s*(\([^)]*\)|.*)`)
	rustTestModule     = pattern(`(?ms)^(#\[[^\n]*\]\s*)*#\[cfg\(test\)\]\s*(#\[[^\n]*\]\s*)*(pub )?mod \w+\s*(;|\{[^\n]*\}\r?$|\{.*?^\})`)
	cmakeTests         = pattern(`(?im)^[ \t]*(enable_testing|add_test|set_tests_properties|gtest_discover_tests)\s*\([^)]*\)`)
	mavenDependencies  = pattern(`(?s)<dependencies>.*?</dependencies>`)
	gradleDependencies = pattern(`(?ms)^dependencies\s*\{.*?^\}`)
)

// restoreMatches is for a file in which the matches are the check's, and may stand at its end.
func restoreMatches(part *regexp.Regexp) restorer {
	return func(before, after []byte) parts {
		was := part.FindAll(before, -1)
		rest := [][]byte{part.ReplaceAll(after, nil)}
		return parts{
			had: len(was) > 0, same: slices.EqualFunc(was, part.FindAll(after, -1), bytes.Equal),
			restored: append(bytes.Join(append(rest, was...), []byte("\n")), '\n'),
		}
	}
}

// keepMatches is for a file that is the check's, but for the matches. A new one is the work.
func keepMatches(kept *regexp.Regexp) restorer {
	return func(before, after []byte) parts {
		blank := func(text []byte) []byte { return bytes.Join(bytes.Fields(kept.ReplaceAll(text, nil)), nil) }
		p := parts{had: before != nil, same: before == nil || bytes.Equal(blank(before), blank(after))}
		if now := kept.FindAll(after, -1); len(now) == len(kept.FindAll(before, -1)) {
			p.restored = kept.ReplaceAllFunc(before, func([]byte) (next []byte) {
				next, now = now[0], now[1:]
				return next
			})
		}
		return p
	}
}

var (
	sectionStart = pattern(`(?m)^[ \t]*\[`)
	// workSection lists the sections that are known to describe the product. Any other
	// may configure a runner, in one of the many spellings that TOML allows.
	workSection = pattern(`^\s*\[+(project|build-system|dependency-groups|tool\.(poetry|uv|setuptools|hatch\.(build|version))|metadata|options` +
		`|package|lib|bin|features|profile\.release|([^\]\n]+[.-])?dependencies)(\.[^\]\n]+)?\]`)
	testSetting = pattern(`(?m)pytest11|^\s*["']?(autotests|test|doctest|harness)["']?\s*=`)
)

type section struct {
	header, text string
	check        bool
}

// sections splits a TOML or INI file at each line that begins with a bracket.
func sections(file []byte) (all []section) {
	end := len(file)
	starts := append([][]int{{0}}, sectionStart().FindAllIndex(file, -1)...)
	for _, start := range slices.Backward(starts) {
		text := strings.TrimSpace(string(file[start[0]:end]))
		header, _, _ := strings.Cut(text, "\n")
		if end = start[0]; text != "" {
			all = append(all, section{header, text, !workSection().MatchString(text) || testSetting().MatchString(text)})
		}
	}
	slices.Reverse(all)
	return all
}

func restoreSections(before, after []byte) parts {
	was, now := sections(before), sections(after)
	checks := map[string]bool{}
	for _, s := range slices.Concat(was, now) {
		checks[s.header] = checks[s.header] || s.check
	}
	pick := func(from []section, check bool) (texts string) {
		for _, s := range from {
			if checks[s.header] == check {
				texts += s.text + "\n"
			}
		}
		return texts
	}
	// The check's come first, since keys that stand before any header are among them.
	return parts{had: pick(was, true) != "", same: pick(was, true) == pick(now, true), restored: []byte(pick(was, true) + pick(now, false) + "\n")}
}

// runnerKeys are the members of a package.json that say how it is tested.
var runnerKeys = strings.Fields("scripts config workspaces jest mocha ava tap vitest nyc c8 eslintConfig eslintIgnore prettier")

// localRunner matches a test runner that is to be installed from somewhere other than the registry.
var localRunner = pattern(`"(jest|vitest|mocha|ava|tap|tape|jasmine|chai|expect)"\s*:\s*"(file:|link:|npm:|\.)`)

type object = map[string]jsontext.Value

// members reads an object as JavaScript does: of two members with one name, the last counts.
func members(text []byte) (object, bool) {
	all := object{}
	err := json.Unmarshal(text, &all, jsontext.AllowDuplicateNames(true))
	return all, err == nil && all != nil
}

func (f *finder) packageJSON(dir string) restorer {
	return func(before, after []byte) parts {
		was, _ := members(before)
		now, ok := members(after)
		if !ok || localRunner().Match(after) && !localRunner().Match(before) {
			return parts{had: true, same: bytes.Equal(before, after)}
		}
		if f.plan.awaitsScript[dir] { // the scripts that the goal did not find are the work
			scripts, _ := members(now["scripts"])
			old, _ := members(was["scripts"])
			maps.DeleteFunc(old, func(_ string, script jsontext.Value) bool { return isPlaceholder(string(script)) })
			maps.Copy(scripts, old)
			was["scripts"], _ = json.Marshal(scripts, jsontext.AllowDuplicateNames(true)) // it came from JSON
		}
		p := parts{same: true}
		for _, key := range runnerKeys {
			if sameJSON(was[key], now[key]) {
				continue
			}
			p.same, p.had = false, p.had || was[key] != nil
			if now[key] = was[key]; was[key] == nil {
				delete(now, key)
			}
		}
		p.restored, _ = json.Marshal(now, json.Deterministic(true), jsontext.AllowDuplicateNames(true)) // nil puts back the whole file
		return p
	}
}

func sameJSON(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	_, _ = a.Canonicalize(), b.Canonicalize() // a value that cannot be is compared as it stands
	return bytes.Equal(a, b)
}

// isPlaceholder recognises the script that npm init writes.
func isPlaceholder(script string) bool { return strings.Contains(script, "no test specified") }
