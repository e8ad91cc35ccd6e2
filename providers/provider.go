// Package providers is what the runtime knows of language models: one request
// and reply for every wire format, classes of error, and limits and prices.
package providers

import (
	"context"
	"time"

	"harness-node/events"
)

// Provider makes model calls.
type Provider interface {
	// Stream makes one attempt and never retries. It calls progress, on its own
	// goroutine, for each piece of output. Beside an error, which is an *Error
	// unless ctx ended, the Reply holds whatever usage was reported.
	Stream(ctx context.Context, req *Request, progress func(Delta)) (Reply, error)
}

// Request is one model call.
type Request struct {
	// Model is "provider/model". Opaque data in Messages goes only to the model that wrote it.
	Model     string
	Purpose   events.Purpose
	SessionID string
	System    events.Text
	Tools     []events.ToolSpec
	// Messages start with a user message and end with a user or tool message.
	// The results of a reply's calls follow it in order, in one or more tool
	// messages. Neighbours may share a role. A provider must not change them.
	Messages  []events.Message
	MaxOutput int
	// Effort is the reasoning effort; empty leaves it to the provider.
	Effort string
	// LongCache asks that what the request caches lasts for LongCacheLife.
	LongCache bool
	// Flex asks for the half-price tier, which may be slow or have no capacity.
	// If FlexUntil is set, a call that has no output by then is given up.
	Flex      bool
	FlexUntil time.Time
	// NoProgress leaves out the options that only keep a stream from falling silent, for a server that refuses them.
	NoProgress bool
	// NoEncryptedReasoning does not ask for reasoning that can be sent back, for a model that has none.
	NoEncryptedReasoning bool
	// ReasoningOnCalls and NoUserAfterTool are rules that some servers of chat completions have:
	// every earlier call must come with reasoning, and the user may not speak straight after a result.
	ReasoningOnCalls, NoUserAfterTool bool
}

// How long a cache that has to be asked for lasts, from the start of the last request that used it.
const (
	ShortCacheLife = 5 * time.Minute
	LongCacheLife  = time.Hour
)

// Delta is a piece of output. Both texts are empty for a piece of a tool call.
type Delta struct {
	Text, Reasoning string
	// Thinking marks the start of reasoning, which may go on in silence.
	Thinking bool
}

// Reply is a model's answer.
type Reply struct {
	// Parts are text, reasoning and tool calls. The runtime gives calls their
	// IDs, and replaces Arguments that are not a JSON object.
	Parts []events.Part
	Stop  events.Stop
	// Usage is zero if the server reported none.
	Usage events.Usage
}

// Source says where a figure about a model came from.
type Source string

// The sources. The zero Source means that the figure is unknown.
const (
	SourceConfig   Source = "config"
	SourceProvider Source = "provider"
	SourceTable    Source = "table"
)

// Info is what is known of a model.
type Info struct {
	// Window is the most tokens that a request may hold, or zero.
	Window       int
	WindowSource Source
	// MaxOutput is the most tokens that a reply may hold, or zero.
	MaxOutput    int
	OutputSource Source
	// Priced says whether calls to the model get a cost, and Price is then today's.
	Priced bool
	Price  Price
	// ShortCache says that the model's cache lasts for ShortCacheLife, unless a request sets LongCache.
	ShortCache bool
	// Flex says that the model may have a flex tier.
	Flex bool
}

// SessionHeading is the line of a system prompt from which on it differs between
// sessions. A provider that caches in blocks ends one before it.
const SessionHeading = "# Where you are"
