// Package scripted is a model that is a Go function. It needs no key and no network.
package scripted

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/internal/util/clock"
	"harness-node/providers"
)

// Model answers every request from its script.
type Model struct {
	// Script returns the parts of the reply. Calls may overlap.
	Script func(*providers.Request) []events.Part
	// Pace is the pause before each streamed word.
	Pace time.Duration
}

// Stream plays the script's reply word by word, and reports estimated usage.
func (m Model) Stream(ctx context.Context, req *providers.Request, progress func(providers.Delta)) (providers.Reply, error) {
	parts := m.Script(req)
	for word := range strings.SplitAfterSeq(events.TextOf(parts), " ") {
		if err := clock.Sleep(ctx, m.Pace); err != nil {
			return providers.Reply{}, err
		}
		progress(providers.Delta{Text: word})
	}
	const bytesPerToken = 4
	usage := events.Usage{Input: req.TextBytes()/bytesPerToken + 1, Output: providers.TextBytes(parts)/bytesPerToken + 1}
	return providers.Reply{Parts: parts, Stop: events.StopDone, Usage: usage}, nil
}

// Call returns a part that calls a tool.
func Call(name string, arguments map[string]string) events.Part {
	encoded, _ := json.Marshal(arguments, json.Deterministic(true)) // the runtime answers broken arguments with an error result
	return events.Part{Type: events.PartToolCall, Name: name, Arguments: encoded}
}
