package term

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"
)

// nasty draws text that is rich in the pieces of escape sequences.
var nasty = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"\x1b", "[", "]", "2J", "0;", "m", "\a", "\r", "\n", "\b", "\x7f", "\u009b", "\x9b", "\xc2", "\u202e", "'", `"`, `\`, "$", " ", "é", "界"}
	return strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
})

const controls = "\x1b\a\r\b\x7f\u009b\u202e\x00"

func TestNoControlCharacterSurvivesHoweverTheTextIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := nasty.Draw(t, "text")
		cut := rapid.IntRange(0, len(text)).Draw(t, "cut")
		for _, got := range []string{Clean(text[:cut]) + Clean(text[cut:]), Line(text), strings.Join(OutputLines(text), "")} {
			if strings.ContainsAny(got, controls) || strings.ToValidUTF8(got, "") != got {
				t.Fatalf("%q became %q", text, got)
			}
		}
	})
}

func TestJSONIsHarmlessAndMeansTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ToValidUTF8(nasty.Draw(t, "text"), "")
		var printed strings.Builder
		var read string
		err := errors.Join(NewOutput(&printed).JSON(text), json.Unmarshal([]byte(printed.String()), &read))
		if err != nil || read != text || strings.ContainsAny(printed.String(), controls) {
			t.Fatalf("%q was printed as %q: %v", text, printed.String(), err)
		}
	})
}

func TestCleanHidesNothing(t *testing.T) {
	// Dropping what looks like a colour code would hide the second command.
	if got, want := Clean("echo \x1b[;mkdir x\t界\n"), "echo \\x1b[;mkdir x\t界\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOutputLinesDropColoursAndCarriageReturns(t *testing.T) {
	got := strings.Join(OutputLines("\x1b[31mFAIL\x1b[0m a\r\n10%\r100%\n\n"), "|")
	if want := "FAIL a|10%|100%"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAShellReadsBackTheWordsOfACommand(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	words := []string{"plain", "", "two words", "it's", `"$HOME" ~ *`, "a\nb", "`id`;", "#x"}
	got, err := exec.Command("sh", "-c", "printf '%s|' "+ShellCommand(words...)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestTableAlignsWideCharactersAndKeepsRowsOnOneLine(t *testing.T) {
	var got strings.Builder
	NewOutput(&got).Table([]string{"NAME", "N", "NOTE"}, [][]Cell{
		Cells("世界世", "1", "a\nb"),
		{{Text: "x\x1b", Style: Red}, {Text: "22"}, {}},
	})
	want := "NAME    N   NOTE\n世界世  1   a b\nx\\x1b   22\n"
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}

type flakyWriter struct{ writes int }

func (w *flakyWriter) Write(p []byte) (int, error) {
	if w.writes++; w.writes == 1 {
		return 0, errors.New("disk full")
	}
	return len(p), nil
}

func TestOutputStopsAtItsFirstFailure(t *testing.T) {
	var w flakyWriter
	out := NewOutput(&w)
	out.Printf("lost")
	out.Printf("would leave a hole")
	if out.Err() == nil || w.writes != 1 {
		t.Errorf("error %v after %d writes", out.Err(), w.writes)
	}
}

func TestShortForms(t *testing.T) {
	for _, c := range [][2]string{
		{Bar(1, 2, 4), "██░░"}, {Bar(9, 2, 4), "████"}, {Bar(0, 0, 2), "░░"},
		{Clip("世界世界", 5), "世界…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
