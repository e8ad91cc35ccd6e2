package actors

import (
	"cmp"
	"fmt"
	"time"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/util/excerpt"
)

const (
	// maxRecoveries unclean stops in a row, with no progress between them, halt the session.
	maxRecoveries = 3
	// maxCutOffs is how often a worker is asked to go on after hitting the output limit.
	maxCutOffs = 3
)

const goOn = excerpt.Marker + " Your reply was cut off at the output limit. Go on from there, more briefly."

// Action is what a session does next: Record, Rest, or a task that runs beside the actor.
type Action interface {
	action()
}

// Record journals an event.
type Record struct {
	Body events.Body
}

// Rest waits for a command or, if Until is set, for that time.
type Rest struct {
	Until time.Time
}

func (Record) action() {}
func (Rest) action()   {}

// Next says what the session does now. It is the whole control flow: a session
// that has just been replayed goes on by this same function.
func Next(s *State, w World) Action {
	switch stall := s.Weather.Stall; {
	case s.halting():
		return s.halt(w, s.stopping())
	case s.Recoveries >= maxRecoveries && s.busy():
		return s.halt(w, failure(events.PauseCrashLoop, "the session stopped uncleanly %d times without progress", s.Recoveries))
	case s.Turn != nil && len(s.Turn.Calls) > 0:
		return s.nextCall(w)
	case stall != nil && w.Now.Before(stall.RetryAt):
		return s.rest(w, stall.RetryAt)
	case s.Turn != nil:
		return s.nextStep(w)
	case s.Tree.ReportDue:
		return s.report()
	case s.CompactRequest != nil:
		return s.requestedFold(w)
	case len(s.Inbox) > 0:
		return s.tell(w, s.delivery(w, s.Inbox[0]))
	case s.Goal.Active():
		return s.nextForGoal(w)
	}
	return Rest{}
}

// nextStep goes on with a turn that has no open call. The operator comes first.
func (s *State) nextStep(w World) Action {
	if input, ok := s.steer(); ok {
		return s.tell(w, s.delivery(w, input))
	}
	switch last := s.History.Last(); {
	case s.Turn.ForGoal && s.Goal.Instructing():
		return s.tell(w, s.instruction(w))
	case last.Stop == events.StopDone:
		return Record{&events.TurnEnd{Outcome: events.OutcomeCompleted}}
	case last.Stop == events.StopRefused:
		return s.halt(w, failure(events.PauseBlocked, "the model refused: %s", excerpt.Head(last.Text(), 300)))
	case last.Stop == events.StopCutOff && s.Turn.CutOffs > maxCutOffs:
		return Record{&events.TurnEnd{Outcome: events.OutcomeError, Error: "the model's replies keep hitting the output limit"}}
	case last.Stop == events.StopCutOff:
		return s.tell(w, s.note(w, events.OriginRuntime, goOn))
	case s.Progress.Stuck():
		return s.halt(w, failure(events.PauseNoProgress, "the same calls keep giving the same results"))
	case s.Progress.NeedsNudge():
		return Record{s.note(w, events.OriginRuntime, goal.Nudge)}
	}
	if limit := s.exhausted(w); limit != "" {
		return s.halt(w, failure(events.PauseBudget, "%s", limit))
	}
	if fold := s.makeRoom(w, compaction.Weight{}); fold != nil {
		return fold
	}
	return s.work(w)
}

func (s *State) nextForGoal(w World) Action {
	switch task, body := s.Goal.Next(w.Now); task {
	case goal.Instruct:
		return s.tell(w, s.instruction(w))
	case goal.Check:
		return runCheck{revision: s.Goal.Revision, command: s.Goal.Terms.Check}
	case goal.Evaluate:
		if limit := s.exhausted(w); limit != "" {
			return s.halt(w, failure(events.PauseBudget, "%s", limit))
		}
		return s.evaluation(w)
	default:
		return Record{body}
	}
}

// exhausted names the limit that forbids another model call, or returns "".
func (s *State) exhausted(w World) string {
	switch {
	case s.forGoal() && s.Goal.Terms.MaxCostUSD > 0 && w.unpriced(s.models(w)) != "":
		return noPrice(w.unpriced(s.models(w)))
	case s.forGoal():
		return s.Goal.Exhausted(w.Now)
	case s.Turn != nil && s.Turn.Steps >= goal.DefaultMaxSteps:
		return fmt.Sprintf("the turn has made %d model calls", s.Turn.Steps)
	}
	return ""
}

