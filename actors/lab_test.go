package actors_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

type (
	request = providertest.Request
	reply   = providertest.Reply
)

// lab runs the real supervisor, registry and adapters on a fake clock, against
// a strict model server. Only the disk and the tools are stand-ins.
// Its helpers speak of the session id.
type lab struct {
	id string
	*bench
}

// bench is what the sessions of one test share.
type bench struct {
	t       *testing.T
	server  *providertest.Server
	disk    *disk
	ledger  *ledger
	folders *folders

	// These are set before start.
	model         string
	system        string
	settings      events.Settings
	models        map[string]registry.ModelConfig
	gate          session.Gate
	snapshotEvery uint64
	// allowance is how many sub-goals the session may have. With none, it has no delegate tool.
	allowance int
	// worker, summarizer and judge answer by purpose, one call at a time.
	worker, summarizer, judge func(request) reply
	check                     func() (output string, passed bool)
	fate                      func(events.Event) fate
	// checkIn, if set, takes the place of check, for a test that looks at the session or its files.
	checkIn func(sessionID string, files tree) (output string, passed bool)

	script sync.Mutex
	mu     sync.Mutex
	// Under mu:
	supervisor *actors.Supervisor
	mount      *mount
	boots      int
	requests   []request
	ran        []events.ToolCall
	deltas     []events.Delta
	// jobStops counts, by session, how often background jobs were stopped.
	jobStops map[string]int
}

// inLab runs a test in a bubble, and then holds it to the rules of the wire.
func inLab(t *testing.T, window int, test func(l *lab)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		l := &lab{id: events.SessionIDFor(t.Name()), bench: &bench{
			t: t, disk: newDisk(), ledger: &ledger{}, folders: newFolders(), jobStops: map[string]int{},
			model: "anthropic/worker", system: "You are an agent.",
			settings:   events.Settings{ContextWindowTokens: window},
			worker:     says("done"),
			summarizer: says("The work so far."),
			judge:      says("MET: it is done"),
			check:      func() (string, bool) { return "ok", true },
			fate:       func(events.Event) fate { return lands },
		}}
		l.server = &providertest.Server{Window: window, Answer: l.answer}
		defer func() {
			l.kill()
			time.Sleep(time.Minute) // for the timers of what was killed
		}()
		test(l)
		if invalid := l.server.Stats().Invalid; len(invalid) > 0 {
			t.Errorf("the server refused requests: %q", invalid)
		}
	})
}

func (l *lab) answer(r request) reply {
	l.mu.Lock()
	l.requests = append(l.requests, r)
	l.mu.Unlock()
	l.ledger.noteRequest(r)
	l.script.Lock()
	defer l.script.Unlock()
	switch events.Purpose(r.Purpose) {
	case events.PurposeSummary:
		return l.summarizer(r)
	case events.PurposeEvaluation:
		return l.judge(r)
	}
	return l.worker(r)
}

// boot starts a node on the lab's disk.
func (l *lab) boot() {
	config := registry.Config{Providers: map[string]registry.ProviderConfig{}, Models: l.models}
	for _, wire := range providertest.Wires() {
		config.Providers[provider(wire)] = registry.ProviderConfig{Type: registry.Type(wire), BaseURL: "http://127.0.0.1:1"}
	}
	models, err := registry.New(config, func(string) string { return "key" }, registry.Options{Transport: labTransport{l.server}})
	l.must(err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.boots++
	m := &mount{disk: l.disk, ledger: l.ledger, fate: func(e events.Event) fate {
		l.script.Lock()
		defer l.script.Unlock()
		return l.fate(e)
	}}
	l.ledger.noteBoot()
	l.mount = m
	kin := &family{ready: make(chan struct{})}
	defer close(kin.ready)
	l.supervisor = actors.NewSupervisor(actors.Config{
		Node: events.NodeID(fmt.Sprint("lab~", l.boots)), Store: m, Models: labModels{models, m}, Workspaces: &tools{lab: l, mount: m}, Family: kin,
		Peers: actors.NoPeers{}, Settings: l.settings, Gate: l.gate, SnapshotEvery: l.snapshotEvery,
		Live: func(d events.Delta) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.deltas = append(l.deltas, d)
		},
	})
	kin.supervisor = l.supervisor
}

func provider(wire providertest.Wire) string {
	if wire == providertest.Chat {
		return "compat"
	}
	return string(wire)
}

// kill stops the node with no further write.
func (l *lab) kill() {
	if l.supervisor == nil {
		return
	}
	l.mount.die()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = l.supervisor.Drain(ctx) // the cancelled context is the point
	synctest.Wait()
}

func (l *lab) crash() {
	l.kill()
	l.boot()
}

