package actors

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

func errorText(err error) string { return excerpt.Head(err.Error(), 2000) }

// retries reports whether a failed call is made again. A fallback that cannot
// serve at all is passed over like one that is down.
func (s *State) retries(fault *providers.Error, fallback bool) bool {
	passing := fault.Class == providers.Transient || fault.Class == providers.Slow || fault.Class == providers.Quota
	return (passing || fallback) && (s.forGoal() || s.attempt() <= maxPromptAttempts)
}

func (s *State) attempt() int {
	if s.Weather.Stall == nil {
		return 1
	}
	return s.Weather.Stall.Attempt + 1
}

// stall says when, and with which model, a failed call is made again.
func (s *State) stall(w World, call answer, fault *providers.Error) events.Stall {
	stall := events.Stall{
		Purpose: call.request.Purpose,
		Error:   fault.Message,
		Attempt: s.attempt(),
		Slow:    fault.Class == providers.Slow,
		Usage:   call.reply.Usage,
	}
	backoff := firstBackoff << min(stall.Attempt-1, 20)
	if fault.Class == providers.Quota {
		backoff = maxBackoff
	}
	backoff = min(maxBackoff, backoff+s.jitter(backoff/4))
	delay := min(cmp.Or(fault.RetryAfter, backoff), maxRetryAfter)

	unavailable := stall.Attempt%attemptsPerModel == 0 || fault.Class == providers.Permanent || delay > time.Minute
	if ring := s.ring(w, stall.Purpose); unavailable && len(ring) > 1 {
		next := (slices.Index(ring, call.request.Model) + 1) % len(ring)
		stall.NextModel, delay = ring[next], 0
		if next == 0 { // all have failed, and any may be the first to return
			delay = backoff
		}
	}
	stall.RetryAt = w.Now.Add(delay)
	return stall
}

// jitter spreads sessions that failed together, and is the same in every replay.
func (s *State) jitter(most time.Duration) time.Duration {
	return most / 1024 * time.Duration(crc32.ChecksumIEEE(fmt.Append(nil, s.ID, s.Seq))%1024)
}

// ring is the model for a purpose, followed by the fallbacks that may stand in for it.
func (s *State) ring(w World, purpose events.Purpose) []string {
	ring := []string{s.Setup.Model}
	if purpose == events.PurposeEvaluation {
		ring[0] = s.judge(w, s.Goal.Terms)
	}
	capped := s.forGoal() && s.Goal.Terms.MaxCostUSD > 0
	for _, model := range s.settings(w).FallbackModels {
		if !slices.Contains(ring, model) && (!capped || w.Info(model).Priced) {
			ring = append(ring, model)
		}
	}
	return ring
}

func (s *State) stalledEvent(stall events.Stall) events.Body {
	if s.forGoal() {
		return &events.GoalStalled{Stall: stall}
	}
	return &events.TurnStalled{Stall: stall}
}
