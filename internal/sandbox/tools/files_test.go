//go:build unix

package tools

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

func TestReadingGivesPlainTextHoweverItWasSaved(t *testing.T) {
	l := newLab(t, Config{})
	for _, saved := range []string{"a\nb\nc", "\xef\xbb\xbfa\r\nb\r\nc", "\xff\xfea\x00\n\x00b\x00\n\x00c\x00"} {
		path := put(t, l.path("f"), saved)
		l.gives("read_file", args{"path": "f"}, "a\nb\nc")
		l.gives("read_file", args{"path": path, "offset": 2, "limit": nil}, "b\nc")
		l.gives("read_file", args{"path": "f", "offset": 2, "limit": 1}, "b\n[the file goes on at offset 3]")
		l.gives("read_file", args{"path": "f", "limit": 3}, "a\nb\nc")
		l.fails("read_file", args{"path": "f", "offset": 4}, "the file has 3 lines")
	}
	if _, err := os.Stat(l.session.Private); err == nil {
		t.Error("reading made the private folder")
	}
}

func TestReadingWhatIsNotText(t *testing.T) {
	l := newLab(t, Config{})
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2))))
	must(t, syscall.Mkfifo(l.path("fifo"), 0o600))
	put(t, l.path("d/empty"), "")
	put(t, l.path("d/sub/program"), "\x7fELF\x00\x01")
	put(t, l.path("picture"), picture.String())
	put(t, l.path("cut.png"), picture.String()[:40])

	l.gives("read_file", args{"path": "d/"}, "empty\nsub/\n[a folder: 2 of 2 entries]")
	l.gives("read_file", args{"path": "d/empty"}, "[the file is empty]")
	l.fails("read_file", args{"path": "d/sub/program"}, "not text")
	l.fails("read_file", args{"path": "cut.png"}, "damaged")
	l.fails("read_file", args{"path": "gone"}, "gone: no such file")
	l.fails("read_file", args{"path": "fifo"}, "pipe")
	l.fails("write_file", args{"path": "fifo", "content": ""}, "pipe")
	l.fails("write_file", args{"path": "d", "content": ""}, "folder")
	if output := l.call("read_file", args{"path": "picture"}); len(output.Images) != 1 || output.Text != "[image, 3x2]" {
		t.Errorf("got %+v", output)
	}
}

func TestFileToolsStayInTheWorkspace(t *testing.T) {
	l := newLab(t, Config{})
	outside := put(t, filepath.Join(t.TempDir(), "notes"), "mine")
	up, _ := filepath.Rel(l.session.Dir, outside)
	must(t, os.Symlink(outside, l.path("absolute")))
	must(t, os.Symlink(up, l.path("relative")))
	must(t, os.Symlink(filepath.Dir(up), l.path("folder")))
	l.fails("write_file", args{"path": "~/../x", "content": "x"}, "sandbox.write")
	for _, path := range []string{outside, up, "absolute", "relative", "folder/notes", l.session.Dir + "/" + up} {
		l.fails("read_file", args{"path": path}, "")
		l.call("write_file", args{"path": path, "content": "x"}) // which may land in the private /tmp
		must(t, os.RemoveAll(l.session.Private))
		l.fails("edit_file", args{"path": path, "old": "mine", "new": "x"}, "")
	}
	l.holds(up, "mine")
}

func TestFileToolsAndCommandsShareTheTempFolder(t *testing.T) {
	l := newLab(t, Config{})
	patch, err := l.PutFile("child.patch", []byte("diff"))
	must(t, err)
	l.ok("write_file", args{"path": "$TMPDIR/note", "content": "!"})
	l.gives("read_file", args{"path": patch}, "diff")
	l.gives("bash", args{"command": "cat " + patch + " $TMPDIR/note"}, "diff!")
}

func TestWritingKeepsLinksAndModes(t *testing.T) {
	l := newLab(t, Config{})
	l.ok("write_file", args{"path": "a/b/run", "content": "one"})
	must(t, os.Chmod(l.path("a/b/run"), 0o751))
	must(t, os.Symlink("b/run", l.path("a/link")))
	l.ok("edit_file", args{"path": "a/link", "old": "one", "new": "two"})
	l.holds("a/b/run", "two")
	if info, _ := os.Stat(l.path("a/b/run")); info.Mode() != 0o751 {
		t.Errorf("mode %s", info.Mode())
	}
	must(t, os.Chmod(l.path("a/b/run"), 0o444))
	l.fails("write_file", args{"path": "a/b/run", "content": "x"}, "read-only")
	l.gives("read_file", args{"path": "a/b"}, "run\n[a folder: 1 of 1 entries]")
}

func TestAnEditChangesOnlyItsMatch(t *testing.T) {
	l := newLab(t, Config{})
	for _, c := range []struct{ file, old, new, want string }{
		{"\xef\xbb\xbfa\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "\xef\xbb\xbfx\r\ny\r\nz\r\nc\r\n"},
		{"a\r\nb\nc\r\n", "b", "b\r\nb", "a\r\nb\nb\nc\r\n"},
		{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"caf\xe9 a\n", " a\n", "", "caf\xe9"},
	} {
		put(t, l.path("f"), c.file)
		l.ok("edit_file", args{"path": "f", "old": c.old, "new": c.new})
		l.holds("f", c.want)
	}
	put(t, l.path("f"), "aaa")
	l.fails("edit_file", args{"path": "f", "old": "aa", "new": ""}, "occurs 2 times")
	l.fails("edit_file", args{"path": "f", "old": "b", "new": ""}, "not found")
	l.holds("f", "aaa")
}

func TestAnEditIsTheSameUnderEitherLineEnding(t *testing.T) {
	text := rapid.StringOfN(rapid.SampledFrom([]rune("ab\n")), 0, 8, -1)
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	rapid.Check(t, func(t *rapid.T) {
		before, old, after, replacement := text.Draw(t, "before"), text.Draw(t, "old"), text.Draw(t, "after"), text.Draw(t, "new")
		old = old + "X" + old
		got, err := replaceOnce(crlf("\n"+before+old+after), old, replacement)
		if want := crlf("\n" + before + replacement + after); err != nil || got != want {
			t.Fatalf("got %q, %v, want %q", got, err, want)
		}
	})
}

func BenchmarkReadFile(b *testing.B) {
	l := newLab(b, Config{})
	put(b, l.path("f"), strings.Repeat("a line of some text\n", 200))
	for b.Loop() {
		l.call("read_file", args{"path": "f"})
	}
}
