package request

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"harness-node/events"
	"harness-node/internal/refusal"
)

// The limits on what a command may hold.
const (
	// MaxBytes bounds a command's JSON, on any transport.
	MaxBytes      = 32 << 20
	MaxKeyBytes   = 256
	MaxNameBytes  = 256
	MaxPathBytes  = 4096
	MaxNoteBytes  = 64 << 10
	maxLabels     = 64
	maxLabelBytes = 1024
)

// labelName leaves the length to CheckLabels: a counted repeat of a Unicode class
// takes megabytes to compile, at every start of the program.
var labelName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_./:-]*$`)

const maxLabelNameRunes = 128

// Invalid refuses a request for what it holds. The message begins with the field at fault.
func Invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

// NoSession refuses a request for a session that does not exist.
func NoSession(id string) error { return refusal.New(refusal.NotFound, "no session %.80q", id) }

// CheckID lets no malformed ID near a subject or a path.
func CheckID(id string) error {
	if !events.ValidSessionID(id) {
		return NoSession(id)
	}
	return nil
}

// CheckSize refuses a field of more than limit bytes as too large.
func CheckSize(field string, size, limit int) error {
	if size > limit {
		return refusal.New(refusal.TooLarge, "%s: must be at most %d bytes, not %d", field, limit, size)
	}
	return nil
}

// CheckLine accepts a short, single line of text.
func CheckLine(field, text string, limit int) error {
	switch {
	case len(text) > limit:
		return Invalid("%s: must be at most %d bytes, not %d", field, limit, len(text))
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return Invalid("%s: must be UTF-8 without control characters", field)
	}
	return nil
}

// CheckKey accepts an idempotency key, or none.
func CheckKey(key string) error { return CheckLine("idempotency key", key, MaxKeyBytes) }

// CheckLabels accepts the labels of a session, or of a filter.
func CheckLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return Invalid("labels: must be at most %d, not %d", maxLabels, len(labels))
	}
	for name, value := range labels {
		if utf8.RuneCountInString(name) > maxLabelNameRunes || !labelName.MatchString(name) {
			return Invalid(`labels: the name %.140q must be 1 to %d letters, digits and "_./:-"`, name, maxLabelNameRunes)
		}
		if err := CheckLine("labels."+name, value, maxLabelBytes); err != nil {
			return err
		}
	}
	return nil
}
