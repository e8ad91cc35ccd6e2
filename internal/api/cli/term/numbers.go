package term

import (
	"strings"
	"time"
)

// Time writes t in the local zone.
func Time(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// Bar draws part of a whole in width columns.
func Bar(part, whole, width int) string {
	filled := min(max((part*width+whole/2)/max(whole, 1), 0), width)
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}
