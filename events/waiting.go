package events

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// WaitStarted parks a call until the first of the things that it names, or a
// prompt. The call's result ends the wait.
type WaitStarted struct {
	// CallID is the tool call that waits.
	CallID string `json:"call_id"`
	// Until is when the wait ends at the latest.
	Until time.Time `json:"until,omitzero"`
	// Signal is the name of one that ends the wait.
	Signal string `json:"signal,omitzero"`
	// Job is a background job, whose exit ends the wait.
	Job string `json:"job,omitzero"`
	// Children marks a wait for sub-goals, which only their reports end.
	Children bool `json:"children,omitzero"`
	Parked
}

// Parked is what a call did before it began to wait.
type Parked struct {
	// Output will open the call's result.
	Output string `json:"output,omitzero"`
	// Checkpoint is the managed workspace after the call, if it changed.
	Checkpoint string `json:"checkpoint,omitzero"`
}

// TypeWaitStarted names [WaitStarted].
const TypeWaitStarted Type = "wait.started"

func (*WaitStarted) Type() Type { return TypeWaitStarted }

var _ = declare(func(e *WaitStarted, _ Event) []Note {
	what := "for a prompt"
	switch {
	case e.Children:
		what = "for sub-goals"
	case e.Job != "":
		what = "for job " + e.Job
	case e.Signal != "":
		what = "for signal " + e.Signal
	}
	return []Note{{Kind: NoteWait, Title: "Waiting", Detail: what, Until: e.Until}}
})

// SignalReceived keeps a signal until a wait uses it, so it may come early.
type SignalReceived struct {
	// Name is what a wait asks for.
	Name string `json:"name"`
	// Text is shown to the model.
	Text string `json:"text,omitzero"`
}

// TypeSignalReceived names [SignalReceived].
const TypeSignalReceived Type = "signal.received"

func (*SignalReceived) Type() Type { return TypeSignalReceived }

var _ = declare(func(e *SignalReceived, _ Event) []Note {
	return []Note{{Kind: NoteInput, Title: "Signal", Detail: joinSet(" ", e.Name, e.Text)}}
})

// Approval is a tool call that waits for the operator's decision.
type Approval struct {
	// ID is what a decision names.
	ID string `json:"id"`
	// SessionID is the session that waits.
	SessionID string `json:"session_id"`
	// CallID is the tool call that waits.
	CallID string `json:"call_id"`
	// Tool is the name of the tool.
	Tool string `json:"tool"`
	// Arguments are those of the call.
	Arguments jsontext.Value `json:"arguments"`
	// Rule is the part of the policy that asked for a decision.
	Rule string `json:"rule"`
	// RequestedAt is when the wait began.
	RequestedAt time.Time `json:"requested_at"`
	// ExpiresAt is when the request lapses, if it does.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// ApprovalRequested parks a call until it is decided.
type ApprovalRequested struct {
	Approval Approval `json:"approval"`
}

// TypeApprovalRequested names [ApprovalRequested].
const TypeApprovalRequested Type = "approval.requested"

func (*ApprovalRequested) Type() Type { return TypeApprovalRequested }

var _ = declare(func(e *ApprovalRequested, _ Event) []Note {
	a := e.Approval
	return []Note{{Kind: NoteQuestion, Title: "Approval needed", Detail: fmt.Sprintf("%s (rule: %s)", a.Tool, a.Rule), Call: &ToolCall{a.CallID, a.Tool, a.Arguments}}}
})

// Decision is the answer to a request for approval.
type Decision string

// The decisions.
const (
	DecisionApproved Decision = "approved"
	DecisionDenied   Decision = "denied"
	DecisionExpired  Decision = "expired"
)

// ApprovalDecided answers a request for approval. Each request is answered once.
type ApprovalDecided struct {
	// ApprovalID names the request.
	ApprovalID string   `json:"approval_id"`
	Decision   Decision `json:"decision"`
	// Note is shown to the model.
	Note string `json:"note,omitzero"`
}

// TypeApprovalDecided names [ApprovalDecided].
const TypeApprovalDecided Type = "approval.decided"

func (*ApprovalDecided) Type() Type { return TypeApprovalDecided }

var _ = declare(func(e *ApprovalDecided, _ Event) []Note {
	return []Note{{Kind: NoteInput, Title: "Call " + string(e.Decision), Detail: e.Note}}
})
