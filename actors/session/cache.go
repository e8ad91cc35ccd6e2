package session

import (
	"slices"
	"time"

	"harness-node/events"
	"harness-node/providers"
)

// RenewalLead is how long before its end a cache is renewed, and so the longest that a renewal may take.
const RenewalLead = 30 * time.Second

// CacheState is what the journal shows of the provider's prompt cache.
//
// A short cache is kept through a slow command by renewals, each of which reads the whole
// context. A long one needs none, but charges more for every token that is written to it.
type CacheState struct {
	// Model has Tokens of the worker's last request in its cache. Zero means none.
	Model  string `json:"model,omitzero"`
	Tokens int    `json:"tokens,omitzero"`
	Long   bool   `json:"long,omitzero"`
	// ReadyAt is the earliest at which the worker's next request can begin, and AskedAt
	// was that for its last. UsedAt is the same as AskedAt, or the time of a later renewal.
	ReadyAt time.Time `json:"ready_at,omitzero"`
	AskedAt time.Time `json:"asked_at,omitzero"`
	UsedAt  time.Time `json:"used_at,omitzero"`
	// Renewals counts those since the last request.
	Renewals int `json:"renewals,omitzero"`

	// These tallies, in tokens, say what each lifetime would have cost so far. Written is
	// what a long cache charges extra for. Reread is what renewals read, or would have
	// read, and Lost is what had to be written again after a wait that had no renewal.
	// Each fold halves them, so that recent habits count for most.
	Written int `json:"written,omitzero"`
	Reread  int `json:"reread,omitzero"`
	Lost    int `json:"lost,omitzero"`
}

func (c *CacheState) observe(e events.Event) {
	switch body := e.Body.(type) {
	case *events.MessageAdded:
		if body.Message.Role == events.RoleAssistant {
			c.replied(body.Message.Model, body.Usage)
		}
		c.ReadyAt = e.Time
	case *events.GoalStalled:
		c.ReadyAt = body.RetryAt
	case *events.TurnStalled:
		c.ReadyAt = body.RetryAt
	case *events.UsageAdded:
		if body.Purpose == events.PurposeRenewal {
			c.UsedAt, c.Renewals = e.Time, c.Renewals+1
			if body.Usage.CacheRead < c.Tokens/2 { // renewals do not work here, and a second would cost as much
				c.Tokens = 0
			}
		}
	case *events.HistoryCompacted:
		*c = CacheState{ReadyAt: e.Time, Written: c.Written / 2, Reread: c.Reread / 2, Lost: c.Lost / 2}
	case *events.ReasoningDropped:
		c.Tokens = 0
	}
}

func (c *CacheState) replied(model string, usage events.Usage) {
	if model != c.Model {
		c.Tokens = 0
	}
	switch pause := c.ReadyAt.Sub(c.AskedAt); {
	case !onlyLongOutlasts(pause):
	case usage.CacheRead < c.Tokens/2:
		c.Lost += c.Tokens
	default:
		c.Reread += c.Tokens * int((pause-RenewalLead)/(providers.ShortCacheLife-RenewalLead))
	}
	cached := usage.CacheRead + usage.CacheWrite
	c.Written += max(0, cached-c.Tokens)
	if usage.CacheWrite > 0 {
		c.Long = usage.CacheWrite1h > 0
	}
	c.Model, c.Tokens, c.AskedAt, c.UsedAt, c.Renewals = model, cached, c.ReadyAt, c.ReadyAt, 0
}

func onlyLongOutlasts(pause time.Duration) bool {
	return providers.ShortCacheLife < pause && pause < providers.LongCacheLife
}

func (c *CacheState) expiry() time.Time {
	if c.Long {
		return c.UsedAt.Add(providers.LongCacheLife)
	}
	return c.UsedAt.Add(providers.ShortCacheLife)
}

// warm is how many tokens of its next request the model will probably read from its cache.
// The caches that need no asking last about as long as the short one, or longer.
func (c *CacheState) warm(model string, now time.Time) int {
	if model != c.Model || !now.Before(c.expiry()) {
		return 0
	}
	return c.Tokens
}

// wantsLong chooses the lifetime for a request. It changes only when the whole context has to
// be written anyway, so that no rule of the provider's can make the change itself a miss.
func (c *CacheState) wantsLong(w World, model string) bool {
	info := w.Info(model)
	if !info.ShortCache || !info.Priced {
		return false
	}
	if c.warm(model, w.Now) > 0 {
		return c.Long
	}
	lost, r := c.Lost, info.Price.Rates
	if model == c.Model && onlyLongOutlasts(w.Now.Sub(c.AskedAt)) {
		lost += c.Tokens
	}
	return float64(c.Reread)*r.CacheRead+float64(lost)*(r.CacheWrite-r.CacheRead) > float64(c.Written)*(r.CacheWrite1h-r.CacheWrite)
}

// RenewalDue is when the cache is to be renewed beside a running task, or the zero time.
//
// A command's length is not known, and after some there is no further step. So renewals end
// once they have cost half of what a miss would, and none takes the last of a limit.
func (s *State) RenewalDue(w World, running Task) time.Time {
	switch running.(type) {
	case RunTools, RunCheck, AwaitJob:
	default:
		return time.Time{}
	}
	c := &s.Cache
	// The tools that need no files are the session's own, which are over at once.
	if s.Stop != nil || !running.needsFiles() || c.warm(s.worker(), w.Now) == 0 {
		return time.Time{}
	}
	info := w.Info(c.Model)
	r := info.Price.At(c.Tokens)
	if !info.ShortCache || float64(c.Renewals+1)*r.CacheRead >= (r.CacheWrite-r.CacheRead)/2 || s.exhausted(w) != "" {
		return time.Time{}
	}
	if s.forGoal() {
		after, usage := *s.Goal, events.Usage{CacheRead: c.Tokens}
		usage.CostUSD = info.Price.Cost(usage)
		if after.Charge(1, usage); after.Exhausted(c.expiry()) != "" {
			return time.Time{}
		}
	}
	return c.expiry().Add(-RenewalLead)
}

// RenewCache repeats the worker's last request for a single token. It is the one task that
// runs beside another, and its outcome, a CacheRenewed, is only ever billed.
type RenewCache struct {
	untilStopped
	Request *providers.Request
}

// Renewal is the task for the time that RenewalDue gave.
func (s *State) Renewal(w World) RenewCache {
	req := s.callWorker(w).Request
	for i, m := range slices.Backward(req.Messages) {
		if m.Role == events.RoleAssistant {
			req.Messages = req.Messages[:i:i]
			break
		}
	}
	req.Purpose, req.MaxOutput = events.PurposeRenewal, 1
	return RenewCache{Request: req}
}

// CacheRenewed is the outcome of RenewCache.
type CacheRenewed struct{ ModelCall }

func (o CacheRenewed) settle(*State, World) []events.Body { return Bill(o) }
