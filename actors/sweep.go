package actors

import (
	"maps"
	"time"

	"harness-node/events/journal"
)

const (
	// sweepEvery is how often the index is searched for sessions that need this node.
	sweepEvery = 100 * time.Millisecond
	// faultPause keeps the sweep from a session that has just failed here.
	faultPause = 2 * time.Second
)

// sweep wakes the sessions whose time has come or whose owner is gone.
func (s *Supervisor) sweep() {
	at := now()
	s.mu.Lock()
	maps.DeleteFunc(s.faulted, func(_ string, until time.Time) bool { return !at.Before(until) })
	s.mu.Unlock()
	for mark := range s.Store.Marks(at) {
		if s.Capacity > 0 && s.Working() >= s.Capacity {
			return
		}
		if s.unattended(mark.SessionID) && s.inCharge(mark) {
			if h, err := s.activate(mark.SessionID); err == nil {
				s.system.Root.Send(h.pid, wake{mark.Revision})
			}
		}
	}
}

func (s *Supervisor) unattended(sessionID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, faulted := s.faulted[sessionID]
	return s.held[sessionID] == nil && !faulted
}

func (s *Supervisor) inCharge(mark journal.Mark) bool {
	if mark.Owner == s.Node {
		return true
	}
	return !s.Suspended() && (mark.Owner == "" || !s.Peers.Alive(mark.Owner)) && s.Peers.Chosen(mark)
}
