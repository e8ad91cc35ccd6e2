package session

import (
	"harness-node/events"
	"harness-node/providers"
)

// likelyOutput is the size that a reply is taken to have, in tokens, until the session has had some.
const likelyOutput = 1000

// LikelyCost estimates the usage and the cost of the model call that an action begins with,
// before it is made. It reports false for an action that calls no model.
//
// The estimate leans to the dear side: what is not known to be in the cache is taken as
// written to it, and a call that asks for flex as served at the standard tier.
func (s *State) LikelyCost(w World, action Action) (events.Usage, bool) {
	req := requestOf(action)
	if req == nil {
		return events.Usage{}, false
	}
	usage := events.Usage{Output: min(likelyOutput, req.MaxOutput), Estimated: true}
	if s.Steps > 0 && req.Purpose != events.PurposeSummary {
		usage.Output = min(s.Usage.Output/s.Steps, req.MaxOutput)
	}
	prompt := s.History.Density.Tokens(req.TextBytes())
	if req.Purpose == events.PurposeWork {
		prompt = s.History.Tokens(s.prefix())
	}
	if req.Purpose == events.PurposeEvaluation || req.Purpose == events.PurposeSummary && len(req.Tools) == 0 {
		usage.Input = prompt
	} else {
		usage.CacheRead = min(prompt, s.Cache.warm(req.Model, w.Now))
		usage.CacheWrite = prompt - usage.CacheRead
	}
	if req.LongCache {
		usage.CacheWrite1h = usage.CacheWrite
	}
	info := w.Info(req.Model)
	usage.CostUSD, usage.CostUnknown = info.Price.Cost(usage), !info.Priced
	usage.Free = info.Priced && usage.CostUSD == 0
	return usage, true
}

// requestOf is the model call that an action begins with, or nil.
func requestOf(action Action) *providers.Request {
	switch task := action.(type) {
	case CallWorker:
		return task.Request
	case RenewCache:
		return task.Request
	case Evaluate:
		return task.Request
	case WriteSummary:
		return task.Summarizer.Request()
	}
	return nil
}
