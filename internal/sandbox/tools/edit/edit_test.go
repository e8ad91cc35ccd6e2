package edit

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestANearMatchIsAppliedInTheFilesStyle(t *testing.T) {
	for name, c := range map[string]struct{ file, old, new, want string }{
		"spaces for tabs":      {"{\n\tif a {\n\t\tb\n\t}\n}\n", "    if a {\n        b\n    }", "    if a {\n        for {\n            c\n        }\n    }", "{\n\tif a {\n\t\tfor {\n\t\t\tc\n\t\t}\n\t}\n}\n"},
		"two spaces for a tab": {"all:\n\tcc a\n", "all:\n  cc a\n", "all:\n  cc b\n  strip b\n", "all:\n\tcc b\n\tstrip b\n"},
		"tabs for spaces":      {"def f():\n    a\n", "\ta", "\tif b:\n\t\ta", "def f():\n    if b:\n        a\n"},
		"from within a line":   {"\tx := f(a,\n\t\tb) // c\n", "f(a,\n        b)", "f(a,\n        d)", "\tx := f(a,\n\t\td) // c\n"},
		"trailing in the file": {"one  \n \ntwo\t\nthree\n", "one\n\ntwo\nthree", "one\n\ntwo\n3", "one  \n \ntwo\t\n3\n"},
		"trailing in old":      {"a\nb\nc\n", "a \nb ", "a \nx", "a\nx\nc\n"},
		"a leading line break": {"a  \n\tb\n", "\n    b", "\n    c", "a  \n\tc\n"},
		"a deletion":           {"a\n\tb\nc\n", "    b\n", "", "a\nc\n"},
		"paired quotes":        {"x = \"say “hi”\"\n", `x = "say "hi""`, `y = "say "bye""`, "y = \"say “bye”\"\n"},
		"prose":                {"It’s “so”.\n", `It's "so".`, `It's "so", isn't "it"?`, "It’s “so”, isn’t “it”?\n"},
		"code behind prose":    {"# it’s “x”\na = 'b' + \"c\"\n", `# it's "x"`, "# it's x\nd = 'e' + \"f\"", "# it’s x\nd = 'e' + \"f\"\na = 'b' + \"c\"\n"},
		"curly for straight":   {"f(\"a\")\n", "f(“a”)", "f(“a”, “b”)", "f(\"a\", \"b\")\n"},
		"BOM and CRLF":         {"\uFEFF\ta\r\n\tb\r\n", "    a\n    b", "    a\n    c\n    b", "\uFEFF\ta\r\n\tc\r\n\tb\r\n"},
		"Latin-1 as shown":     {"// caf\xe9\na = 1\n", "// caf\uFFFD\na = 1", "// caf\uFFFD\na = 2", "// caf\xe9\na = 2\n"},
	} {
		if got, err := Replace(c.file, c.old, c.new, false); err != nil || got != (Result{c.want, 1, true}) {
			t.Errorf("%s: got %#v, %v, want %q", name, got, err, c.want)
		}
	}
}

func TestAnExactMatchWinsAndIsTakenAsWritten(t *testing.T) {
	if got, err := Replace("\tx\n    x\n", "    x", "  ‘y’ ", false); err != nil || got != (Result{"\tx\n  ‘y’ \n", 1, false}) {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestReplacingAll(t *testing.T) {
	for _, c := range []struct {
		file, old, new string
		want           Result
	}{
		{"aaa a\r\na\n", "a", "b\n", Result{"b\r\nb\r\nb\r\n b\r\n\r\nb\n\n", 5, false}},
		{"aaa", "aa", "b", Result{"ba", 1, false}},
		{"\tx\n\tx\n", "    x\n", "    y\n", Result{"\ty\n\ty\n", 2, true}},
	} {
		if got, err := Replace(c.file, c.old, c.new, true); err != nil || got != c.want {
			t.Errorf("%q: got %#v, %v", c.file, got, err)
		}
	}
	if _, err := Replace(strings.Repeat("a", 100), "a", strings.Repeat("b", 1<<20), true); err == nil {
		t.Error("the file grew past its limit")
	}
}

func TestARefusalShowsWhatToDoNext(t *testing.T) {
	for _, c := range []struct{ file, old, new, want string }{
		{"x\ny\nx\n", "x", "", "occurs 2 times, at lines 1, 3;"},
		{"aaa", "aa", "", "occurs 2 times"},
		{strings.Repeat("x\n", 30), "x", "", "more than 20 times, first at lines 1, 2,"},
		{"\tx = 1\n  x = 1\n", "    x = 1", "", "at lines 1, 2;"},
		{"if a:\n    b\nc\n", "    b\n    c", "", "indented differently from the file. The nearest lines are 1 to 3:\nif a:\n    b\nc"},
		{"a\nb\ntotal = price * count\nc\nprice\n", "total = price + count", "", "not found. The nearest lines are 2 to 4:\nb\ntotal = price * count\nc"},
		{"a\n", "b", "", "not found; read the file"},
		{"a\n", " \n", "", "not found"},
		{"caf\xe9 a\n", "a\n", "été\n", "two encodings"},
		{"caf\xe9 a\n", "caf\uFFFD a", "caf\uFFFD b", "two encodings"},
		{"\xff\xfea\x00", "a", "b", "UTF-16"},
	} {
		if _, err := Replace(c.file, c.old, c.new, false); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q in %q: got %v, want %q", c.old, c.file, err, c.want)
		}
	}
}

func TestAnEditIsTheSameUnderEitherLineEnding(t *testing.T) {
	text := rapid.StringOfN(rapid.SampledFrom([]rune("ab\n")), 0, 8, -1)
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	rapid.Check(t, func(t *rapid.T) {
		before, old, after, replacement := text.Draw(t, "before"), text.Draw(t, "old"), text.Draw(t, "after"), text.Draw(t, "new")
		old = old + "X" + old
		got, err := Replace(crlf("\n"+before+old+after), old, replacement, false)
		if want := crlf("\n" + before + replacement + after); err != nil || got.File != want {
			t.Fatalf("got %q, %v, want %q", got.File, err, want)
		}
	})
}

func TestReplacingATextWithItselfChangesNothing(t *testing.T) {
	text := rapid.StringOfN(rapid.SampledFrom([]rune("a \t\n'’")), 1, 12, -1)
	slip := strings.NewReplacer("\t", "    ", "’", "'", " \n", "\n").Replace
	rapid.Check(t, func(t *rapid.T) {
		middle := text.Draw(t, "middle")
		file := text.Draw(t, "before") + middle + text.Draw(t, "after")
		if got, err := Replace(file, slip(middle), slip(middle), rapid.Bool().Draw(t, "all")); err == nil && got.File != file {
			t.Fatalf("%q became %q", file, got.File)
		}
	})
}
