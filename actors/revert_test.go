package actors_test

import (
	"strings"
	"testing"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
)

func TestARevertOutlastsACrashAndComesBeforeNewWork(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		setup := l.setup()
		setup.Workdir = "/srv/app"
		l.boot()
		l.send(session.Create{Setup: setup})
		go func() { _, _ = l.try("", session.Revert{}) }()
		time.Sleep(time.Second / 2)
		l.crash()
		time.Sleep(time.Minute)
		equal(l, "reverts that went on unasked", len(bodies[*events.FilesReverted](l)), 1)

		go func() { _, _ = l.try("", session.Revert{}) }()
		time.Sleep(time.Second / 2)
		l.turn("go on")
		equal(l, "reverts", len(bodies[*events.FilesReverted](l)), 2)
		l.turn("and again")
		told := 0
		for _, added := range bodies[*events.MessageAdded](l) {
			if strings.Contains(added.Message.Text(), "has reverted") {
				told++
				equal(l, "the note's place", added.Message.ID, bodies[*events.MessageAdded](l)[1].Message.ID)
			}
		}
		equal(l, "notes to the model", told, 1)
	})
}
