package actors_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"harness-node/actors"
	"harness-node/actors/budget"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/tokens"
	"harness-node/internal/refusal"
	"harness-node/internal/util/clock"
	"harness-node/providers/registry"
)

const (
	// newsLag is how long another node's write takes to show, and deathLag how long its death does.
	newsLag  = 30 * time.Millisecond
	deathLag = 2 * time.Second
)

// fleet is several nodes on one lab's disk, with the real backlog and ledger.
// Each learns late of what the others do.
type fleet struct {
	*lab
	size, capacity int

	lock   sync.Mutex
	nodes  []*member
	limits map[string]budget.Limit
	// rows has every write to the ledger's table, by row.
	rows map[string][]write
}

type write struct {
	row *budget.Row
	at  time.Time
}

// member is one run of a node. It is that node's store, table, peers, family and preparer.
type member struct {
	*mount
	fleet      *fleet
	id         events.NodeID
	supervisor *actors.Supervisor
	spending   *budget.Ledger
	ready      chan struct{}
	// Under the fleet's lock:
	diedAt time.Time
	// seen is how many writes of each row the node knows of.
	seen map[string]int
	own  map[journal.Revision]bool
	// news are the marks of other nodes that are still on their way.
	news map[string]news
}

type news struct {
	journal.Mark
	due time.Time
}

func (f *fleet) join(name string) *member {
	config := registry.Config{Providers: map[string]registry.ProviderConfig{"anthropic": {Type: registry.TypeAnthropic, BaseURL: "http://127.0.0.1:1"}}, Models: f.models}
	models, err := registry.New(config, func(string) string { return "key" }, registry.Options{Transport: labTransport{f.server}})
	f.must(err)
	f.lock.Lock()
	m := &member{
		mount: &mount{disk: f.disk, ledger: &ledger{}, fate: func(events.Event) fate { return lands }},
		fleet: f, id: events.NodeID(fmt.Sprint(name, "~", len(f.nodes))), ready: make(chan struct{}),
		seen: map[string]int{}, own: map[journal.Revision]bool{}, news: map[string]news{},
	}
	f.nodes = append(f.nodes, m)
	f.lock.Unlock()
	m.spending = budget.New(m.id, m.Alive, memberTable{m})
	supervisor := actors.NewSupervisor(actors.Config{
		Node: m.id, Store: m, Models: labModels{models, m.mount}, Workspaces: &tools{lab: f.lab, mount: m.mount}, Family: m, Preparer: m,
		Peers: m, Settings: f.settings, Capacity: f.capacity, Ledger: m.spending, Limits: f.limitsOf,
	})
	f.lock.Lock()
	defer f.lock.Unlock()
	m.supervisor = supervisor
	close(m.ready)
	return m
}

func (m *member) kill() {
	m.die()
	m.fleet.lock.Lock()
	m.diedAt = time.Now()
	m.fleet.lock.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = m.supervisor.Drain(ctx) // the cancelled context is the point
	m.spending.Close(ctx)
}

func (f *fleet) living() []*member {
	f.lock.Lock()
	defer f.lock.Unlock()
	return slices.DeleteFunc(slices.Clone(f.nodes), func(m *member) bool { return !m.diedAt.IsZero() || m.supervisor == nil })
}

// perDay is the budget of every token.
const perDay = 0.05

func (f *fleet) limitsOf(payer events.Payer) []budget.Limit {
	if payer.Submitter != "" {
		return []budget.Limit{{Name: tokens.Account(payer.Submitter, time.Now()), MaxUSD: perDay}}
	}
	f.lock.Lock()
	defer f.lock.Unlock()
	return []budget.Limit{f.limits[payer.Batch]}
}

func (f *fleet) setLimit(limit budget.Limit) {
	f.lock.Lock()
	defer f.lock.Unlock()
	f.limits[limit.Name] = limit
}

func (m *member) Alone() bool { return m.fleet.size == 1 }

func (m *member) Alive(id events.NodeID) bool {
	m.fleet.lock.Lock()
	defer m.fleet.lock.Unlock()
	return !m.Alone() && slices.ContainsFunc(m.fleet.nodes, func(n *member) bool { return n.id == id && (n.diedAt.IsZero() || time.Since(n.diedAt) < deathLag) })
}

func (m *member) withRoom() []*member {
	return slices.DeleteFunc(m.fleet.living(), func(n *member) bool { return n.supervisor.Working() >= m.fleet.capacity })
}

func (m *member) HasRoom(string) bool { return len(m.withRoom()) > 0 }

func (m *member) Chosen(mark journal.Mark) bool {
	nodes := m.withRoom()
	if len(nodes) == 0 {
		nodes = m.fleet.living()
	}
	return len(nodes) > 0 && nodes[int(mark.SessionID[len(mark.SessionID)-1])%len(nodes)] == m
}

func (m *member) PutEntry(ctx context.Context, entry journal.Entry, over journal.Revision) (journal.Revision, error) {
	m.fleet.lock.Lock()
	defer m.fleet.lock.Unlock()
	revision, err := m.mount.PutEntry(ctx, entry, over)
	m.own[revision] = true
	return revision, err
}

func (m *member) AddEntry(ctx context.Context, entry journal.Entry) error {
	m.fleet.lock.Lock()
	defer m.fleet.lock.Unlock()
	err := m.mount.AddEntry(ctx, entry)
	mark, _ := lookup(m.disk, m.marks, entry.Session.ID)
	m.own[mark.Revision] = true
	return err
}

