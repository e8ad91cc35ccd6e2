package sessions_test

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

// steerAndList requires that every reply shows in the next lists and totals, through reader.
func steerAndList(l, reader *nodetest.Lab, rounds int) {
	shows := func(id string, want events.Status) {
		l.Helper()
		listed := nodetest.All(reader.Sessions(l.Ctx, client.Filter{Statuses: []events.Status{want}}))
		counted, batches := must.Get(reader.Stats(l.Ctx)).ByStatus, nodetest.All(reader.Batches(l.Ctx))
		if len(listed) != 1 || listed[0].ID != id || counted[want] != 1 || len(batches) != 1 || batches[0].ByStatus[want] != 1 {
			l.Fatalf("a session that is %s was listed %d times, and counted as %v and in %+v", want, len(listed), counted, batches)
		}
	}
	for range rounds {
		batch := must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{Goals: []client.Submission{{Goal: events.Goal{Condition: `TOOL wait {"signal":"go"}`}}}}))
		id := batch.Goals[0].SessionID
		l.AwaitStatus(id, events.StatusWaiting)
		l.OK(l.Abort(l.Ctx, id))
		shows(id, events.StatusPaused)
		must.Get(l.SetGoal(l.Ctx, id, events.Goal{Condition: "HANG"}))
		shows(id, events.StatusRunning)
		l.OK(l.DeleteBatch(l.Ctx, batch.ID))
		if left := must.Get(reader.Stats(l.Ctx)).Sessions + len(nodetest.All(reader.Batches(l.Ctx))); left > 0 {
			l.Fatal("what was deleted is still counted")
		}
	}
}

func TestAClientReadsItsOwnWrites(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey)
	l.Config.JournalSync = config.SyncAlways // so that a session takes a while to leave memory
	steerAndList(l.Start(), l, 30)
}

func TestAClientReadsItsOwnWritesThroughAnotherNode(t *testing.T) {
	t.Parallel()
	const secret = "a-secret-for-these-tests"
	nats := must.Get(server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, Authorization: secret}))
	nats.Start()
	t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	must.Eventually(t, "NATS starts", func() bool { return nats.ReadyForConnections(1e6) })
	nodes := []*nodetest.Lab{nodetest.New(t, nodetest.Obey), nodetest.New(t, nodetest.Obey)}
	for _, l := range nodes {
		l.Config.NATS.URL, l.Config.NATS.Secret = nats.ClientURL(), secret
		l.Start()
	}
	steerAndList(nodes[0], nodes[1], 8)
}
