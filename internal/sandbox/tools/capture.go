package tools

import (
	"fmt"
	"sync"
)

// capture keeps the first and last limit/2 bytes of what is written to it.
type capture struct {
	limit int

	mu   sync.Mutex
	head []byte
	// tail is a ring once it is full, and its oldest byte is then at next.
	tail    []byte
	next    int
	dropped int64
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rest := fill(&c.tail, c.limit/2, fill(&c.head, c.limit/2, p))
	c.dropped += int64(len(rest))
	for len(rest) > 0 {
		n := copy(c.tail[c.next:], rest)
		rest, c.next = rest[n:], (c.next+n)%len(c.tail)
	}
	return len(p), nil
}

// fill appends p to buf until that holds size bytes, and returns the rest of p.
func fill(buf *[]byte, size int, p []byte) []byte {
	n := min(len(p), size-len(*buf))
	*buf = append(*buf, p[:n]...)
	return p[n:]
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
	text := c.text()
	c.head, c.tail, c.next, c.dropped = nil, nil, 0, 0
	return text
}

func (c *capture) text() string {
	gap := ""
	if c.dropped > 0 {
		gap = fmt.Sprintf("\n[%d bytes were not kept]\n", c.dropped)
	}
	return string(c.head) + gap + string(c.tail[c.next:]) + string(c.tail[:c.next])
}
