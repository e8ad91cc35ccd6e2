package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"sync"
)

const maxEventBytes = 32 << 20

var errEventTooLong = errors.New("an event is longer than 32 MiB")

// Reported is an error that a server sent inside a stream, as it came.
type Reported []byte

func (Reported) Error() string { return "the server reported an error" }

type lineBuffer [4 << 10]byte

var lineBuffers = sync.Pool{New: func() any { return new(lineBuffer) }}

// eventData yields the data of each server-sent event, valid until the next. Every
// wire repeats an event's name in its data. A body with no event in it is Reported.
func eventData(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		buffer := lineBuffers.Get().(*lineBuffer)
		defer lineBuffers.Put(buffer)
		lines := bufio.NewScanner(r)
		lines.Buffer(buffer[:], maxEventBytes)
		var p eventParser
		for lines.Scan() {
			if data, err := p.line(lines.Bytes()); (len(data) > 0 || err != nil) && !yield(data, err) {
				return
			}
		}
		switch err := lines.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(nil, errEventTooLong)
		case err != nil:
			yield(nil, err)
		case len(p.data) > 0:
			yield(bytes.TrimSpace(p.data), nil)
		case !p.streaming && len(p.stray) > 0:
			yield(nil, Reported(p.stray))
		}
	}
}

type eventParser struct {
	data, stray []byte
	streaming   bool
}

// line returns an event's data at the blank line that ends it.
func (p *eventParser) line(line []byte) ([]byte, error) {
	field, value, _ := bytes.Cut(line, []byte(":"))
	switch string(field) {
	case "data", "\ufeffdata":
		p.data, p.streaming = append(append(p.data, value...), '\n'), true
		if len(p.data) > maxEventBytes {
			return nil, errEventTooLong
		}
	case "error": // older llama.cpp
		return nil, Reported(value)
	case "":
		if len(line) == 0 {
			data := p.data
			p.data = data[:0]
			return bytes.TrimSpace(data), nil
		}
	default:
		if !p.streaming && len(p.stray) < maxErrorBytes {
			p.stray = append(p.stray, line...)
		}
	}
	return nil, nil
}
