package session

import (
	"fmt"
	"time"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

// Gate says whether a call needs approval: by which rule, if any, and how long the
// request stands, with zero for ever.
type Gate func(call events.ToolCall) (rule string, expiry time.Duration)

func (w World) gate(call OpenCall) (rule string, expiry time.Duration) {
	if w.Gate == nil || call.Approved {
		return "", 0
	}
	return w.Gate(call.ToolCall)
}

func (s *State) approvalRequest(w World, call OpenCall, rule string, expiry time.Duration) *events.ApprovalRequested {
	approval := events.Approval{
		ID: events.ApprovalID(s.ID, call.ID), SessionID: s.ID, CallID: call.ID,
		Tool: call.Name, Arguments: call.Arguments, Rule: rule, RequestedAt: w.Now,
	}
	if expiry > 0 {
		approval.ExpiresAt = w.Now.Add(expiry)
	}
	return &events.ApprovalRequested{Approval: approval}
}

func (s *State) nextForApproval(w World) Action {
	approval := s.Turn.Approval
	if approval.ExpiresAt.IsZero() || w.Now.Before(approval.ExpiresAt) {
		return s.rest(w, approval.ExpiresAt)
	}
	return Record{&events.ApprovalDecided{ApprovalID: approval.ID, Decision: events.DecisionExpired}}
}

// approvalDecided lets a call run, or gives it its result. The note on a call that runs
// comes in a message of its own, since a tool's output could pose as it in the result.
func (s *State) approvalDecided(call *OpenCall, decided *events.ApprovalDecided) {
	s.Turn.Approval = nil
	switch {
	case decided.Decision == events.DecisionApproved:
		call.Approved = true
		if decided.Note != "" {
			s.Turn.Notes = append(s.Turn.Notes, fmt.Sprintf("%s The operator approved your call to %s, saying: %s", excerpt.Marker, call.Name, decided.Note))
		}
	case decided.Decision == events.DecisionExpired:
		call.SkipReason = "This call was not run: it needs approval, and the request expired with no answer."
	case decided.Note != "":
		call.SkipReason = "This call was not run: the operator denied it, saying: " + decided.Note
	default:
		call.SkipReason = "This call was not run: the operator denied it."
	}
}
