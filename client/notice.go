package client

import (
	"time"

	"harness-node/events"
)

// The types of notice that are about a batch. Every other is the type of an event.
const (
	NoticeBatchDone   events.Type = "batch.done"
	NoticeBatchPaused events.Type = "batch.paused"
)

// Notice is the body that a webhook receives.
type Notice struct {
	// Type is that of the event, or else batch.done or batch.paused.
	Type events.Type `json:"type"`
	// Timestamp is the event's time, or when the batch was found to stand so.
	Timestamp time.Time  `json:"timestamp"`
	Data      NoticeData `json:"data"`
}

// NoticeData holds an event with its session, or else a batch.
type NoticeData struct {
	Event *events.Event `json:"event,omitzero"`
	// Session is as it stands when the notice is sent, which may be later than the event.
	Session *events.Session `json:"session,omitzero"`
	Batch   *Batch          `json:"batch,omitzero"`
}
