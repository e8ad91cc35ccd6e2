package session

import (
	"cmp"
	"time"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/refusal"
)

// A session's inbox is bounded in prompts and in bytes. One prompt is always let in.
const (
	maxQueued      = 256
	maxQueuedBytes = 32 << 20
)

var errNoGoal = refusal.New(refusal.Conflict, "the session has no unfinished goal")

// Decide gives the event that a command causes. There is none if the command changes
// nothing, or is refused.
func (s *State) Decide(w World, command Command) (events.Body, error) {
	if err := s.refuseIfUnusable(command); err != nil {
		return nil, err
	}
	body, err := command.decide(s, w)
	if err != nil {
		return nil, err
	}
	return body, nil
}

func when(changes bool, body events.Body) (events.Body, error) {
	if !changes {
		return nil, nil
	}
	return body, nil
}

func (s *State) create(w World, setup events.SessionCreated) (events.Body, error) {
	if s.Seq > 0 {
		return nil, nil
	}
	setup.Format = events.FormatVersion
	if err := (&State{Setup: setup}).budget(w, setup.Model).Validate(); err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	if setup.Submission != nil {
		return &setup, (&State{Setup: setup}).validate(w, setup.Submission.Goal)
	}
	return &setup, nil
}

func (s *State) prompt(w World, input events.InputQueued) (events.Body, error) {
	size := compaction.SizeOf(input.Parts).Bytes
	for _, queued := range s.Inbox {
		size += compaction.SizeOf(queued.Parts).Bytes
	}
	if len(s.Inbox) >= maxQueued || len(s.Inbox) > 0 && size > maxQueuedBytes {
		return nil, refusal.New(refusal.Full, "the session's queue holds at most %d prompts and %d MiB: try again later", maxQueued, maxQueuedBytes>>20)
	}
	input.Delivery = cmp.Or(input.Delivery, events.DeliverSteer)
	return &input, s.checkWorker(w, input.Model)
}

func (s *State) compact(w World, request events.CompactionRequested) (events.Body, error) {
	if request.KeepTurns < 0 {
		return nil, refusal.New(refusal.Invalid, "keep_turns: must be at least 1")
	}
	if s.Busy() {
		return nil, refusal.New(refusal.Conflict, "the session is busy; wait until it is idle, or abort it")
	}
	if limit := s.overCap(); limit != "" {
		return nil, refusal.New(refusal.Conflict, "%s; raise it with a resume, or clear the goal", limit)
	}
	if err := s.checkPriced(w, request.Model); err != nil {
		return nil, err
	}
	request.KeepTurns = cmp.Or(request.KeepTurns, s.budget(w, s.worker()).KeepTurns)
	_, folds := s.History.PlanTurns(request.KeepTurns)
	return when(folds, &request)
}

func (s *State) pursue(w World, update events.Goal) (events.Body, error) {
	if s.Goal.Open() {
		terms, err := s.Goal.Update(update)
		if err != nil {
			return nil, refusal.New(refusal.Conflict, "%v", err)
		}
		return &events.GoalUpdated{Goal: terms}, s.validate(w, terms)
	}
	terms := goal.Merge(goal.Defaults, update)
	return &events.GoalSet{Goal: terms}, s.validate(w, terms)
}

func (s *State) resume(w World, limits events.Limits) (events.Body, error) {
	if caps := (events.Limits{MaxTokens: limits.MaxTokens, MaxCostUSD: limits.MaxCostUSD}); s.Goal.Capped() && !s.Goal.Open() && caps != (events.Limits{}) {
		// The caps of an achieved goal still bind its session.
		terms := goal.Merge(s.Goal.Terms, events.Goal{Limits: caps})
		terms.Deadline = time.Time{}
		return &events.GoalUpdated{Goal: terms}, s.validate(w, terms)
	}
	if !s.Goal.Open() {
		return nil, errNoGoal
	}
	resumed := *s.Goal
	resumed.Terms = goal.Merge(resumed.Terms, events.Goal{Limits: limits})
	resumed.Interrupted()
	if err := s.validate(w, resumed.Terms); err != nil {
		return nil, err
	}
	if s.Goal.Active() && !s.pausing() { // only the limits can change
		return when(limits != events.Limits{}, &events.GoalUpdated{Goal: resumed.Terms})
	}
	if limit := resumed.Blocking(w.Now); limit != "" {
		return nil, refusal.New(refusal.Conflict, "%s; raise it to resume", limit)
	}
	return &events.GoalResumed{Limits: resumed.Terms.Limits}, nil
}

func (s *State) validate(w World, terms events.Goal) error {
	if err := goal.Validate(terms, w.Now); err != nil {
		return refusal.New(refusal.Invalid, "%v", err)
	}
	budget := s.budget(w, s.worker())
	if tokens := s.History.Density.Tokens(goal.Size(terms)); budget.Window > 0 && tokens > budget.Window/4 {
		return refusal.New(refusal.Invalid, "condition: it takes about %d tokens, more than a quarter of the model's window of %d; put the rest in a file", tokens, budget.Window)
	}
	if terms.MaxCostUSD > 0 || w.SharedCap {
		if model := w.unpriced(s.withEvaluator(w, s.workerAndSummarizer(w), terms)); model != "" {
			return refusal.New(refusal.Invalid, "%s", noPrice(model))
		}
	}
	return nil
}

// ModelsToDiscover lists the models by whose window or price Decide will judge a command.
// The state is read through load, and only for a dollar cap, which needs every price.
func ModelsToDiscover(w World, command Command, load func() (*State, error)) []string {
	var terms events.Goal
	switch c := command.(type) {
	case Create:
		if pending := c.Setup.Submission; pending != nil && (pending.Goal.MaxCostUSD > 0 || w.SharedCap) {
			s := &State{Setup: c.Setup}
			return s.withEvaluator(w, s.models(w), pending.Goal)
		}
		return []string{c.Setup.Model}
	case Prompt:
		return []string{c.Model}
	case SetModel:
		return []string{c.Model}
	case Compact:
		return []string{c.Model}
	case PursueGoal:
		terms = c.Goal
	case ResumeGoal:
		if terms.Limits = c.Limits; c.MaxCostUSD == 0 {
			return modelsUnderCap(w, load)
		}
	case ResumeFork:
		return modelsUnderCap(w, load)
	}
	if terms.MaxCostUSD > 0 {
		if s, err := load(); err == nil { // else the command itself reports the error
			return s.withEvaluator(w, s.models(w), terms)
		}
	}
	return nil
}

// modelsUnderCap lists the models of a session whose goal has a dollar cap already.
func modelsUnderCap(w World, load func() (*State, error)) []string {
	if s, err := load(); err == nil && s.countsDollars(w) {
		return s.models(w)
	}
	return nil
}
