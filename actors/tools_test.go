package actors_test

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/internal/util/clock"
	"harness-node/tool"
)

// effect is the arguments of the lab's tools: what the call is to do.
type effect struct {
	// Say opens the output, which filler brings to Bytes. Hidden stands in the middle, reversed.
	Say    string `json:"say,omitzero"`
	Bytes  int    `json:"bytes,omitzero"`
	Filler string `json:"filler,omitzero"`
	Hidden string `json:"hidden,omitzero"`
	// Clock adds the time, so that the result changes.
	Clock   bool `json:"clock,omitzero"`
	Image   int  `json:"image,omitzero"`
	Seconds int  `json:"seconds,omitzero"`
	// Panic is a bug in the tool, and Wreck one in saving the workspace after it.
	Panic bool   `json:"panic,omitzero"`
	Wreck bool   `json:"wreck,omitzero"`
	Note  string `json:"note,omitzero"`
	// Paged keeps the output within the call's room.
	Paged bool `json:"paged,omitzero"`
	// Long leaves the output to be read later, as one on disk is.
	Long bool `json:"long,omitzero"`
	// Write changes files. An empty text deletes one.
	Write tree `json:"write,omitzero"`
}

// tools is one node's workspaces.
type tools struct {
	lab     *lab
	mount   *mount
	wrecked atomic.Bool
}

// Open forgets a checkpoint that a crash kept from the journal, as a real workspace does.
func (w *tools) Open(_ context.Context, id string, _ events.Place, checkpoint string) (actors.Workspace, error) {
	f := w.lab.folders
	f.mu.Lock()
	defer f.mu.Unlock()
	f.saved[id] = cmp.Or(checkpoint, f.first.name())
	return labWorkspace{w, id}, nil
}

// labWorkspace is one session's use of the tools.
type labWorkspace struct {
	*tools
	session string
}

func (w *tools) StopJobs(id string) {
	w.lab.mu.Lock()
	defer w.lab.mu.Unlock()
	w.lab.jobStops[id]++
}

// jobsStopped is how often the session's background jobs have been stopped.
func (l *lab) jobsStopped() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.jobStops[l.id]
}

func (w *tools) Revert(context.Context, string, string, string) (events.Reverted, string, error) {
	time.Sleep(time.Second)
	return events.Reverted{Restored: 1}, "reverted", nil
}

func (w *tools) Jobs(string) []string { return nil }
func (w *tools) HasJobs(string) bool  { return false }
func (w *tools) Close()               {}

func (w labWorkspace) Run(ctx context.Context, call tool.Call) tool.Result {
	var e effect
	if err := json.Unmarshal(call.Arguments, &e); err != nil || w.mount.dead.Load() {
		return tool.Result{Text: "not run", IsError: true}
	}
	if call.Name == "bash" {
		w.lab.mu.Lock()
		w.lab.ran = append(w.lab.ran, call.ToolCall)
		w.lab.mu.Unlock()
	}
	defer w.mount.begin(ctx, &task{session: w.session, kind: toolTask, call: call.ToolCall})(func() {})
	if e.Wreck {
		w.wrecked.Store(true)
	}
	if e.Write != nil && call.Name == "bash" {
		w.lab.folders.write(w.session, e.Write)
	}
	if e.Panic {
		panic("a bug in a tool")
	}
	_ = clock.Sleep(ctx, time.Duration(e.Seconds)*time.Second)
	if e.Filler == "" {
		e.Filler = "lorem ipsum "
	}
	hidden, half := []rune(e.Hidden), strings.Repeat(e.Filler, e.Bytes/2/len(e.Filler))
	slices.Reverse(hidden)
	out := tool.Result{Text: e.Say + half + string(hidden) + half}
	if e.Paged {
		out.Text, out.Paged = out.Text[:min(len(out.Text), call.Room)], true
	}
	if text := out.Text; e.Long {
		out.Text, out.Long = "[end]", func() string { time.Sleep(time.Second); return text }
	}
	if e.Note != "" {
		out.Notes = []string{e.Note}
	}
	if e.Clock {
		out.Text += time.Now().String()
	}
	if e.Image > 0 {
		out.Images = []events.Part{{Type: events.PartBlob, MediaType: "image/png", Data: base64.StdEncoding.EncodeToString(make([]byte, e.Image))}}
	}
	return out
}

// AwaitJob takes the job's name for how long it runs.
func (w *tools) AwaitJob(ctx context.Context, job string) tool.Result {
	d, _ := time.ParseDuration(job) // any other job has already ended
	_ = clock.Sleep(ctx, d)
	return tool.Result{Text: "job " + job + " exited"}
}
