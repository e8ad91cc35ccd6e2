package natsd

import "strings"

// QueueStream names the stream that holds queued goals.
func QueueStream(prefix string) string { return strings.ToUpper(prefix) + "_GOALS" }

// RejectedStream names the stream that holds what the queue set aside.
func RejectedStream(prefix string) string { return strings.ToUpper(prefix) + "_REJECTED" }
