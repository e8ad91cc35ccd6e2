package providertest

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Reply is a streamed answer or, with Status set, an error.
type Reply struct {
	// Reasoning is signed where the wire signs it.
	Reasoning string
	Text      string
	Calls     []Call
	Stop      Stop
	// Usage replaces the server's own count. A zero Usage reports zeros.
	Usage *Usage
	// Standard serves at the standard tier a request that asked for flex.
	Standard bool

	// Status makes the reply an error in the wire's shape, with Error as its
	// message and Code, if set, as its type or code.
	Status      int
	Error, Code string
	RetryAfter  time.Duration
	// InStream sends the error inside a 200, after the content.
	InStream bool

	// Delay comes before the response's headers.
	Delay time.Duration
	// Cut closes the stream after the content, with no terminal event.
	Cut bool
	// Hang leaves the stream open after the content, and Ping also sends a keep-alive at that interval.
	Hang bool
	Ping time.Duration

	// Raw is sent as the whole body.
	Raw string
}

// Stop is why a reply ends. Any value but these is sent as it is.
type Stop string

// The stops that every wire has a word for.
const (
	Done    Stop = ""
	Length  Stop = "<length>"
	Refusal Stop = "<refusal>"
)

// Usage is four disjoint counts. Gemini has none for writes, and reports them as input.
type Usage struct{ Input, Output, CacheRead, CacheWrite int }

func (u *Usage) prompt() int { return u.Input + u.CacheRead + u.CacheWrite }

// tier is the word for the service tier of a reply, given the wire's word for the standard one.
func (r Reply) tier(req *Request, standard string) string {
	if req.Flex && !r.Standard {
		return "flex"
	}
	return standard
}

// unfinished reports whether the stream lacks its terminal event.
func (r Reply) unfinished() bool { return r.Cut || r.Hang || r.Ping > 0 }

// stopWord translates the stop, given the wire's words.
func (r Reply) stopWord(done, calls, length, refusal string) string {
	switch {
	case r.Stop == Length:
		return length
	case r.Stop == Refusal:
		return refusal
	case r.Stop != Done:
		return string(r.Stop)
	case len(r.Calls) > 0:
		return calls
	}
	return done
}

// id restarts its numbering in every reply, as some real servers do.
func (c Call) id(index int) string { return quote(cmp.Or(c.ID, fmt.Sprint("call_", index))) }

// stream builds server-sent events.
type stream struct {
	strings.Builder
}

func (s *stream) event(kind, members string, args ...any) {
	fmt.Fprintf(s, "event: %s\ndata: {\"type\":\"%[1]s\"", kind)
	fmt.Fprintf(s, members, args...)
	s.WriteString("}\n\n")
}

func (s *stream) data(format string, args ...any) {
	s.WriteString("data: ")
	fmt.Fprintf(s, format, args...)
	s.WriteString("\n\n")
}

// pieces yields text as the JSON strings of up to four deltas.
func pieces(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for size := max(24, len(text)/4+1); text != ""; {
			n := min(size, len(text))
			for n < len(text) && !utf8.RuneStart(text[n]) {
				n++
			}
			if !yield(quote(text[:n])) {
				return
			}
			text = text[n:]
		}
	}
}

func quote(s string) string {
	literal, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced
	return string(literal)
}
