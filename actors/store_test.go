package actors_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"harness-node/events"
	"harness-node/events/journal"
)

// disk is a store in memory, for tests on a fake clock. It outlives the nodes that use it.
type disk struct {
	mu        sync.Mutex
	records   map[string][]journal.Record
	snapshots map[string]journal.Snapshot
	objects   map[string][]byte
	marks     map[string]journal.Mark
	revision  journal.Revision
	// onSnapshot sees each snapshot with the records that it covers.
	onSnapshot func(journal.Snapshot, []journal.Record)
	// latency, if set, is how long an append takes.
	latency func(events.Event) time.Duration
}

func newDisk() *disk {
	return &disk{
		records: map[string][]journal.Record{}, snapshots: map[string]journal.Snapshot{},
		objects: map[string][]byte{}, marks: map[string]journal.Mark{},
	}
}

func (d *disk) journal(id string) []journal.Record {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clip(d.records[id])
}

// fate is what becomes of an append.
type fate int

const (
	lands fate = iota
	diesBefore
	diesAfter
	fails
)

var errDead = errors.New("the node is dead")

// mount is one node's use of a disk. Once the node is dead, none of its writes land.
type mount struct {
	*disk
	dead   atomic.Bool
	fate   func(events.Event) fate
	ledger *ledger
	// taken is the revision up to which the node has taken the marks.
	taken journal.Revision
}

func (m *mount) Append(_ context.Context, e events.Event, after journal.Position) (journal.Position, error) {
	if m.latency != nil && !m.dead.Load() { // a killed node takes no time, whether or not it still tries to write
		time.Sleep(m.latency(e))
	}
	if m.dead.Load() {
		return 0, errDead
	}
	fate := m.fate(e)
	if fate == diesBefore || fate == diesAfter {
		defer m.die()
	}
	if fate == fails {
		m.ledger.noteOutage(outage{from: time.Now()})
		return 0, errors.New("no space left on device")
	}
	data, err := e.MarshalJSON()
	if err != nil || fate == diesBefore {
		return 0, errors.Join(err, errDead)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if int(after) != len(m.records[e.SessionID]) {
		return 0, journal.ErrFenced
	}
	m.records[e.SessionID] = append(m.records[e.SessionID],
		journal.Record{Position: after + 1, SessionID: e.SessionID, Seq: e.Seq, Type: e.Body.Type(), Data: data})
	if fate == diesAfter {
		return 0, errDead
	}
	return after + 1, nil
}

func (m *mount) Read(_ context.Context, id string, after journal.Position) iter.Seq2[journal.Record, error] {
	return func(yield func(journal.Record, error) bool) {
		for _, record := range m.journal(id)[after:] {
			if !yield(record, nil) {
				return
			}
		}
	}
}

func (m *mount) Get(_ context.Context, id string, seq uint64) (journal.Record, error) {
	if records := m.journal(id); seq <= uint64(len(records)) {
		return records[seq-1], nil
	}
	return journal.Record{}, journal.ErrNotFound
}

func (m *mount) Last(_ context.Context, id string, _ ...journal.ReadOption) (journal.Record, error) {
	if records := m.journal(id); len(records) > 0 {
		return records[len(records)-1], nil
	}
	return journal.Record{}, journal.ErrNotFound
}

// write changes the disk, unless the node is dead.
func (m *mount) write(change func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.dead.Load() {
		return errDead
	}
	return change()
}

func lookup[V any](d *disk, table map[string]V, key string) (V, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	value, ok := table[key]
	if !ok {
		return value, journal.ErrNotFound
	}
	return value, nil
}

func (m *mount) SaveSnapshot(_ context.Context, id string, snapshot journal.Snapshot) error {
	if m.onSnapshot != nil {
		m.onSnapshot(snapshot, m.journal(id)[:snapshot.Position])
	}
	return m.write(func() error { m.snapshots[id] = snapshot; return nil })
}

func (m *mount) LoadSnapshot(_ context.Context, id string) (journal.Snapshot, error) {
	return lookup(m.disk, m.snapshots, id)
}

func (m *mount) PutObject(_ context.Context, id, name string, data []byte) error {
	return m.write(func() error { m.objects[id+name] = data; return nil })
}

func (m *mount) GetObject(_ context.Context, id, name string) ([]byte, error) {
	return lookup(m.disk, m.objects, id+name)
}

func (m *mount) PutEntry(_ context.Context, entry journal.Entry, over journal.Revision) (revision journal.Revision, err error) {
	err = m.write(func() error {
		if over != 0 && over != m.marks[entry.Session.ID].Revision {
			return journal.ErrFenced
		}
		revision = m.mark(entry)
		return nil
	})
	return revision, err
}

func (m *mount) AddEntry(_ context.Context, entry journal.Entry) error {
	return m.write(func() error {
		if m.marks[entry.Session.ID].Status == "" {
			m.mark(entry)
		}
		return nil
	})
}

func (m *mount) mark(entry journal.Entry) journal.Revision {
	m.revision++
	m.marks[entry.Session.ID] = journal.Mark{SessionID: entry.Session.ID, Revision: m.revision, Owner: entry.Owner, WakeAt: entry.WakeAt,
		Status: entry.Session.Status(), CostUSD: entry.Session.OwnUsage.CostUSD, Ticket: entry.Ticket}
	return m.revision
}

func (m *mount) SetCachedSummary(string, journal.Summary) {}

func (m *mount) DeleteEntry(_ context.Context, id string) error {
	return m.write(func() error {
		m.revision++
		m.marks[id] = journal.Mark{SessionID: id, Revision: m.revision}
		return nil
	})
}

func (m *mount) TakeMarks() (changed []journal.Mark, loaded bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.taken == m.revision {
		return nil, true
	}
	changed = slices.DeleteFunc(slices.Collect(maps.Values(m.marks)), func(mark journal.Mark) bool { return mark.Revision <= m.taken })
	m.taken = m.revision
	return changed, true
}

// Pack is left to the journal's own tests.
func (*mount) Pack(context.Context, events.Event, journal.Entry) error {
	return journal.ErrTooLargeToPack
}

func (*mount) CatchUp(context.Context) error { return nil }

// atRest reports whether no session needs a node.
func (d *disk) atRest() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !slices.ContainsFunc(slices.Collect(maps.Values(d.marks)), journal.Mark.NeedsNode)
}

// fork copies the first events of the session, and its objects, to a new session, as a node does.
func (l *lab) fork(seq uint64, model string) *lab {
	fork := l.of(events.SessionIDFor(fmt.Sprint(l.id, "/fork/", seq)))
	forked := events.Event{Seq: seq + 1, Time: time.Now().UTC(), Body: &events.SessionForked{From: l.id, Model: model}}
	copied := l.events()[:seq]
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	for _, e := range append(copied, forked) {
		e.SessionID = fork.id
		data, err := e.MarshalJSON()
		l.must(err)
		l.disk.records[fork.id] = append(l.disk.records[fork.id],
			journal.Record{Position: journal.Position(e.Seq), SessionID: fork.id, Seq: e.Seq, Type: e.Body.Type(), Data: data})
	}
	for key, data := range maps.Clone(l.disk.objects) {
		if name, ok := strings.CutPrefix(key, l.id); ok {
			l.disk.objects[fork.id+name] = data
		}
	}
	return fork
}

// sessions lists the sessions that have a journal.
func (d *disk) sessions() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.records))
}
