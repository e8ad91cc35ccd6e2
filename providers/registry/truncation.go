package registry

import (
	"context"
	"sync"

	"harness-node/events"
	"harness-node/providers"
)

// promptSize is one request as we measured it and as the server counted it.
type promptSize struct {
	firstMessage  string
	bytes, tokens int
}

// promptSizes holds each session's last request to a server that truncates in silence.
type promptSizes struct {
	mu   sync.Mutex
	last map[string]promptSize
}

func (s *promptSizes) swap(sessionID string, size promptSize) promptSize {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.last[sessionID]
	if s.last == nil || len(s.last) >= maxRemembered {
		s.last = map[string]promptSize{}
	}
	s.last[sessionID] = size
	return previous
}

// checkTruncation refuses a reply that was written from part of the history. Ollama
// drops what does not fit and answers as if nothing had happened.
func (m *model) checkTruncation(ctx context.Context, req *providers.Request, tokens int) error {
	if m.known.Load().found.window == 0 && m.provider.endpoint != nil {
		m.awaitDiscovery(ctx) // only a loaded model has a window, and the call has just loaded it
	}
	window := m.known.Load().found.window
	size, previous := promptSize{req.Messages[0].ID, req.TextBytes(), tokens}, promptSize{}
	if req.Purpose == events.PurposeWork {
		previous = m.prompts.swap(req.SessionID, size)
	}
	expected, cut := truncated(previous, size, window)
	if !cut {
		return nil
	}
	err := m.provider.errorf(providers.Overflow, "the server read only %d tokens of about %d and dropped the rest; OLLAMA_CONTEXT_LENGTH raises its window", tokens, expected)
	err.Window = window
	return err
}

// truncated reports whether the server counted fewer tokens than it must have been sent.
//
// The expected count is a low estimate from the request's bytes, and so could still be
// wrong. A count below it is taken for truncation only with a second sign: the estimate
// exceeds the window, or the count fell although the same conversation grew.
func truncated(previous, size promptSize, window int) (expected int, cut bool) {
	expected = size.bytes / sparseBytesPerToken
	grew := previous.tokens > 0 && previous.firstMessage == size.firstMessage && size.bytes > previous.bytes
	if grew {
		expected = previous.tokens + (size.bytes-previous.bytes)/sparseBytesPerToken
	}
	// Far below the window, a count that fell is a template dropping old reasoning.
	fell := grew && size.tokens < previous.tokens && expected > window/2
	return expected, size.tokens > 0 && size.tokens < expected && (fell || window > 0 && expected > window)
}
