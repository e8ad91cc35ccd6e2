package bus

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/natsd"
	"harness-node/internal/util/must"
)

// audit is the durable subscriber of the manual. It reads until it has caught up with
// the sessions, and fails the test at a gap. seen has the last seq of each.
func (l *lab) audit(seen map[string]uint64, sessions []string) {
	conn := connect(l, l.Config, natsd.Observer)
	defer conn.Close()
	js := must.Get(jetstream.New(conn))
	must.Eventually(l, "the subscriber catches up", func() bool {
		for n := range journal.DefaultPartitions {
			config := jetstream.ConsumerConfig{Durable: "audit", AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: 1}
			batch := must.Get(must.Get(js.CreateOrUpdateConsumer(l.Ctx, journal.StreamName(prefix, n), config)).FetchNoWait(1))
			for msg := range batch.Messages() {
				e := decode[events.Event](msg.Data())
				if e.Seq > seen[e.SessionID]+1 {
					l.Fatalf("event %d came after %d", e.Seq, seen[e.SessionID])
				}
				seen[e.SessionID] = e.Seq
				l.OK(errors.Join(msg.DoubleAck(l.Ctx), batch.Error()))
			}
		}
		for _, id := range sessions {
			if seen[id] < must.Get(l.Session(l.Ctx, id)).Seq {
				return false
			}
		}
		return true
	})
}

func TestADurableObserverMissesNothingWhileItOrTheNodeIsAway(t *testing.T) {
	l := newLab(t, embedded)
	seen, sessions := map[string]uint64{}, []string{l.create(), l.create(), l.create()}
	talk := func() {
		for _, id := range sessions {
			l.turn(id, "hello")
		}
	}
	talk()
	l.audit(seen, sessions)
	talk()
	l.stop()
	l.start()
	l.conn = connect(t, l.Config, natsd.Submitter)
	talk()
	l.audit(seen, sessions)
}
