package events

// SessionDamaged says that the store has lost, or may have lost, some of the session's events
// or files. The session stands as it did at the event before, and its work is stopped, since
// going on could repeat what the lost events recorded.
type SessionDamaged struct {
	// Detail says what was lost, in a sentence for people.
	Detail string `json:"detail"`
	// Unusable says that session.created was lost. The one before this event was written
	// in its place, and has no system prompt or tools, so the session takes no more work.
	Unusable bool `json:"unusable,omitzero"`
}

// TypeSessionDamaged names [SessionDamaged].
const TypeSessionDamaged Type = "session.damaged"

func (*SessionDamaged) Type() Type { return TypeSessionDamaged }

var _ = declare(func(e *SessionDamaged, _ Event) []Note {
	return []Note{{Kind: NotePause, Title: "Damaged", Detail: e.Detail}}
})
