package term

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	xterm "golang.org/x/term"
)

// fileWidth is the width assumed for output that goes to a file or a pipe.
const fileWidth = 120

// Style is a look for text, as the parameters of an SGR sequence.
type Style string

// The styles.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Dim     Style = "2"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Blue    Style = "34"
	Magenta Style = "35"
	Cyan    Style = "36"
)

// Strong is the style in bold.
func (s Style) Strong() Style { return Bold + ";" + s }

// Output is a standard stream. It remembers its first failure, so that callers
// may print freely and ask once.
type Output struct {
	w        io.Writer
	terminal *os.File
	colour   bool

	mu  sync.Mutex
	err error
}

// NewOutput wraps w. It uses colour only on a terminal, and honours NO_COLOR.
func NewOutput(w io.Writer) *Output {
	o := &Output{w: w}
	if f, ok := w.(*os.File); ok && IsTerminal(f) && os.Getenv("TERM") != "dumb" {
		o.terminal, o.colour = f, os.Getenv("NO_COLOR") == ""
	}
	return o
}

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return xterm.IsTerminal(int(f.Fd())) }

// Terminal reports whether a person is watching.
func (o *Output) Terminal() bool { return o.terminal != nil }

// Width is the number of columns to lay text out for.
func (o *Output) Width() int {
	if o.Terminal() {
		if width, _, err := xterm.GetSize(int(o.terminal.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return fileWidth
}

// Paint gives clean text a style.
func (o *Output) Paint(style Style, text string) string {
	if !o.colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Write passes bytes on as they are, until a write has failed.
func (o *Output) Write(p []byte) (n int, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err == nil {
		if n, err = o.w.Write(p); err != nil {
			o.err = fmt.Errorf("cannot write output: %w", err)
		}
	}
	return n, o.err
}

// Err returns the first failure to write.
func (o *Output) Err() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}

// Printf prints text that is already clean.
func (o *Output) Printf(format string, args ...any) { fmt.Fprintf(o, format, args...) }

// Overwrite replaces the line that the cursor is on. It does nothing off a terminal.
func (o *Output) Overwrite(line string) {
	if o.Terminal() {
		o.Printf("\r\x1b[K%s", line)
	}
}

// JSON prints v as one line.
func (o *Output) JSON(v any) error {
	data, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	o.Printf("%s\n", CleanJSON(data))
	return o.Err()
}
