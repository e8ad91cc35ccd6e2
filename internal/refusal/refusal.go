// Package refusal is the error of a request that was turned down and changed
// nothing. Every layer may give one, and each interface maps its Kind to a status.
package refusal

import (
	"errors"
	"fmt"
)

// Kind classifies a refusal.
type Kind string

// The kinds of refusal.
const (
	Invalid     Kind = "invalid"
	NotFound    Kind = "not_found"
	Conflict    Kind = "conflict"
	TooLarge    Kind = "too_large"
	Full        Kind = "full"
	Unavailable Kind = "unavailable"
	// Unauthorized means that the caller is not known, and Forbidden that it is known and may not.
	Unauthorized Kind = "unauthorized"
	Forbidden    Kind = "forbidden"
	// Upstream means that a provider failed the command.
	Upstream Kind = "upstream"
)

// Error is a refusal, with the reason for the sender of the request.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// New returns an *Error.
func New(kind Kind, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// Is reports whether err is a refusal of this kind.
func Is(err error, kind Kind) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.Kind == kind
}
