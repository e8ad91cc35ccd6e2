package tools

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
)

// maxHeldBytes is the most of a command's output that waits in memory.
const maxHeldBytes = 128 << 10

// capture keeps the first and last limit/2 bytes of what is written to it. Once that is
// more than maxHeldBytes, it goes to a file in dir. The file has no name, so nothing is left
// after a crash. If the disk fails, what memory holds of both ends is all that is kept.
type capture struct {
	dir   string
	limit int64

	mu   sync.Mutex
	held ends
	// file is set while stored is whole.
	file   *os.File
	stored ends
}

func newCapture(dir string, limit int64) *capture {
	c := &capture{dir: dir, limit: limit}
	c.reset()
	return c
}

func (c *capture) reset() {
	c.dropFile()
	c.held = ends{store: new(memory), half: min(c.limit, maxHeldBytes) / 2}
}

func (c *capture) dropFile() {
	if c.file != nil {
		c.file.Close()
		c.file = nil
	}
}

// Write never fails, since that would end the command.
func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held.size <= maxHeldBytes && c.held.size+int64(len(p)) > maxHeldBytes {
		c.spill()
	}
	if c.file != nil && c.stored.add(p) != nil {
		c.dropFile()
	}
	return len(p), c.held.add(p)
}

func (c *capture) spill() {
	file, err := os.CreateTemp(c.dir, "output-")
	if err != nil {
		return
	}
	c.file, c.stored = file, ends{store: file, half: c.limit / 2}
	if os.Remove(file.Name()) != nil || c.stored.add([]byte(c.heldText())) != nil {
		c.dropFile()
	}
}

func (c *capture) heldText() string {
	text, _ := c.held.text() // memory does not fail
	return text
}

// size counts all that was written.
func (c *capture) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held.size
}

// glance returns the ends that are in memory.
func (c *capture) glance() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.heldText()
}

// peek returns what has been kept.
func (c *capture) peek() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text()
}

// take returns what has been kept, and starts afresh.
func (c *capture) take() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.reset()
	return c.text()
}

// discard frees the disk at once. Otherwise the garbage collector does.
func (c *capture) discard() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropFile()
}

func (c *capture) text() string {
	if c.file != nil {
		if text, err := c.stored.text(); err == nil {
			return text
		}
	}
	return c.heldText()
}

// ends keeps the first half bytes of a stream in its store, and behind them the last half as a ring.
type ends struct {
	store interface {
		io.ReaderAt
		io.WriterAt
	}
	half, size int64
}

// place is where the byte at an offset of the stream goes.
func (e *ends) place(offset int64) int64 {
	if offset < e.half {
		return offset
	}
	return e.half + offset%e.half
}

func (e *ends) add(p []byte) error {
	for len(p) > 0 {
		at := e.place(e.size)
		n, err := e.store.WriteAt(p[:min(int64(len(p)), 2*e.half-at)], at)
		if err != nil {
			return err
		}
		p, e.size = p[n:], e.size+int64(n)
	}
	return nil
}

func (e *ends) text() (string, error) {
	part := func(from, to int64) io.Reader { return io.NewSectionReader(e.store, from, to-from) }
	kept, length := part(0, e.size), e.size
	if dropped := e.size - 2*e.half; dropped > 0 {
		gap, oldest := fmt.Sprintf("\n[%d bytes were not kept]\n", dropped), e.place(e.size)
		kept = io.MultiReader(part(0, e.half), strings.NewReader(gap), part(oldest, 2*e.half), part(e.half, oldest))
		length = 2*e.half + int64(len(gap))
	}
	var text strings.Builder
	text.Grow(int(length))
	_, err := io.CopyBuffer(&text, kept, make([]byte, min(length+1, maxHeldBytes)))
	return text.String(), err
}

// memory is a store that is written without gaps, and read only where it was written.
type memory []byte

func (m *memory) WriteAt(p []byte, at int64) (int, error) {
	*m = append(*m, p[copy((*m)[at:], p):]...)
	return len(p), nil
}

func (m *memory) ReadAt(p []byte, at int64) (int, error) { return copy(p, (*m)[at:]), nil }
