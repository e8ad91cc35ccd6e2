package actors_test

import (
	"time"

	"harness-node/actors/session"
)

// fillDisk does what a node does on a full disk: it suspends its work for a while, and
// sometimes stops one session as the cause. Every other invariant has to hold through that.
func (s *simulation) fillDisk(d dice, to *lab) {
	filler := s.watch(d, to, func(id string) bool { return to.of(id).running(toolTask) })
	look(to)
	supervisor := s.supervisor
	supervisor.Suspend(true)
	defer supervisor.Suspend(false)
	if d.oneIn(2) {
		filler.evict()
		s.insist(filler, session.StopForDisk{Detail: "it was filling the disk"})
	}
	dawdle(d, 5*time.Second)
}
