package workspace

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // git names its objects by it
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// maxTextBytes bounds the files that are compared line by line. Larger ones count as binary.
const maxTextBytes = 16 << 20

// version is one side of a file's change, as git has it.
type version struct {
	// mode is zero if there is no file.
	mode    int
	content *io.SectionReader
}

const (
	gitFile       = 0o100644
	gitExecutable = 0o100755
	gitLink       = 0o120000
)

func gitMode(e entry) int {
	switch {
	case e.Kind == kindLink:
		return gitLink
	case e.Kind != kindFile:
		return 0
	case e.Mode&0o100 != 0:
		return gitExecutable
	}
	return gitFile
}

func (v version) reader() io.Reader { return io.NewSectionReader(v.content, 0, v.content.Size()) }

func (v version) objectName() (string, error) {
	if v.mode == 0 {
		return strings.Repeat("0", 2*sha1.Size), nil
	}
	sum := sha1.New() //nolint:gosec // see the import
	fmt.Fprintf(sum, "blob %d\x00", v.content.Size())
	_, err := io.Copy(sum, v.reader())
	return hex.EncodeToString(sum.Sum(nil)), err
}

// hunks compares two versions line by line, unless one of them is binary.
func hunks(old, fresh version) (text []byte, isText bool, err error) {
	if max(old.content.Size(), fresh.content.Size()) > maxTextBytes {
		return nil, false, nil
	}
	a, errA := io.ReadAll(old.reader())
	b, errB := io.ReadAll(fresh.reader())
	if err := errors.Join(errA, errB); err != nil || bytes.IndexByte(a, 0) >= 0 || bytes.IndexByte(b, 0) >= 0 {
		return nil, false, err
	}
	for line := range bytes.Lines(diff.Diff("", a, "", b)) {
		if line[0] == '@' {
			text = append(text, bytes.ReplaceAll(line, []byte(",1 "), []byte(" "))...) // as git writes it
		} else if text != nil {
			text = append(text, line...)
		}
	}
	return text, true, nil
}

// writeChange writes a file's part of a patch for git apply. Without withBinary, it only
// says that a binary file differs.
func writeChange(w io.Writer, p name, old, fresh version, withBinary bool) error {
	if old.mode != 0 && fresh.mode != 0 && (old.mode == gitLink) != (fresh.mode == gitLink) {
		none := version{content: io.NewSectionReader(nil, 0, 0)}
		return errors.Join(writeChange(w, p, old, none, withBinary), writeChange(w, p, none, fresh, withBinary))
	}
	from, errFrom := old.objectName()
	to, errTo := fresh.objectName()
	text, isText, err := hunks(old, fresh)
	if err := errors.Join(errFrom, errTo, err); err != nil || from == to && old.mode == fresh.mode {
		return err
	}
	a, b, mode := gitQuote("a/"+string(p)), gitQuote("b/"+string(p)), ""
	out := fmt.Appendf(nil, "diff --git %s %s\n", a, b)
	if strings.Contains(a, " ") { // the tab shows where such a name ends
		a, b = a+"\t", b+"\t"
	}
	switch {
	case old.mode == 0:
		out, a = fmt.Appendf(out, "new file mode %o\n", fresh.mode), "/dev/null"
	case fresh.mode == 0:
		out, b = fmt.Appendf(out, "deleted file mode %o\n", old.mode), "/dev/null"
	case old.mode != fresh.mode:
		out = fmt.Appendf(out, "old mode %o\nnew mode %o\n", old.mode, fresh.mode)
	default:
		mode = fmt.Sprintf(" %o", old.mode)
	}
	if from != to && isText {
		out = fmt.Appendf(out, "index %.7s..%.7s%s\n", from, to, mode)
	} else if from != to { // git applies a binary patch only to a file that it can name in full
		out = fmt.Appendf(out, "index %s..%s%s\n", from, to, mode)
	}
	switch {
	case len(text) > 0:
		out = fmt.Appendf(out, "--- %s\n+++ %s\n%s", a, b, text)
	case isText || from == to:
	case withBinary:
		_, err := w.Write(append(out, "GIT binary patch\n"...))
		return errors.Join(err, writeLiteral(w, fresh), writeLiteral(w, old))
	default:
		out = append(out, "Binary files differ\n"...)
	}
	_, err = w.Write(out)
	return err
}

// gitQuote writes a path as git does: in quotes and with octal escapes, unless it is plain ASCII.
func gitQuote(path string) string {
	var quoted []byte
	for _, c := range []byte(path) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	if len(quoted) == len(path) {
		return path
	}
	return `"` + string(quoted) + `"`
}

// writeLiteral writes a whole version, deflated and in git's lines of base 85.
func writeLiteral(w io.Writer, v version) error {
	if _, err := fmt.Fprintf(w, "literal %d\n", v.content.Size()); err != nil {
		return err
	}
	lines := &base85Lines{w: w}
	deflated := zlib.NewWriter(lines)
	_, err := io.Copy(deflated, v.reader())
	if err := errors.Join(err, deflated.Close(), lines.flush()); err != nil {
		return err
	}
	_, err = io.WriteString(w, "\n")
	return err
}

const (
	base85Digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	// base85Line is the most bytes on a line. A letter at its start counts them.
	base85Line = 52
)

type base85Lines struct {
	w       io.Writer
	pending []byte
}

func (l *base85Lines) Write(data []byte) (int, error) {
	for i, c := range data {
		if l.pending = append(l.pending, c); len(l.pending) == base85Line {
			if err := l.flush(); err != nil {
				return i, err
			}
		}
	}
	return len(data), nil
}

func (l *base85Lines) flush() error {
	if len(l.pending) == 0 {
		return nil
	}
	line := []byte{base85Digits[9+len(l.pending)]}
	for rest := slices.Concat(l.pending, []byte{0, 0, 0}); len(rest) >= 4; rest = rest[4:] {
		var digits [5]byte
		for i, n := 4, binary.BigEndian.Uint32(rest); i >= 0; i, n = i-1, n/85 {
			digits[i] = base85Digits[n%85]
		}
		line = append(line, digits[:]...)
	}
	l.pending = l.pending[:0]
	_, err := l.w.Write(append(line, '\n'))
	return err
}
