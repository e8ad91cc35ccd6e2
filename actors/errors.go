package actors

import (
	"errors"
	"fmt"

	"harness-node/events"
)

// Kind classifies a refused command.
type Kind string

// The kinds of refusal.
const (
	Invalid     Kind = "invalid"
	NotFound    Kind = "not_found"
	Conflict    Kind = "conflict"
	TooLarge    Kind = "too_large"
	Full        Kind = "full"
	Unavailable Kind = "unavailable"
	// Upstream means that a provider failed the command.
	Upstream Kind = "upstream"
)

// Refusal is a command that changed nothing, with the reason for its sender.
type Refusal struct {
	Kind    Kind
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a *Refusal.
func Refuse(kind Kind, format string, args ...any) error {
	return &Refusal{kind, fmt.Sprintf(format, args...)}
}

// Refused reports whether err is a refusal of this kind.
func Refused(err error, kind Kind) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Kind == kind
}

// ElsewhereError says that another node has to take the command: the live Owner,
// or else the node named Pin.
type ElsewhereError struct {
	Owner events.NodeID
	Pin   string
}

func (e *ElsewhereError) Error() string {
	if e.Owner != "" {
		return "the session runs on node " + e.Owner.Name()
	}
	return "the session is pinned to node " + e.Pin
}
