package main

import (
	"bytes"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/natsd"
	"harness-node/providers/providertest"
)

// senders is how many clients submit at once.
const senders = 32

// goal takes so many steps, and then an evaluator finds it met. It has no workdir, in which goals would take turns.
func goal(steps int) client.Submission {
	return client.Submission{Goal: events.Goal{Condition: task(steps)}}
}

func (n *node) submitAll(goals int, s client.Submission) {
	inParallel(goals, senders, func(int) { must(n.Submit(ctx, s)) })
}

func submit() {
	m := reading.serve()
	defer m.Close()
	goals, body := sized(2000), must(json.Marshal(goal(1)))
	header(count(goals)+" goals of one step", "Acknowledged/s", "Achieved/s", "CPU per goal")
	through := func(label string, send func(*node)) {
		n := startNode(m, settings{NATS: natsd.Config{Listen: freeAddress()}})
		defer discard(n)
		acknowledged := cost{units: goals}
		achieved := measure(goals, func() {
			acknowledged.wall = timed(func() { send(n) })
			n.awaitStatus(events.StatusAchieved, goals)
		}, n.process)
		row(label, count(acknowledged.rate()), count(achieved.rate()), millis(achieved.cpuEach()))
	}
	through("`POST /goal`", func(n *node) { n.submitAll(goals, goal(1)) })
	through("`submit --file`", func(n *node) {
		execute(n.command("submit", "--file", writeFile(n.home, "goals.jsonl", bytes.Repeat(fmt.Appendf(nil, "%s\n", body), goals))))
	})
	for _, subject := range []string{"harness.goals.submit", "harness.goals.queue"} {
		through("`"+subject+"`", func(n *node) {
			conn := n.connect()
			defer conn.Close()
			inParallel(goals, senders, func(int) { request(conn, subject, body) })
		})
	}
}

// connect needs a node that listens for NATS clients.
func (n *node) connect() *nats.Conn {
	config := n.settings.NATS
	config.Secret = secret
	c := must(config.Credentials(n.dataDir(), natsd.Submitter))
	return must(nats.Connect(c.URL, nats.UserInfo(c.User, c.Password)))
}

func request(conn *nats.Conn, subject string, body []byte) {
	reply := must(conn.Request(subject, body, time.Minute))
	require(!bytes.HasPrefix(reply.Data, []byte(`{"error"`)), "%s: %s", subject, reply.Data)
}

// settle is how long NATS keeps what it has read or written in its caches, and a little more.
const settle = 12 * time.Second

func waiting() {
	m := script{call: func(int) providertest.Call {
		return providertest.Call{Name: "wait", Arguments: `{"seconds":36000}`}
	}}.serve()
	defer m.Close()
	n := startNode(m, settings{Sync: interval})
	defer discard(n)
	empty, goals := n.heap(), sized(10_000)
	n.submitAll(goals, goal(2))
	n.awaitStatus(events.StatusWaiting, goals)
	pause(settle)
	idle := measure(1, func() { pause(3 * time.Second) }, n.process)
	require(m.calls() == goals, "%d waiting goals made %d model calls", goals, m.calls())
	header("Waiting goals", "Added heap", "CPU, of one core")
	row(count(goals), mebibytes(n.heap()-empty), fmt.Sprintf("%.1f%%", 100*idle.cpu.Seconds()/idle.wall.Seconds()))
}
