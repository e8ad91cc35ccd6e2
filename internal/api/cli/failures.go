package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/api/cli/transcript"
	"harness-node/internal/util/words"
)

const (
	// recentEvents is how far back failed calls are looked for, so that a long session is shown as quickly as a short one.
	recentEvents = 200
	// maxShownFailures keeps them from pushing the rest off the screen.
	maxShownFailures = 10
)

// describeFailures lists a session's latest failed calls, each with the end of its error.
func (a *app) describeFailures(ctx context.Context, c *client.Client, s events.Session) term.Field {
	from, calls := s.Seq-min(s.Seq, recentEvents), map[string]events.ToolCall{}
	var failures []string
	for update, err := range c.Follow(ctx, client.Stream{Session: s.ID, From: strconv.FormatUint(from, 10), StoredOnly: true}) {
		if err != nil { // the status is worth showing without them
			return term.Field{Name: "Errors", Value: "not known: " + term.Line(err.Error())}
		}
		added, ok := update.Event.Body.(*events.MessageAdded)
		if !ok {
			continue
		}
		for _, part := range added.Message.Parts {
			if part.Type == events.PartToolCall {
				call := part.Call()
				calls[call.ID] = call
			} else if call, seen := calls[part.CallID]; seen && part.IsError {
				failures = append(failures, transcript.Failure(call, part, maxTermWidth))
			}
		}
	}
	shown := failures[max(0, len(failures)-maxShownFailures):]
	if len(shown) > 0 && (from > 0 || len(shown) < len(failures)) {
		shown = append(shown, fmt.Sprintf("(the latest %s; for all: %s)", words.Count(len(shown), "error"), a.commandLine("follow", shortID(s.ID))))
	}
	return term.Field{Name: "Errors", Value: strings.Join(shown, "\n")}
}
