package actors_test

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/providers"
)

// ledger is what really happened outside the sessions, whatever their journals say.
type ledger struct {
	mu      sync.Mutex
	tasks   []*task
	outages []outage
}

// taskKind is the purpose of a model call, or a kind of work in a workspace.
type taskKind string

const (
	workTask       = taskKind(events.PurposeWork)
	summaryTask    = taskKind(events.PurposeSummary)
	evaluationTask = taskKind(events.PurposeEvaluation)
	toolTask       = taskKind("tool")
	checkTask      = taskKind("check")
	// trialTask is a check on a copy.
	trialTask = taskKind("trial")
)

// task is one model call, tool call or run of a check.
type task struct {
	session string
	kind    taskKind
	// after is the session's last event when the task began.
	after uint64
	// ended is zero while the task runs. A task ends with its node at the latest.
	began, ended time.Time
	cancelled    bool

	// A model call has a request, unless the server refused it unread, and an answer, unless it failed.
	request *request
	answer  string
	usage   events.Usage
	// A tool has a call.
	call events.ToolCall
	// A check has a command, and the files that it ran on.
	command string
	files   tree
	passed  bool
}

func (t task) callsModel() bool {
	return t.kind != toolTask && t.kind != checkTask && t.kind != trialTask
}

// outage is a time in which sessions could not act.
type outage struct {
	// to is zero until another node has started.
	from, to time.Time
	// clean means that whatever was under way was recorded first.
	clean bool
	// evicted is the session that was evicted, if that was the outage.
	evicted string
}

// begin enters a task, and returns the function that ends it. What a dead node does never happens.
func (m *mount) begin(ctx context.Context, t *task) (end func(outcome func())) {
	t.after, t.began = uint64(len(m.journal(t.session))), time.Now()
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	if !m.dead.Load() {
		m.ledger.tasks = append(m.ledger.tasks, t)
	}
	return func(outcome func()) {
		m.ledger.mu.Lock()
		defer m.ledger.mu.Unlock()
		if t.ended.IsZero() {
			t.ended, t.cancelled = time.Now(), ctx.Err() != nil
			outcome()
		}
	}
}

// die ends the node: none of its writes lands any more, and its tasks are over.
func (m *mount) die() {
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	if m.dead.Swap(true) {
		return
	}
	m.ledger.outages = append(m.ledger.outages, outage{from: time.Now()})
	for _, t := range m.ledger.tasks {
		if t.ended.IsZero() {
			t.ended, t.cancelled = time.Now(), true
		}
	}
}

// noteOutage enters an outage that is over now.
func (g *ledger) noteOutage(o outage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	o.to = time.Now()
	g.outages = append(g.outages, o)
}

// noteBoot ends the outage of a dead node.
func (g *ledger) noteBoot() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range g.outages {
		if g.outages[i].to.IsZero() {
			g.outages[i].to = time.Now()
		}
	}
}

// tasks lists the session's tasks in the order in which they began.
func (l *lab) tasks() (tasks []task) {
	l.ledger.mu.Lock()
	defer l.ledger.mu.Unlock()
	for _, t := range l.ledger.tasks {
		if t.session == l.id {
			tasks = append(tasks, *t)
		}
	}
	return tasks
}

// running reports whether the session has a task of this kind under way.
func (l *lab) running(kind taskKind) bool {
	return slices.ContainsFunc(l.tasks(), func(t task) bool { return t.kind == kind && t.ended.IsZero() })
}

// noteRequest attaches what the server has read to the model call that sent it.
func (g *ledger) noteRequest(r request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, t := range slices.Backward(g.tasks) {
		if t.session == sessionOf(r) && t.callsModel() && t.ended.IsZero() {
			t.request = &r
			return
		}
	}
}

// labModels is the real registry, with every call entered in the ledger.
type labModels struct {
	actors.Models
	mount *mount
}

type callerKey struct{}

func (m labModels) Stream(ctx context.Context, r *providers.Request, onDelta func(providers.Delta)) (providers.Reply, error) {
	t := &task{session: r.SessionID, kind: taskKind(r.Purpose)}
	end := m.mount.begin(ctx, t)
	reply, err := m.Models.Stream(context.WithValue(ctx, callerKey{}, r.SessionID), r, onDelta)
	end(func() {
		if t.usage = reply.Usage; err == nil {
			t.answer = events.TextOf(reply.Parts)
		}
	})
	return reply, err
}

// sessionHeader tells the lab's model server whose request it has.
const sessionHeader = "Lab-Session"

func sessionOf(r request) string { return r.Header.Get(sessionHeader) }

// labTransport adds the sessionHeader.
type labTransport struct{ server http.RoundTripper }

func (t labTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if id, ok := r.Context().Value(callerKey{}).(string); ok {
		r = r.Clone(r.Context())
		r.Header.Set(sessionHeader, id)
	}
	return t.server.RoundTrip(r)
}
