package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"harness-node/providers/providertest"
)

// history grows one session, whose small window has it compacted every few dozen steps.
func history() {
	var searching atomic.Bool
	m := script{call: func(left int) providertest.Call {
		if searching.Load() {
			return providertest.Call{Name: "recall", Arguments: `{"query":"gauge 77 on day 3"}`}
		}
		return reading.call(left)
	}}.serve()
	defer m.Close()
	n := startNode(m, settings{Sync: interval, Window: 32_000})
	defer discard(n)
	id := n.newSession()

	header("Events", "Compactions", "Files read", "Journal", "Resume and take a step", "`recall`", "CLI `show`")
	read := 0
	for _, size := range []int{sized(10_000), sized(100_000)} {
		const callsInTurn = 250
		session := must(n.Session(ctx, id))
		for ; int(session.Seq) < size; session = must(n.Session(ctx, id)) {
			n.work(id, callsInTurn+1)
			read += callsInTurn * noteBytes
		}
		resume := median(func() time.Duration {
			n.end(os.Kill)
			n.start()
			return timed(func() { n.work(id, 1) })
		})
		searching.Store(true)
		recall := medianTime(func() { n.work(id, 2) })
		searching.Store(false)
		n.audit(id)
		show := medianTime(func() { execute(n.command("show", id)) })
		journal := fmt.Sprintf("%s (%.2f×)", mebibytes(n.diskBytes()), n.diskBytes()/float64(read))
		row(count(session.Seq), count(session.CompactionCount), mebibytes(float64(read)), journal, millis(resume), millis(recall), millis(show))
	}
}
