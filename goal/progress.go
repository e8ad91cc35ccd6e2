package goal

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

const (
	// remembered is how many different results are compared against.
	remembered = 64
	// A call that repeats this often, with nothing new in between, earns a nudge and then a pause.
	repeatsToNudge = 3
	repeatsToStop  = 6
)

// Nudge is what a looping worker is told, once.
const Nudge = excerpt.Marker + " You are repeating the same calls and getting the same results. Try another way, " +
	"or use the wait tool if you are waiting for something. If this goes on, the work will be stopped."

// Progress tells a loop from honest work by comparing results as well as calls.
// It is kept apart from the history, so it outlasts every fold.
type Progress struct {
	Seen   []Sighting `json:"seen,omitempty"`
	Nudged bool       `json:"nudged,omitzero"`
}

// Sighting is one call with one result, and how often it has recurred since anything was new.
type Sighting struct {
	Print   uint32 `json:"print"`
	Repeats int    `json:"repeats,omitzero"`
}

// Observe takes a call and the parts that answer it, and reports whether they are new.
func (p *Progress) Observe(call events.ToolCall, answer []events.Part) bool {
	hash := xxhash.New()
	_, _ = hash.WriteString(call.Name) // a hash cannot fail
	_, _ = hash.Write(call.Arguments)
	for _, part := range answer {
		if part.Handle != "" { // the handle stands for the whole text, however it was cut
			_, _ = hash.WriteString(part.Handle)
		} else {
			_, _ = hash.WriteString(part.Content.JSON() + part.Data)
		}
	}
	sum := uint32(hash.Sum64())
	if i := slices.IndexFunc(p.Seen, func(s Sighting) bool { return s.Print == sum }); i >= 0 {
		p.Seen[i].Repeats++
		return false
	}
	p.Forgive()
	p.Seen = append(p.Seen[max(0, len(p.Seen)+1-remembered):], Sighting{Print: sum})
	return true
}

// Forgive starts the count of repeats afresh.
func (p *Progress) Forgive() {
	p.Nudged = false
	for i := range p.Seen {
		p.Seen[i].Repeats = 0
	}
}

func (p *Progress) repeats(n int) bool {
	return slices.ContainsFunc(p.Seen, func(s Sighting) bool { return s.Repeats >= n })
}

// NeedsNudge reports whether the worker loops and has not been told so.
func (p *Progress) NeedsNudge() bool { return !p.Nudged && p.repeats(repeatsToNudge) }

// Stuck reports whether the worker loops in spite of the nudge.
func (p *Progress) Stuck() bool { return p.Nudged && p.repeats(repeatsToStop) }
