package session

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/internal/util/excerpt"
	"harness-node/tool"
)

// LongestWait bounds the time that a wait may name.
const LongestWait = 366 * 24 * time.Hour

func startWait(w World, callID string, wait tool.Wait, parked events.Parked) (events.Body, error) {
	switch {
	case wait == tool.Wait{}:
		return nil, errors.New("the wait names no time, signal or job")
	case wait.Until.Sub(w.Now) > LongestWait:
		return nil, errors.New("a wait cannot be longer than a year")
	}
	return &events.WaitStarted{CallID: callID, Until: wait.Until, Signal: wait.Signal, Job: wait.Job, Parked: parked}, nil
}

// nextForWait gives a parked call its result as soon as something has ended its wait.
func (s *State) nextForWait(w World, call OpenCall) Action {
	wait := s.Turn.Wait
	end := func(why string) *events.MessageAdded {
		text := call.resultText(fmt.Sprintf("It is %s. %s", w.Now.Format(time.RFC3339), why))
		return s.message(w, events.RoleTool, "", []events.Part{resultPart(call.ID, text, false)})
	}
	if wait.Children { // none is awaited: an earlier version aborted them, and recorded no stop
		return Record{end("The sub-goals were stopped.")}
	}
	if i := s.signalIndex(wait.Signal); i >= 0 {
		room := s.allowance(w).Chars
		added := end("The signal came.\n" + excerpt.Ends(s.Signals[i].Text, max(room/4, room-len(call.Output)), ""))
		added.Signal = wait.Signal
		return Record{added}
	}
	if _, steered := s.nextSteer(); steered || s.Turn.ForGoal && s.Goal.Instructing() {
		return Record{end("A message from the operator ended the wait.")}
	}
	if !wait.Until.IsZero() && !w.Now.Before(wait.Until) {
		return Record{end("The time is up.")}
	}
	next := s.rest(w, wait.Until)
	if rest, ok := next.(Rest); ok && wait.Job != "" {
		return AwaitJob{CallID: call.ID, Output: call.resultText(""), Job: wait.Job, Until: rest.Until, Allowance: s.allowance(w)}
	}
	return next
}

// signalIndex finds the oldest unused signal of that name, or returns -1.
func (s *State) signalIndex(name string) int {
	return slices.IndexFunc(s.Signals, func(signal events.SignalReceived) bool { return signal.Name == name })
}

// AwaitJob is the one wait that keeps its actor in memory, since the job is on this node.
// Its outcome is ToolsRan, or no Facts if Until comes first.
type AwaitJob struct {
	CallID string
	// Output goes before what the job printed.
	Output    string
	Job       string
	Until     time.Time
	Allowance compaction.Allowance
}

func (AwaitJob) action()          {}
func (AwaitJob) needsFiles() bool { return true }

// Cancelled reports whether something else has ended the wait, or moved its end.
func (t AwaitJob) Cancelled(s *State, w World) bool {
	next, waits := s.nextWork(w).(AwaitJob)
	return !waits || !next.Until.Equal(t.Until)
}
