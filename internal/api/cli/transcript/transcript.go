// Package transcript shows a session's events to a person as they happen.
package transcript

import (
	"fmt"
	"reflect"
	"strings"

	"harness-node/events"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/words"
)

const (
	indent = "  "
	// maxWidth keeps the gauge near the text on a wide terminal.
	maxWidth   = 110
	gaugeCells = 8
)

// Transcript prints one session. Its methods are not for concurrent use.
type Transcript struct {
	out     *term.Output
	spent   events.Usage
	context events.Context
	live    liveText
	// replyEnd is the seq of the event that ended the last reply, whole or not.
	replyEnd uint64
	// calls are those of the last reply.
	calls []events.ToolCall
}

// New returns a Transcript that goes on from what the session has already spent.
func New(out *term.Output, spent events.Usage) *Transcript {
	return &Transcript{out: out, spent: spent, live: liveText{out: out, skipped: map[string]bool{}}}
}

// Delta prints streamed text, unless its reply has ended.
func (t *Transcript) Delta(d events.Delta) {
	if d.After < t.replyEnd {
		return
	}
	if d.Withdrawn && d.Attempt == t.live.attempt {
		t.withdraw()
	}
	t.live.add(d)
}

// withdraw voids the reply that is being streamed, if there is one.
func (t *Transcript) withdraw() {
	if t.live.attempt != "" {
		t.live.closeAttempt()
		t.note(term.Dim, "↩", "Withdrawn", "the reply above broke off and does not count")
	}
}

// Close ends a line that streamed text has left open.
func (t *Transcript) Close() { t.live.endLine() }

// Event prints an event, unless it is bookkeeping.
func (t *Transcript) Event(e events.Event) {
	t.spent = t.spent.Add(usageOf(e.Body))
	if added, ok := e.Body.(*events.MessageAdded); ok {
		t.message(e.Seq, added)
		return
	}
	switch e.Body.(type) {
	case *events.TurnEnd, *events.SessionRecovered:
		t.replyEnd = e.Seq
		t.withdraw()
	case *events.GoalChecked, *events.GoalAchieved, *events.HistoryCompacted:
		t.gap()
	}
	for _, note := range e.Notes() {
		t.eventNote(note)
	}
}

// usageOf returns what an event charges to the session. Every such event has a field named Usage.
func usageOf(body events.Body) (usage events.Usage) {
	if field := reflect.ValueOf(body).Elem().FieldByName("Usage"); field.IsValid() {
		usage, _ = reflect.TypeAssert[events.Usage](field)
	}
	return usage
}

func (t *Transcript) width() int { return min(t.out.Width(), maxWidth) - 1 }

func (t *Transcript) gap() {
	t.live.endLine()
	t.out.Printf("\n")
}

// note prints a headline and its detail. Lines of the detail after the first are quoted below.
func (t *Transcript) note(style term.Style, symbol, headline, detail string) {
	t.live.endLine()
	lines := term.OutputLines(detail)
	text := t.out.Paint(style.Strong(), symbol+" "+headline)
	if len(lines) > 0 {
		text, lines = text+"  "+lines[0], lines[1:]
	}
	t.out.Printf("%s\n", text)
	t.quote(indent, term.Plain, lines)
}

func (t *Transcript) quote(margin string, style term.Style, lines []string) {
	for _, line := range lines {
		t.out.Printf("%s%s\n", margin, strings.TrimRight(t.out.Paint(term.Dim, "│")+" "+t.out.Paint(style, line), " "))
	}
}

// tail quotes the last n lines of what a program printed.
func (t *Transcript) tail(margin, output string, n int) {
	lines := term.OutputLines(output)
	lines = lines[max(len(lines)-n, 0):]
	for i, line := range lines {
		lines[i] = term.Clip(line, t.width()-len(margin)-2)
	}
	t.quote(margin, term.Dim, lines)
}

// gauge shows how full the context is, and what has been spent: in dollars if the model has a price.
func (t *Transcript) gauge() string {
	fill := "context " + words.Compact(t.context.Tokens)
	if c := t.context; c.Window > 0 {
		fill = fmt.Sprintf("%s %3d%%", term.Bar(c.Tokens, c.Window, gaugeCells), c.Tokens*100/c.Window)
	}
	return t.out.Paint(term.Dim, fmt.Sprintf("%s %10s", fill, Spend(t.spent)))
}

// Spend puts usage in a few characters: dollars, or tokens if they have no price.
// A plus marks dollars that leave out a model with no price.
func Spend(u events.Usage) string {
	switch {
	case u.CostUSD > 0 && u.CostUnknown:
		return words.Dollars(u.CostUSD) + "+"
	case u.CostUSD > 0:
		return words.Dollars(u.CostUSD)
	}
	return words.Compact(u.Total()) + " tok"
}
