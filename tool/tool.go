// Package tool is the interface between a session and the things that its model can
// call. A call either runs to a result, or parks the session until something happens.
package tool

import (
	"context"
	"fmt"
	"strings"
	"time"

	"harness-node/events"
)

// Tool is something that a model can call. One value serves many sessions at once.
type Tool interface {
	// Spec describes the tool to the model. A session keeps the spec that it was created with.
	Spec() events.ToolSpec
	// Run carries out a call, and stops when ctx ends. The model reads an error as the
	// call's result. Unless the spec says ReadOnly, Run is entered at most once for a call.
	// Its goroutine goes on to other work, so it must not leave that locked to a thread.
	Run(ctx context.Context, call Call) (Result, error)
}

// Call is a model's request to run a tool.
type Call struct {
	events.ToolCall
	SessionID string
	// Dir is where the session's workspace lies on this node. It holds during the call, and its links must not be resolved.
	Dir string
	// Room is the most characters of the result that the model can be shown. A text that
	// does not fit is stored whole, and the model sees its ends and a handle for the rest.
	Room int
}

// Result is what came of a call.
//
// With Wait or SubGoals set, the call parks its session. The journal then holds all
// that is needed to go on, so a parked session costs nothing and outlasts any restart.
// When the wait ends, the model reads Text followed by what ended it.
type Result struct {
	Text string
	// Long, if set, reads an output that waits on disk, and that comes before Text. It is called at most once,
	// when the node has room. So many calls can end together without all their outputs being in memory.
	Long func() string
	// Images are parts of type events.PartBlob. A call that parks has none.
	Images  []events.Part
	IsError bool
	// Paged says that the tool keeps its text within the call's Room, and tells the model how to
	// get the rest. If other calls need some of that room, a read-only call is run again with less.
	Paged bool
	// Notes are told to the model in the runtime's name, once all its calls have their results.
	// A note is left out while one with the same first line is in view. A call that parks has none.
	Notes []string

	Wait *Wait
	// SubGoals each run in a session of their own, from this session's budget.
	SubGoals []SubGoal
}

// Wait ends at the first of the things that it names, or when the operator sends a prompt.
type Wait struct {
	Until time.Time
	// Signal is the name that a program gives to the signal command.
	Signal string
	// Job is a background job of the session, whose exit ends the wait.
	Job string
}

// SubGoal is work for another agent, on a copy of the workspace.
type SubGoal struct {
	Condition string `json:"condition"`
	Check     string `json:"check,omitzero"`
}

// Whole is all of the result's text. Like Long, it is called at most once.
func (r Result) Whole() string {
	if r.Long == nil {
		return r.Text
	}
	long := r.Long()
	if r.Text != "" && !strings.HasSuffix(long, "\n") {
		return long + "\n" + r.Text
	}
	return long + r.Text
}

// Parks reports whether the call has parked its session.
func (r Result) Parks() bool { return r.Wait != nil || r.SubGoals != nil }

// Textf returns a result that is only text.
func Textf(format string, args ...any) Result { return Result{Text: fmt.Sprintf(format, args...)} }

// Run gives t's result for a call, with an error turned into the result that the model reads.
func Run(ctx context.Context, t Tool, call Call) Result {
	result, err := t.Run(ctx, call)
	if err != nil {
		return Failure(call, err)
	}
	return result
}

// Failure is the result that tells the model why its call failed.
func Failure(call Call, err error) Result {
	return Result{Text: call.Name + ": " + err.Error(), IsError: true}
}
