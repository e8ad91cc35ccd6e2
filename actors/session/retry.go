package session

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
	"harness-node/providers"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 5 * time.Minute
	// maxRetryAfter bounds a provider's word on when to come back.
	maxRetryAfter = 24 * time.Hour
	// maxPromptAttempts ends a plain prompt after some 20 minutes. A goal tries for as long as its limits allow.
	maxPromptAttempts = 12
	// attemptsPerModel is how many failures in a row make a model unavailable.
	attemptsPerModel = 3
)

// RetryState is how the providers have behaved since the last good reply.
type RetryState struct {
	// Stall is the last failed call, which is to be made again.
	Stall *events.Stall `json:"stall,omitzero"`
	// Slows, Empties and Overflows count those kinds of failure.
	Slows     int `json:"slows,omitzero"`
	Empties   int `json:"empties,omitzero"`
	Overflows int `json:"overflows,omitzero"`
	// Mend is on trial, after a request was refused as invalid.
	Mend events.RequestRefused `json:"mend,omitzero"`
	// Worker and Evaluator are fallback models, which serve until the next turn.
	Worker    string `json:"worker,omitzero"`
	Evaluator string `json:"evaluator,omitzero"`
}

// clearFailures keeps only the fallback models.
func (r *RetryState) clearFailures() { *r = RetryState{Worker: r.Worker, Evaluator: r.Evaluator} }

func (s *State) stalled(stall events.Stall) {
	r := &s.Retry
	r.Stall = &stall
	if stall.Slow {
		r.Slows++
	}
	if stall.Empty {
		r.Empties++
	}
	if stall.NextModel != "" { // it may well accept the history as it is
		r.Mend = events.RequestRefused{}
	}
	if stall.Purpose == events.PurposeWork {
		r.Worker = cmp.Or(stall.NextModel, r.Worker)
	} else {
		r.Evaluator = cmp.Or(stall.NextModel, r.Evaluator)
	}
	// A call that the provider turned away cost nothing, and is not a step.
	if stall.Usage.Total() > 0 {
		s.charge(1, stall.Usage)
	}
}

// ErrorText shortens an error to what an event keeps of it.
func ErrorText(err error) string { return excerpt.Head(err.Error(), 2000) }

// retries reports whether a failed call is made again. A fallback that cannot
// serve at all is passed over like one that is down.
func (s *State) retries(fault *providers.Error, fallback bool) bool {
	passing := slices.Contains([]providers.Class{providers.Transient, providers.Slow, providers.NoCapacity, providers.Quota}, fault.Class)
	return (passing || fallback) && (s.forGoal() || s.attempt(fault) <= maxPromptAttempts)
}

// attempt numbers a failure among those in a row. Refusals for capacity are counted
// apart, so that a long wait for flex does not slow the retry of an ordinary fault.
func (s *State) attempt(fault *providers.Error) int {
	if last := s.Retry.Stall; last != nil && last.NoCapacity == (fault.Class == providers.NoCapacity) {
		return last.Attempt + 1
	}
	return 1
}

// stall says when, and with which model, a failed call is made again.
func (s *State) stall(w World, call ModelCall, fault *providers.Error) events.Stall {
	if fault.Class == providers.NoCapacity {
		stall := s.capacityStall(w, call.Request.Purpose, fault)
		stall.Usage = call.Reply.Usage
		return stall
	}
	stall := events.Stall{
		Purpose: call.Request.Purpose,
		Error:   fault.Message,
		Attempt: s.attempt(fault),
		Slow:    fault.Class == providers.Slow,
		Usage:   call.Reply.Usage,
	}
	backoff := s.backoff(stall.Attempt)
	if fault.Class == providers.Quota {
		backoff = maxBackoff
	}
	delay := min(cmp.Or(fault.RetryAfter, backoff), maxRetryAfter)

	unavailable := stall.Attempt%attemptsPerModel == 0 || fault.Class == providers.Permanent || delay > time.Minute
	if chain := s.fallbackChain(w, stall.Purpose); unavailable && len(chain) > 1 {
		next := (slices.Index(chain, call.Request.Model) + 1) % len(chain)
		stall.NextModel, delay = chain[next], 0
		if next == 0 { // all have failed, and any may be the first to return
			delay = backoff
		}
	}
	stall.RetryAt = w.Now.Add(delay)
	return stall
}

// capacityStall waits for the flex tier, though not past the time at which the standard one
// takes over. No fallback stands in: the model is not down, and another would cost more.
func (s *State) capacityStall(w World, purpose events.Purpose, fault *providers.Error) events.Stall {
	delay := min(max(fault.RetryAfter, s.backoff(s.attempt(fault))), maxRetryAfter)
	if asks, until := s.flex(w); !asks {
		delay = 0
	} else if !until.IsZero() {
		delay = min(delay, until.Sub(w.Now))
	}
	return events.Stall{Purpose: purpose, Error: fault.Message, Attempt: s.attempt(fault), RetryAt: w.Now.Add(delay), NoCapacity: true}
}

// backoff doubles with each failure in a row.
func (s *State) backoff(attempt int) time.Duration {
	backoff := firstBackoff << min(attempt-1, 20)
	return min(maxBackoff, backoff+s.jitter(backoff/4))
}

// jitter spreads sessions that failed together, and is the same in every replay.
func (s *State) jitter(most time.Duration) time.Duration {
	return most / 1024 * time.Duration(crc32.ChecksumIEEE(fmt.Append(nil, s.ID, s.Seq))%1024)
}

// fallbackChain is the model for a purpose, followed by the fallbacks that may stand in for it.
func (s *State) fallbackChain(w World, purpose events.Purpose) []string {
	chain := []string{s.Setup.Model}
	if purpose == events.PurposeEvaluation {
		chain[0] = s.evaluator(w, s.Goal.Terms)
	}
	capped := s.countsDollars(w)
	for _, model := range s.settings(w).FallbackModels {
		if !slices.Contains(chain, model) && (!capped || w.Info(model).Priced) {
			chain = append(chain, model)
		}
	}
	return chain
}

func (s *State) stalledEvent(stall events.Stall) events.Body {
	if s.forGoal() {
		return &events.GoalStalled{Stall: stall}
	}
	return &events.TurnStalled{Stall: stall}
}
