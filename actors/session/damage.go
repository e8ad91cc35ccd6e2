package session

import (
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/util/excerpt"
)

const recordDamaged = excerpt.Marker + " The record of this session was damaged. More may have been done than it shows, " +
	"and files may differ. Look at how things stand before you repeat anything."

// damaged stops a session whose journal or files are not whole. The model is told by way
// of the inbox, which a stop empties into the history whether or not a turn is open.
func (s *State) damaged(seq uint64, damage *events.SessionDamaged) {
	s.Damage, s.Tree.PausedWithParent = damage, false
	s.skipUnsureCalls()
	if !damage.Unusable {
		s.Inbox = append(s.Inbox, Input{seq, events.InputQueued{Parts: []events.Part{events.TextPart(recordDamaged)}, Delivery: events.DeliverSteer}})
	}
	s.beginStop(Stop{Outcome: events.OutcomeError, Reason: events.PauseDamaged, Detail: damage.Detail})
}

// StartsWork reports whether a command gives a session something to do.
func StartsWork(command Command) bool {
	switch command.(type) {
	case Prompt, PursueGoal, ResumeGoal, ResumeFork:
		return true
	}
	return false
}

func (s *State) refuseIfUnusable(command Command) error {
	if s.Damage == nil || !s.Damage.Unusable || !StartsWork(command) {
		return nil
	}
	return refusal.New(refusal.Conflict, "the session is damaged beyond use: delete it, and submit its work again")
}

// StopForDisk stops a session that is filling the disk, and pauses its goal.
type StopForDisk struct {
	Detail string `json:"detail"`
}

func (c StopForDisk) decide(s *State, _ World) (events.Body, error) {
	return when(s.Busy(), &events.StopDecided{Reason: events.PauseDiskFull, Detail: c.Detail})
}

// stopDecided begins the runtime's own stop. Only a full disk stops a call that is under way.
func (s *State) stopDecided(decided *events.StopDecided) {
	if decided.Reason == events.PauseDiskFull {
		s.skipUnsureCalls()
	}
	s.beginStop(Stop{Outcome: events.OutcomeError, Reason: decided.Reason, Detail: decided.Detail})
}

// GivenReport is what the session has told its parent, for a parent that has lost that.
func (s *State) GivenReport() (report Report, given bool) {
	if !s.Tree.Reported {
		return report, false
	}
	return Report{ChildReported: s.notifyParent().Report}, true
}
