package events

// Usage is what model calls consumed. Its four token counts are disjoint.
type Usage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
	// CostUSD is priced when the call ends, and is zero for a model with no known price.
	CostUSD float64 `json:"cost_usd"`
	// Estimated says that a server reported no usage, so that some counts come from the length of the text.
	Estimated bool `json:"estimated,omitzero"`
}

// Prompt is the size of the request.
func (u Usage) Prompt() int { return u.Input + u.CacheRead + u.CacheWrite }

// Measured reports whether the server counted the request.
func (u Usage) Measured() bool { return u.Prompt() > 0 && !u.Estimated }

// Total is the sum of all four counts.
func (u Usage) Total() int { return u.Prompt() + u.Output }

// Add returns the sum of two usages.
func (u Usage) Add(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.CostUSD + v.CostUSD, u.Estimated || v.Estimated}
}

// Purpose says what a model call is for.
type Purpose string

// The purposes.
const (
	PurposeWork       Purpose = "work"
	PurposeSummary    Purpose = "summary"
	PurposeEvaluation Purpose = "evaluation"
)

// Context is how full a session's context is.
type Context struct {
	Tokens int `json:"tokens"`
	// Window is zero while it is unknown.
	Window int `json:"window"`
}