// restart stops the node cleanly, and starts another.
func (l *lab) restart() {
	defer l.ledger.noteOutage(outage{from: time.Now(), clean: true})
	l.must(l.supervisor.Drain(l.t.Context()))
	l.boot()
}

// evict stops the session's actor with no further write. The node goes on, and takes the session up again.
func (l *lab) evict() {
	defer l.ledger.noteOutage(outage{from: time.Now(), evicted: l.id})
	l.must(l.supervisor.Evict(l.t.Context(), l.id))
}

func (l *lab) setup() events.SessionCreated {
	lineage := events.Lineage{Allowance: l.allowance}
	return events.SessionCreated{Model: l.model, System: events.NewText(l.system), Tools: labTools(lineage), Lineage: lineage}
}

func labTools(lineage events.Lineage) []events.ToolSpec {
	schema := jsontext.Value(`{"type":"object"}`)
	return append([]events.ToolSpec{
		{Name: "bash", Description: events.NewText("Run."), Schema: schema},
		{Name: "read_file", Description: events.NewText("Read."), Schema: schema, ReadOnly: true},
	}, actors.ToolSpecs(lineage)...)
}

// start boots a node and creates the session.
func (l *lab) start() {
	l.boot()
	l.send(session.Create{Setup: l.setup()})
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) try(key string, command session.Command) (session.Result, error) {
	return l.supervisor.Send(l.t.Context(), l.id, key, command)
}

func (l *lab) send(command session.Command) session.Result {
	l.t.Helper()
	result, err := l.try("", command)
	l.must(err)
	return result
}

// refused requires that a command is refused, naming its cause, and changes nothing.
func (l *lab) refused(command session.Command, kind refusal.Kind, cause string) {
	l.t.Helper()
	synctest.Wait()
	before := len(l.disk.journal(l.id))
	_, err := l.try("", command)
	var refused *refusal.Error
	if !errors.As(err, &refused) || refused.Kind != kind || !strings.Contains(refused.Message, cause) {
		l.t.Errorf("%T gave %v, want a refusal of kind %s that names %q", command, err, kind, cause)
	}
	equal(l, "events after a refusal", len(l.disk.journal(l.id)), before)
}

func prompt(text string) session.Prompt {
	return session.Prompt{InputQueued: events.InputQueued{Parts: []events.Part{events.TextPart(text)}}}
}

func goalOf(condition string) session.PursueGoal {
	return session.PursueGoal{Goal: events.Goal{Condition: condition}}
}

func (l *lab) view() events.Session { return *l.send(session.Status{}).Session }

// until lets time pass, and replaces any node that dies, until the session is as wanted.
func (l *lab) until(what string, done func(events.Session) bool) events.Session {
	l.t.Helper()
	deadline := time.Now().Add(24 * time.Hour)
	for pause := 10 * time.Millisecond; ; pause = min(time.Minute, pause*5/4) {
		synctest.Wait()
		if l.mount.dead.Load() {
			l.crash()
			continue
		}
		// Before its creation is acknowledged, there may be no session.
		status, _ := l.try("", session.Status{})
		if view := *cmp.Or(status.Session, &events.Session{}); done(view) {
			return view
		}
		if time.Now().After(deadline) {
			l.t.Fatalf("waited a day for %s\n%s", what, l.trace())
		}
		time.Sleep(pause)
	}
}

func (l *lab) idle() events.Session {
	l.t.Helper()
	return l.until("rest", func(s events.Session) bool { return s.State == events.StateIdle })
}

// turn runs a prompt, which has to complete.
func (l *lab) turn(text string) events.Session {
	l.t.Helper()
	l.send(prompt(text))
	return l.completed()
}

func (l *lab) completed() events.Session {
	l.t.Helper()
	view := l.idle()
	if view.LastTurn.Outcome != events.OutcomeCompleted {
		l.t.Fatalf("the turn ended %+v\n%s", *view.LastTurn, l.trace())
	}
	return view
}

func (l *lab) achieved() events.Session {
	l.t.Helper()
	view := l.idle()
	if !view.Goal.Achieved {
		l.t.Fatalf("the goal is not achieved: %+v\n%s", *view.Goal, l.trace())
	}
	return view
}

func (l *lab) paused(reason events.PauseReason) events.Session {
	l.t.Helper()
	view := l.idle()
	if view.Goal.PauseReason != reason {
		l.t.Fatalf("the goal is not paused for %s: %+v\n%s", reason, *view.Goal, l.trace())
	}
	return view
}

// achieve starts a node and runs a goal to its end.
func (l *lab) achieve(condition string) events.Session {
	l.t.Helper()
	l.start()
	l.send(goalOf(condition))
	return l.achieved()
}
