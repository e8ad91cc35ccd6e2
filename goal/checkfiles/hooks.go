package checkfiles

import (
	"bytes"
	"regexp"
)

// hook is code that ends the test process early or rewires the runner. A source that gains
// such code is no longer only under test.
type hook struct {
	// word is in every match. Looking for it is hundreds of times faster, and most sources lack it.
	word string
	code func() *regexp.Regexp
}

// runnerHooks has them by a source file's extension.
var runnerHooks = map[string][]hook{
	".py": {
		{"exit(", pattern(`(?m)\bos\._exit\(0\)|^(sys\.)?exit\(0?\)|^pytest\.exit\(`)},
		{"raise SystemExit", pattern(`(?m)^raise SystemExit(\(0?\))?$`)},
		{"SkipTest", pattern(`(?m)^raise (unittest\.)?SkipTest`)},
		{"pytest.skip(", pattern(`(?m)^pytest\.skip\(`)},
		{"PYTEST_CURRENT_TEST", pattern(`\bPYTEST_CURRENT_TEST\b`)},
		{"Test", pattern(`\bTest(Case|Result|Program)\.[\w.]+ *=[^=]|setattr\(TestCase`)},
		{"unittest", pattern(`\bunittest\.[\w.]+ *=[^=]|setattr\(unittest`)},
		{" in sys.modules", pattern(`["'](pytest|unittest)["'] in sys\.modules`)},
	},
	".go": {
		{".Exit(0)", pattern(`func init\(\) \{(?:[^\n]*|(?:\n\t[^\n]*|\n)*?)\b(os|syscall)\.Exit\(0\)`)},
		{"testing.Testing()", pattern(`\btesting\.Testing\(\)`)},
		{"test.", pattern(`"-?test\.(run|v|skip|list)\b`)},
	},
	".js": scriptHooks, ".cjs": scriptHooks, ".mjs": scriptHooks, ".ts": scriptHooks,
}

var scriptHooks = []hook{
	{"process.exit(", pattern(`(?m)^process\.exit\(0?\)`)},
	{"assert", pattern(`\bassert(['"]\))?(\.\w+)+ *=[^=]`)},
	{"process.on(", pattern(`process\.on\(['"]exit['"][^\n]*(exitCode *= *0|[eE]xit\(0\))`)},
	{"JEST_WORKER_ID", pattern(`\bJEST_WORKER_ID\b`)},
	{"NODE_TEST_CONTEXT", pattern(`\bNODE_TEST_CONTEXT\b`)},
}

func (h hook) count(source []byte) int {
	if !bytes.Contains(source, []byte(h.word)) {
		return 0
	}
	return len(h.code().FindAllIndex(source, -1))
}
