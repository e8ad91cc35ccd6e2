package events

import "harness-node/internal/util/words"

// Usage is what model calls consumed. Its four token counts are disjoint.
type Usage struct {
	// Input counts the tokens that were sent and not cached.
	Input int `json:"input_tokens"`
	// Output counts the tokens that the model wrote.
	Output int `json:"output_tokens"`
	// CacheRead counts the tokens that came from the provider's cache.
	CacheRead  int `json:"cache_read_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
	// CacheWrite1h is the part of CacheWrite that was written to last an hour.
	CacheWrite1h int `json:"cache_write_1h_tokens,omitzero"`
	// Flex is how many of all the tokens were served by the flex tier.
	Flex int `json:"flex_tokens,omitzero"`
	// CostUSD is priced when the call ends.
	CostUSD float64 `json:"cost_usd"`
	// CostUnknown says that a model had no known price, so that CostUSD leaves its calls out.
	CostUnknown bool `json:"cost_unknown,omitzero"`
	// Free says that a model's price was known, and was zero.
	Free bool `json:"free,omitzero"`
	// Estimated says that a server reported no usage, so that some counts come from the length of the text.
	Estimated bool `json:"estimated,omitzero"`
}

// Prompt is the size of the request.
func (u Usage) Prompt() int { return u.Input + u.CacheRead + u.CacheWrite }

// Measured reports whether the server counted the request.
func (u Usage) Measured() bool { return u.Prompt() > 0 && !u.Estimated }

// Total is the sum of all four counts.
func (u Usage) Total() int { return u.Prompt() + u.Output }

// Unpriced is CostUnknown, also for calls that an earlier version stored with no cost and no such mark.
func (u Usage) Unpriced() bool { return u.CostUnknown || u.CostUSD == 0 && u.Total() > 0 && !u.Free }

// Add returns the sum of two usages.
func (u Usage) Add(v Usage) Usage {
	if u.CostUSD+v.CostUSD > 0 { // the sum's cost no longer shows that a part had none
		u.CostUnknown = u.Unpriced() || v.Unpriced()
	}
	return Usage{
		Input: u.Input + v.Input, Output: u.Output + v.Output, CacheRead: u.CacheRead + v.CacheRead, CacheWrite: u.CacheWrite + v.CacheWrite,
		CacheWrite1h: u.CacheWrite1h + v.CacheWrite1h, Flex: u.Flex + v.Flex,
		CostUSD: u.CostUSD + v.CostUSD, CostUnknown: u.CostUnknown || v.CostUnknown, Free: u.Free || v.Free, Estimated: u.Estimated || v.Estimated,
	}
}

// Since returns what a total has gained since an earlier state of itself.
func (u Usage) Since(earlier Usage) Usage {
	u.Input, u.Output, u.CacheRead, u.CacheWrite = u.Input-earlier.Input, u.Output-earlier.Output, u.CacheRead-earlier.CacheRead, u.CacheWrite-earlier.CacheWrite
	u.CacheWrite1h, u.Flex, u.CostUSD = u.CacheWrite1h-earlier.CacheWrite1h, u.Flex-earlier.Flex, max(0, u.CostUSD-earlier.CostUSD)
	return u
}

// CachedShare is the part of the input that was read from the provider's cache, from 0 to 1.
func (u Usage) CachedShare() float64 { return float64(u.CacheRead) / float64(max(1, u.Prompt())) }

// DescribeCost words a cost. One that is unknown is never shown as $0.00.
func DescribeCost(usd float64, unknown bool) string {
	switch {
	case !unknown:
		return words.Dollars(usd)
	case usd > 0:
		return "at least " + words.Dollars(usd)
	}
	return "cost unknown"
}

// Purpose says what a model call is for.
type Purpose string

// The purposes.
const (
	PurposeWork       Purpose = "work"
	PurposeSummary    Purpose = "summary"
	PurposeEvaluation Purpose = "evaluation"
	// PurposeRenewal repeats the worker's last request, so that its cache outlasts a slow command.
	PurposeRenewal Purpose = "renewal"
)

// Context is how full a session's context is.
type Context struct {
	// Tokens is its present size.
	Tokens int `json:"tokens"`
	// Window is zero while it is unknown.
	Window int `json:"window"`
}
