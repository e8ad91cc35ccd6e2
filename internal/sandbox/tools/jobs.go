package tools

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"harness-node/internal/util/excerpt"
	"harness-node/tool"
)

const (
	maxSessionJobs = 16
	maxJobTitle    = 200
	maxNodeJobs    = 1024
	// maxJobOutputBytes bounds a job's unread output.
	maxJobOutputBytes = 1 << 20
	// A job's start waits for its first output for at most firstOutputWait, in steps of quietTime.
	firstOutputWait = time.Second
	quietTime       = 100 * time.Millisecond
	// lastOutputChars is how much of its output the note of a job's end holds.
	lastOutputChars = 1000
)

// job is a command that runs in the background.
type job struct {
	id, session string
	// title is the start of its command.
	title  string
	output *capture
	cancel context.CancelFunc
	// done is closed once ending and failed are set.
	done   chan struct{}
	ending string
	failed bool
	// told says that the model has been given the job's end.
	told atomic.Bool
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// report looks at the state first, so that "ended" always comes with the last of the output.
func (j *job) report(output func() string) tool.Result {
	if !j.ended() {
		return tool.Result{Text: withNote(output(), j.id+" is running")}
	}
	j.told.Store(true)
	return tool.Result{Text: withNote(output(), j.id+" ended: "+j.ending), IsError: j.failed}
}

// awaitFirstOutput returns once the job has printed something and fallen quiet, or has ended.
// So the model learns a server's address, or that it could not start, without another step.
func (j *job) awaitFirstOutput(ctx context.Context) {
	var seen int64
	for range firstOutputWait / quietTime {
		select {
		case <-j.done:
			return
		case <-ctx.Done():
			return
		case <-time.After(quietTime):
		}
		printed := j.output.size()
		if printed > 0 && printed == seen {
			return
		}
		seen = printed
	}
}

// news words the end of each of a session's jobs that the model has not been given yet.
func (js *jobs) news(session string) (notes []string) {
	js.mu.Lock()
	ended := js.where(func(j *job) bool { return j.session == session && j.ended() && !j.told.Swap(true) })
	js.mu.Unlock()
	for _, j := range ended {
		note := fmt.Sprintf("Background job %s has ended: %s.", j.id, j.ending)
		if output := j.output.glance(); output != "" {
			note += "\nIts last output:\n" + excerpt.Quote(excerpt.Tail(output, lastOutputChars))
		}
		notes = append(notes, note)
	}
	return notes
}

// jobs holds a node's jobs, oldest first. One that has ended stays until its place is needed.
type jobs struct {
	mu  sync.Mutex
	all []*job
}

func (js *jobs) add(j *job) error {
	js.mu.Lock()
	defer js.mu.Unlock()
	if !js.makeRoom(maxSessionJobs, func(other *job) bool { return other.session == j.session }) {
		return fmt.Errorf("this session already runs %d jobs; stop one first", maxSessionJobs)
	}
	if !js.makeRoom(maxNodeJobs, func(*job) bool { return true }) {
		return fmt.Errorf("this node already runs %d jobs", maxNodeJobs)
	}
	js.all = append(js.all, j)
	return nil
}

func (js *jobs) makeRoom(limit int, counts func(*job) bool) bool {
	if len(js.where(counts)) < limit {
		return true
	}
	oldest := slices.IndexFunc(js.all, func(j *job) bool { return counts(j) && j.ended() })
	if oldest >= 0 {
		js.all = slices.Delete(js.all, oldest, oldest+1)
	}
	return oldest >= 0
}

func (js *jobs) where(match func(*job) bool) []*job {
	var found []*job
	for _, j := range js.all {
		if match(j) {
			found = append(found, j)
		}
	}
	return found
}

// Jobs has the start of the command of each of a session's jobs that is running.
func (t *Toolbox) Jobs(sessionID string) (titles []string) {
	t.jobs.mu.Lock()
	defer t.jobs.mu.Unlock()
	for _, j := range t.jobs.where(func(j *job) bool { return j.session == sessionID && !j.ended() }) {
		titles = append(titles, j.title)
	}
	return titles
}

func (js *jobs) find(session, id string) (*job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if found := js.where(func(j *job) bool { return j.session == session && j.id == id }); len(found) > 0 {
		return found[0], nil
	}
	return nil, fmt.Errorf("there is no job %q; jobs end when the session is stopped, or its node restarts or changes", id)
}

func (js *jobs) stop(match func(*job) bool) {
	js.mu.Lock()
	stopping := js.where(match)
	js.all = slices.DeleteFunc(js.all, match)
	js.mu.Unlock()
	for _, j := range stopping {
		j.cancel()
	}
	for _, j := range stopping {
		<-j.done
		j.output.discard()
	}
}

func (r *Runner) startJob(call context.Context, script string, timeout time.Duration) (tool.Result, error) {
	ctx, cancel := context.WithCancel(context.Background())
	j := &job{
		id:      "job_" + strings.ToLower(rand.Text()[:10]), // random, so that none recurs after a restart
		title:   excerpt.Head(script, maxJobTitle),
		session: r.session.ID, output: newCapture(r.session.Private, maxJobOutputBytes), cancel: cancel, done: make(chan struct{}),
	}
	if err := r.box.jobs.add(j); err != nil {
		cancel()
		return tool.Result{}, err
	}
	process, endTurn, err := r.startShell(call, ctx, script, timeout, j.output)
	if err != nil {
		close(j.done)
		r.box.jobs.stop(func(other *job) bool { return other == j })
		return tool.Result{}, err
	}
	// A job has a turn only while it starts. Commands wait for jobs, so jobs that kept theirs could stop them all.
	defer endTurn()
	go func() {
		defer cancel()
		result, err := process.Wait()
		j.ending, j.failed = ending(result, err, timeout), err == nil && result.ExitCode != 0
		if limit := r.limitNote(result, j.output); limit != "" {
			j.ending += "; " + limit
		}
		if result.Leftovers && err == nil {
			j.ending += `; processes left running were killed, so start them without "&"`
		}
		close(j.done)
	}()
	j.awaitFirstOutput(call)
	result := j.report(j.output.take)
	result.Text = "Started " + j.id + ".\n" + result.Text
	return result, nil
}

type jobArguments struct {
	ID     string `json:"id"`
	Action string `json:"action"`
}

func (r *Runner) job(_ context.Context, args jobArguments) (tool.Result, error) {
	if args.Action != "read" && args.Action != "stop" {
		return refuse(`action must be "read" or "stop"`)
	}
	j, err := r.box.jobs.find(r.session.ID, args.ID)
	if err != nil {
		return tool.Result{}, err
	}
	if args.Action == "stop" {
		j.cancel()
		<-j.done
	}
	return r.withNetworkNotes(j.report(j.output.take)), nil
}

// AwaitJob returns when a job has ended or ctx has, or at once if there is no such job.
// It leaves the output unread, so a result that is dropped loses nothing. It works after Close.
func (r *Runner) AwaitJob(ctx context.Context, id string) tool.Result {
	j, err := r.box.jobs.find(r.session.ID, id)
	if err != nil {
		return tool.Result{Text: err.Error(), IsError: true}
	}
	select {
	case <-j.done:
	case <-ctx.Done():
	}
	return r.MaskResult(ctx, r.withNetworkNotes(j.report(j.output.peek)))
}
