package actors_test

import (
	"strings"
	"testing"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
)

func TestAKeyBelongsToOneCommand(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = func(request) reply { return reply{Hang: true} }
		l.start()
		first, err := l.try("key", prompt("work"))
		l.must(err)
		for range 2 {
			for _, other := range []session.Command{session.Abort{}, prompt("other work"), goalOf("work")} {
				_, err := l.try("key", other)
				l.require(refusal.Is(err, refusal.Conflict) && strings.Contains(err.Error(), "idempotency key"), "%T gave %v", other, err)
			}
			again, err := l.try("key", prompt("work"))
			l.require(err == nil && again.Repeated && again.Seq == first.Seq, "the same command gave %+v, %v", again, err)
			l.restart()
		}
	})
}

func TestTheNoteOnAnApprovalReachesTheModel(t *testing.T) {
	for _, decision := range []events.Decision{events.DecisionApproved, events.DecisionDenied} {
		inLab(t, 32_000, func(l *lab) {
			l.gate = func(call events.ToolCall) (string, time.Duration) { return "everything", 0 }
			l.worker = inTurn(says("done"), calls(callTo("bash", effect{Say: "deployed", Seconds: 5})))
			l.start()
			l.send(prompt("deploy"))
			asked := l.until("an approval", func(s events.Session) bool { return s.Approval != nil })
			l.send(session.Decide{ApprovalDecided: events.ApprovalDecided{ApprovalID: asked.Approval.ID, Decision: decision, Note: "staging only"}})
			time.Sleep(time.Second)
			l.restart()
			l.completed()
			equal(l, "mentions of the note when "+string(decision), strings.Count(string(l.lastWork().Body), "staging only"), 1)
		})
	}
}
