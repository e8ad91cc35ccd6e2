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

	"harness-node/events"
	"harness-node/tool"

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

func TestEditsSayWhatTheyDid(t *testing.T) {
	l := newLab(t, Config{})
	put(t, l.path("f"), "\ta a\n")
	l.gives("edit_file", args{"path": "f", "old": "a", "new": "b", "replace_all": "true"}, "Edited f in 2 places.")
	l.gives("edit_file", args{"path": "f", "old": "    b b", "new": "    c"}, "Edited f. old differed in its whitespace or quotes, and the file's style was kept.")
	l.holds("f", "\tc\n")
}

func TestWritingBackWhatWasReadDestroysNoLegacyText(t *testing.T) {
	l := newLab(t, Config{})
	put(t, l.path("f"), "caf\xe9\n")
	l.fails("write_file", args{"path": "f", "content": l.ok("read_file", args{"path": "f"}) + "more\n"}, "not UTF-8")
	l.holds("f", "caf\xe9\n")
}

func TestALongFileIsReadInWholeLinesThatFit(t *testing.T) {
	l := newLab(t, Config{})
	rapid.Check(t, func(t *rapid.T) {
		file := strings.Join(rapid.SliceOfN(rapid.StringMatching(`[a"\t日]{0,20}`), 1, 60).Draw(t, "lines"), "\n") + "\n"
		put(l, l.path("f"), file)
		room, read := rapid.IntRange(240, 600).Draw(t, "room"), ""
		for offset := "1"; offset != ""; {
			call := events.ToolCall{Name: "read_file", Arguments: []byte(`{"path":"f","offset":` + offset + `}`)}
			page := l.Run(l.Context(), tool.Call{ToolCall: call, Room: room})
			lines, next, _ := strings.Cut(page.Text, "[the file goes on at offset ")
			if !page.Paged || events.NewText(page.Text).Len() > room {
				t.Fatalf("got %+v", page)
			}
			read, offset = read+lines, strings.TrimSuffix(next, "]")
		}
		if read != file {
			t.Fatalf("the pages add up to %q", read)
		}
	})
	long := strings.Repeat("x", maxOutputBytes+1)
	put(t, l.path("f"), long+"\nlast")
	if got := l.ok("read_file", args{"path": "f"}); !strings.HasSuffix(got, "x\n[the rest of this line is left out]\n[the file goes on at offset 2]") {
		t.Errorf("a line that does not fit ends in %q", got[len(got)-100:])
	}
	l.gives("read_file", args{"path": "f", "offset": 2}, "last")
}

func BenchmarkReadFile(b *testing.B) {
	l := newLab(b, Config{})
	put(b, l.path("f"), strings.Repeat("a line of some text\n", 200))
	for b.Loop() {
		l.call("read_file", args{"path": "f"})
	}
}
