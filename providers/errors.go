package providers

import "time"

// Class says what to do about a failed call.
type Class string

// The classes of error.
const (
	// Transient errors may pass if the same call is made again.
	Transient Class = "transient"
	// Slow is a transient error in which no first token came in time.
	Slow Class = "slow"
	// NoCapacity means that the flex tier cannot serve the call now. The standard tier may.
	NoCapacity Class = "no_capacity"
	// Quota errors pass when an allowance resets.
	Quota Class = "quota"
	// Overflow means that the request has too many tokens.
	Overflow Class = "overflow"
	// TooLarge means that the request has too many bytes or images.
	TooLarge Class = "too_large"
	// StaleReasoning means that opaque reasoning in the history was refused.
	StaleReasoning Class = "stale_reasoning"
	// Permanent errors need the operator.
	Permanent Class = "permanent"
)

// Error is a failed model call.
type Error struct {
	Class Class
	// Message is short, names the provider and the cause, and holds no credential.
	Message string
	// Status is the HTTP status, or the one that an error inside a stream stands for, or zero.
	Status int
	// RetryAfter is how long the provider asked to be left alone, or zero.
	RetryAfter time.Duration
	// Window and PromptTokens are the figures that an Overflow named, or zero.
	Window, PromptTokens int
}

func (e *Error) Error() string { return e.Message }
