package session

import (
	"cmp"
	"slices"
	"strings"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/util/excerpt"
)

// message starts the message that the next event will hold.
func (s *State) message(w World, role events.Role, origin events.Origin, parts []events.Part) *events.MessageAdded {
	return &events.MessageAdded{Message: events.Message{
		ID: events.MessageID(s.Seq + 1), Role: role, Parts: parts, CreatedAt: w.Now, Origin: origin,
	}}
}

func (s *State) userMessage(w World, origin events.Origin, text string) *events.MessageAdded {
	return s.message(w, events.RoleUser, origin, []events.Part{events.TextPart(text)})
}

// addWhenRoom adds a user message, after a compaction if it would not fit. A spent
// limit forbids the summary's model call, and stops the turn before the message is sent.
func (s *State) addWhenRoom(w World, message *events.MessageAdded) Action {
	if s.exhausted(w) == "" {
		if fold := s.makeRoom(w, compaction.SizeOf(message.Message.Parts)); fold != nil {
			return fold
		}
	}
	return Record{message}
}

// nextSteer is the first prompt that is due at the next step.
func (s *State) nextSteer() (Input, bool) {
	for _, input := range s.Inbox {
		if input.Delivery != events.DeliverNextTurn {
			return input, true
		}
	}
	return Input{}, false
}

// delivery moves a prompt from the inbox to the history.
func (s *State) delivery(w World, input Input) *events.MessageAdded {
	parts := s.History.CapPrompt(s.budget(w, cmp.Or(input.Model, s.worker())), input.Parts, events.MessageID(input.Seq))
	added := s.message(w, events.RoleUser, events.OriginOperator, parts)
	added.Input = input.Seq
	return added
}

// instruct tells the worker what the goal wants of it, with the reports of any held sub-goals.
func (s *State) instruct(w World) Action {
	if s.Goal.Unstarted() {
		return StartGoal{Revision: s.Goal.Revision, Terms: s.Goal.Terms}
	}
	if held := s.Tree.held(); len(held) > 0 && !slices.ContainsFunc(held, Child.unreported) {
		return CollectChildren{Children: held, Allowance: s.messageAllowance(w)}
	}
	added := s.userMessage(w, events.OriginGoal, s.instruction(w))
	added.Message.Parts[0].Handle = s.Goal.OutputHandle() // so that recall searches all of it
	return s.addWhenRoom(w, added)
}

func (s *State) instruction(w World) string {
	room := s.messageAllowance(w).Chars
	if s.Briefing != "" && s.Goal.Phase == goal.Starting && s.Goal.Since == submittedAt {
		return s.Goal.Instruction(room) + "\n\n" + excerpt.Ends(s.Briefing, room/2, "")
	}
	return s.Goal.Instruction(room)
}

func (s *State) pendingNotes(w World) *events.MessageAdded {
	return s.userMessage(w, events.OriginRuntime, excerpt.Ends(strings.Join(s.Turn.Notes, "\n\n"), s.messageAllowance(w).Chars, ""))
}

// messageAllowance is the room for one message of the runtime's own.
func (s *State) messageAllowance(w World) compaction.Allowance {
	return s.History.Allowance(s.budget(w, s.worker()), 0, 1)
}
