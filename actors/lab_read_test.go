package actors_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
)

func (l *lab) events() (all []events.Event) {
	for _, record := range l.disk.journal(l.id) {
		e, err := record.Event()
		l.must(err)
		all = append(all, e)
	}
	return all
}

// bodies lists the journal's events of one type.
func bodies[B events.Body](l *lab) (found []B) {
	for _, e := range l.events() {
		if body, ok := e.Body.(B); ok {
			found = append(found, body)
		}
	}
	return found
}

// results lists every tool result in the journal.
func (l *lab) results() (texts []string) {
	for _, added := range bodies[*events.MessageAdded](l) {
		for _, part := range added.Message.Parts {
			if part.Type == events.PartToolResult {
				texts = append(texts, part.Content.String())
			}
		}
	}
	return texts
}

// trace shows the end of the journal.
func (l *lab) trace() string { return traceOf(l.disk.journal(l.id)) }

func traceOf(records []journal.Record) string {
	var out strings.Builder
	for _, record := range records[max(0, len(records)-25):] {
		_, rest, _ := bytes.Cut(record.Data, []byte(`"node"`))
		fmt.Fprintf(&out, "%d %s %.400s\n", record.Seq, record.Type, rest)
	}
	return out.String()
}

// asked lists the session's requests of one purpose.
func (l *lab) asked(purpose events.Purpose) []request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.requests), func(r request) bool { return r.Purpose != string(purpose) || sessionOf(r) != l.id })
}

func (l *lab) lastWork() request {
	work := l.asked(events.PurposeWork)
	return work[len(work)-1]
}

// effects lists what the calls to bash have said, in the order in which they began.
func (l *lab) effects() (said []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, call := range l.ran {
		var e effect
		l.must(json.Unmarshal(call.Arguments, &e))
		said = append(said, e.Say)
	}
	return said
}

func equal[T comparable](l *lab, what string, got, want T) {
	l.t.Helper()
	if got != want {
		l.t.Errorf("%s: got %v, want %v\n%s", what, got, want, l.trace())
	}
}

func (l *lab) require(ok bool, format string, args ...any) {
	l.t.Helper()
	if !ok {
		l.t.Errorf(format+"\n%s", append(args, l.trace())...)
	}
}

// replayOnto folds in the records that state has not seen, as they come from the journal.
func replayOnto(state *session.State, records []journal.Record) error {
	for _, record := range records[state.Seq:] {
		e, err := record.Event()
		if err == nil {
			err = state.Apply(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