func (m *member) TakeMarks() (arrived []journal.Mark, loaded bool) {
	m.fleet.lock.Lock()
	defer m.fleet.lock.Unlock()
	first := m.taken == 0
	marks, _ := m.mount.TakeMarks()
	for _, mark := range marks {
		if m.news[mark.SessionID] = (news{Mark: mark}); !first && !m.own[mark.Revision] {
			m.news[mark.SessionID] = news{mark, time.Now().Add(newsLag)}
		}
	}
	for id, n := range m.news {
		if !n.due.After(time.Now()) {
			arrived = append(arrived, n.Mark)
			delete(m.news, id)
		}
	}
	return arrived, true
}

func (m *member) CatchUp(context.Context) error {
	m.fleet.lock.Lock()
	defer m.fleet.lock.Unlock()
	marks, _ := m.mount.TakeMarks()
	for id, n := range m.news {
		m.news[id] = news{Mark: n.Mark}
	}
	for _, mark := range marks {
		m.news[mark.SessionID] = news{Mark: mark}
	}
	return nil
}

// memberTable is the ledger's table as one node sees it.
type memberTable struct{ *member }

func (t memberTable) known(name string) (*budget.Row, int) {
	t.fleet.lock.Lock()
	defer t.fleet.lock.Unlock()
	writes, n := t.fleet.rows[name], t.seen[name]
	for n < len(writes) && (t.Alone() || time.Since(writes[n].at) >= newsLag) {
		n++
	}
	if n == 0 {
		return nil, 0
	}
	return writes[n-1].row, n
}

func (t memberTable) Get(name string) *budget.Row {
	row, _ := t.known(name)
	return row
}

func (t memberTable) Update(_ context.Context, name string, change func(*budget.Row) (*budget.Row, error)) error {
	for {
		old, n := t.known(name)
		row, err := change(old)
		if err != nil || row == old {
			return err
		}
		time.Sleep(time.Millisecond)
		if t.dead.Load() {
			return errDead
		}
		t.fleet.lock.Lock()
		fenced := n != len(t.fleet.rows[name])
		if !fenced {
			t.fleet.rows[name] = append(t.fleet.rows[name], write{row, time.Now()})
		}
		t.seen[name] = len(t.fleet.rows[name])
		t.fleet.lock.Unlock()
		if !fenced {
			return nil
		}
	}
}

// send follows a session to its owner, as a cluster's router does.
func (m *member) send(ctx context.Context, id, key string, command session.Command) error {
	for at := m; !m.dead.Load(); {
		<-at.ready
		_, err := at.supervisor.Send(ctx, id, key, command)
		elsewhere, moved := errors.AsType[*actors.ElsewhereError](err)
		if !moved && (err == nil || !at.dead.Load()) {
			return err
		}
		at = m
		for _, n := range m.fleet.living() {
			if moved && n.id == elsewhere.Owner {
				at = n
			}
		}
		if err := clock.Sleep(ctx, time.Millisecond+newsLag); err != nil {
			return err
		}
	}
	return errDead
}

func (m *member) Send(ctx context.Context, id string, command session.Command) error {
	return m.send(ctx, id, "", command)
}

func (m *member) StartChild(ctx context.Context, _ string, setup events.SessionCreated, child events.Child) error {
	setup.Lineage, setup.Tools, setup.Place, setup.After = child.Lineage, labTools(child.Lineage), events.Place{}, nil
	if err := m.Send(ctx, child.SessionID, session.Create{Setup: setup}); err != nil {
		return err
	}
	return m.send(ctx, child.SessionID, "opening", session.PursueGoal{Goal: child.Goal})
}

func (m *member) FetchWork(context.Context, string, string) (actors.ChildWork, error) {
	return actors.ChildWork{}, nil
}

const cloneTask = taskKind("clone")

// Prepare takes a second to clone a repository. One called "flaky" is busy at the first try, and one called "gone" is.
func (m *member) Prepare(ctx context.Context, id string, setup events.SessionCreated) (events.SessionPrepared, error) {
	if setup.Repo != "" {
		defer m.begin(ctx, &task{session: id, kind: cloneTask})(func() {})
		_ = clock.Sleep(ctx, time.Second) // the outcome of a cancelled task is dropped
	}
	switch {
	case setup.Repo == "gone":
		return events.SessionPrepared{}, refusal.New(refusal.Invalid, "repository not found")
	case setup.Repo == "down", setup.Repo == "flaky" && len(bodies[*events.SessionStalled](m.fleet.of(id))) == 0:
		return events.SessionPrepared{}, refusal.New(refusal.Unavailable, "the server answered 503")
	}
	return events.SessionPrepared{Model: setup.Model, System: events.NewText(m.fleet.system), Tools: labTools(setup.Lineage)}, nil
}

// Push takes a second. The server is busy at the first try for a branch called "flaky", and refuses one called "taken".
func (m *member) Push(ctx context.Context, id string, push session.Push) (commit string, err error) {
	t := &task{session: id, kind: pushTask, command: push.Checkpoint}
	defer m.begin(ctx, t)(func() { t.passed = err == nil })
	_ = clock.Sleep(ctx, time.Second) // the outcome of a cancelled task is dropped
	stalled := slices.ContainsFunc(bodies[*events.SessionStalled](m.fleet.of(id)), func(e *events.SessionStalled) bool { return e.Push })
	switch {
	case push.Branch == "taken":
		return "", refusal.New(refusal.Invalid, "the branch exists")
	case push.Branch == "down", push.Branch == "flaky" && !stalled:
		return "", refusal.New(refusal.Unavailable, "the server answered 503")
	}
	return "commit-of-" + push.Checkpoint, nil
}

func (*member) Prepared(context.Context, string) {}
