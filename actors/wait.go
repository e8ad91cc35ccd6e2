package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

// longestWait bounds the time that a wait may name.
const longestWait = 366 * 24 * time.Hour

var waitSpec = events.ToolSpec{
	Name:        "wait",
	Description: events.NewText("Sleep at no cost until the first of: seconds pass, a time (RFC 3339), a named signal, a job's exit, an operator's message. Use it instead of polling."),
	Schema:      jsontext.Value(`{"type":"object","properties":{"seconds":{"type":"number"},"until":{"type":"string"},"signal":{"type":"string"},"job":{"type":"string"}}}`),
}

type waitArguments struct {
	Seconds float64 `json:"seconds"`
	Until   string  `json:"until"`
	Signal  string  `json:"signal"`
	Job     string  `json:"job"`
}

func startWait(call events.ToolCall, now time.Time) (*events.WaitStarted, error) {
	args, err := arguments[waitArguments](call)
	if err != nil {
		return nil, err
	}
	wait := &events.WaitStarted{CallID: call.ID, Signal: args.Signal, Job: args.Job}
	if args.Until != "" {
		if wait.Until, err = time.Parse(time.RFC3339, args.Until); err != nil {
			return nil, fmt.Errorf("until must be an RFC 3339 time, such as %s, which is now", now.Format(time.RFC3339))
		}
	}
	if args.Seconds < 0 || args.Seconds > longestWait.Seconds() || wait.Until.Sub(now) > longestWait {
		return nil, errors.New("a wait cannot be negative, or longer than a year")
	}
	if end := now.Add(time.Duration(args.Seconds * float64(time.Second))); args.Seconds > 0 && (wait.Until.IsZero() || end.Before(wait.Until)) {
		wait.Until = end
	}
	if wait.Until.IsZero() && wait.Signal == "" && wait.Job == "" {
		return nil, errors.New("give seconds, until, signal or job; if only the operator can help, end your turn and say so")
	}
	return wait, nil
}

func (s *State) nextForWait(w World, call OpenCall) Action {
	wait := s.Turn.Wait
	if wait == nil {
		started, err := startWait(call.ToolCall, w.Now)
		if err != nil {
			return s.refuse(w, err.Error())
		}
		return Record{started}
	}
	end := func(why string) *events.MessageAdded {
		text := fmt.Sprintf("It is %s. %s", w.Now.Format(time.RFC3339), why)
		return s.message(w, events.RoleTool, "", []events.Part{result(call.ID, text, false)})
	}
	if i := s.signal(wait.Signal); i >= 0 {
		added := end("The signal came.\n" + excerpt.Ends(s.Signals[i].Text, s.allowance(w).Chars, ""))
		added.Signal = wait.Signal
		return Record{added}
	}
	if _, steered := s.steer(); steered || s.Turn.ForGoal && s.Goal.Instructing() {
		return Record{end("A message from the operator ended the wait.")}
	}
	if !wait.Until.IsZero() && !w.Now.Before(wait.Until) {
		return Record{end("The time is up.")}
	}
	next := s.rest(w, wait.Until)
	if rest, ok := next.(Rest); ok && wait.Job != "" {
		return awaitJob{call.ID, wait.Job, rest.Until, s.allowance(w)}
	}
	return next
}

// signal is the index of the oldest unused signal of that name, or -1.
func (s *State) signal(name string) int {
	return slices.IndexFunc(s.Signals, func(signal events.SignalReceived) bool { return signal.Name == name })
}

// awaitJob is the one wait that keeps its actor, since the job is on this node.
type awaitJob struct {
	callID, job string
	until       time.Time
	allowance   compaction.Allowance
}

func (awaitJob) action()    {}
func (awaitJob) usesFiles() {}

func (t awaitJob) yields(s *State, w World) bool {
	next, waits := Next(s, w).(awaitJob)
	return !waits || !next.until.Equal(t.until)
}

func (t awaitJob) perform(ctx context.Context, env taskEnv) outcome {
	waiting, cancel := ctx, func() {}
	if !t.until.IsZero() {
		waiting, cancel = context.WithDeadline(ctx, t.until)
	}
	defer cancel()
	output := outputOf(env.workspace.AwaitJob(waiting, t.job))
	if waiting.Err() != nil {
		return facts{} // Next sees that the time is up
	}
	done, err := env.save(ctx, t.callID, output, t.allowance)
	if err != nil {
		return crashed{err}
	}
	return done
}