func noPrice(model string) string {
	return fmt.Sprintf("max_cost_usd: %s has no known price; set one under models in the configuration", model)
}

// rest waits, but never past the goal's deadline.
func (s *State) rest(w World, until time.Time) Action {
	if !s.forGoal() || s.Goal.Terms.Deadline.IsZero() {
		return Rest{until}
	}
	deadline := s.Goal.Terms.Deadline
	if !w.Now.Before(deadline) {
		return s.halt(w, failure(events.PauseBudget, "%s", s.Goal.Exhausted(w.Now)))
	}
	if until.IsZero() || deadline.Before(until) {
		return Rest{deadline}
	}
	return Rest{until}
}

func failure(reason events.PauseReason, format string, args ...any) events.TurnEnd {
	return events.TurnEnd{Outcome: events.OutcomeError, Error: fmt.Sprintf(format, args...), Halt: reason}
}

// stopping is how a session that is halting ends its turn.
func (s *State) stopping() events.TurnEnd {
	if s.Stop == nil {
		return failure(s.Goal.Halt.Reason, "%s", s.Goal.Halt.Detail)
	}
	end := events.TurnEnd{Outcome: events.OutcomeAborted}
	if s.Stop.Pause {
		end.Halt = events.PauseAborted
	}
	return end
}

// halt takes one step towards rest. Its cause still holds afterwards, so Next
// comes back here until the turn has ended.
func (s *State) halt(w World, end events.TurnEnd) Action {
	if s.Turn != nil && !s.Turn.ForGoal && s.Stop == nil && end.Halt != events.PauseCrashLoop {
		end.Halt = "" // a goal that is waiting its turn is not to blame
	}
	pauses := end.Halt != "" && s.Goal.Active()
	// What was meant for this work joins the history now. Left in the inbox, it
	// would take the work up again, outside the goal's limits.
	input, queued := s.steer()
	if len(s.Inbox) > 0 && (pauses || s.Turn == nil) {
		input, queued = s.Inbox[0], true
	}
	switch {
	case len(s.Tree.awaited()) > 0:
		return abortChildren{children: s.Tree.awaited()}
	case s.Turn != nil && len(s.Turn.Calls) > 0:
		return s.closeCalls(w)
	case queued:
		return Record{s.delivery(w, input)}
	case s.Turn != nil:
		if !pauses {
			end.Halt = ""
		}
		return Record{&end}
	case !pauses:
		return Record{&events.CompactionFailed{Error: end.Error}}
	}
	return Record{&events.GoalPaused{Reason: end.Halt, Detail: end.Error}}
}

// steer is the first prompt that is due at the next step.
func (s *State) steer() (Input, bool) {
	for _, input := range s.Inbox {
		if input.Delivery != events.DeliverNextTurn {
			return input, true
		}
	}
	return Input{}, false
}

// tell adds a user message, once there is room for it.
func (s *State) tell(w World, message *events.MessageAdded) Action {
	if s.exhausted(w) == "" {
		if fold := s.makeRoom(w, compaction.Weigh(message.Message.Parts)); fold != nil {
			return fold
		}
	}
	return Record{message}
}

// message starts the message that the next event will hold.
func (s *State) message(w World, role events.Role, origin events.Origin, parts []events.Part) *events.MessageAdded {
	return &events.MessageAdded{Message: events.Message{
		ID: events.MessageID(s.Seq + 1), Role: role, Parts: parts, CreatedAt: w.Now, Origin: origin,
	}}
}

func (s *State) note(w World, origin events.Origin, text string) *events.MessageAdded {
	return s.message(w, events.RoleUser, origin, []events.Part{events.TextPart(text)})
}

func (s *State) delivery(w World, input Input) *events.MessageAdded {
	parts := s.History.CapPrompt(s.budget(w, cmp.Or(input.Model, s.worker())), input.Parts, events.MessageID(input.Seq))
	added := s.message(w, events.RoleUser, events.OriginOperator, parts)
	added.Input = input.Seq
	return added
}

func (s *State) instruction(w World) *events.MessageAdded {
	return s.note(w, events.OriginGoal, s.Goal.Instruction(s.History.Allowance(s.budget(w, s.worker()), 0, 1).Chars))
}
