package session

import (
	"harness-node/events"
	"harness-node/internal/refusal"
)

// SetModel has another model make the session's next call. It starts no work.
type SetModel struct {
	events.ModelChanged
}

func (c SetModel) decide(s *State, w World) (events.Body, error) {
	if err := s.checkWorker(w, c.Model); err != nil {
		return nil, err
	}
	undecided := s.Setup.Submission != nil && s.Setup.Submission.DefaultModel
	return when(undecided || c.Model != s.Setup.Model || c.Model != s.worker(), &c.ModelChanged)
}

// checkWorker refuses a model that cannot take over the session's work. It lets "" pass.
func (s *State) checkWorker(w World, model string) error {
	if model == "" {
		return nil
	}
	if err := s.budget(w, model).Validate(); err != nil {
		return refusal.New(refusal.Invalid, "model: %v", err)
	}
	return s.checkPriced(w, model)
}

// checkPriced refuses a model that a command names, if its calls would pass a dollar cap uncounted.
func (s *State) checkPriced(w World, model string) error {
	if model != "" && s.countsDollars(w) && !w.Info(model).Priced {
		return refusal.New(refusal.Invalid, "model: the session is under %s", noPrice(model))
	}
	return nil
}

// useModel makes model the worker, unless it is "". It owes nothing to the failures of the one before.
func (s *State) useModel(model string) {
	if model == "" {
		return
	}
	if model != s.Setup.Model {
		s.History.MaxBytes = 0
	}
	s.Setup.Model, s.Retry = model, RetryState{}
	if pending := s.Setup.Submission; pending != nil { // a project's settings no longer choose the model
		s.Setup.Submission = &events.Submission{Goal: pending.Goal}
	}
}
