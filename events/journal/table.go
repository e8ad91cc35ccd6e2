package journal

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/internal/util/clock"
)

// Table is a small set of named rows that all nodes share, such as the batches. It is as
// durable as the journal, and each node has all of it in memory. It is safe for concurrent use.
//
// Readers share a row's maps and slices, so a change has to replace them.
type Table[Row any] struct {
	stream  *stream
	journal *Journal
	// seen is how far the tail has come.
	seen   atomic.Uint64
	copies *secondCopies
	mu     sync.RWMutex
	rows   map[string]version[Row]
}

// version is a row as of one write. A nil row has been deleted, or was never there.
type version[Row any] struct {
	row *Row
	at  Position
}

// OpenTable opens the table of that name, a lower-case word, or makes it. It returns once all rows are read.
func OpenTable[Row any](ctx context.Context, j *Journal, name string) (*Table[Row], error) {
	feed := j.prefix + ".tabled." + name + ".>"
	config := j.streamConfig(strings.ToUpper(j.prefix+"_TABLE_"+name), "table."+name)
	config.MaxMsgsPerSubject = 1
	config.RePublish = &jetstream.RePublish{Source: config.Subjects[0], Destination: feed}
	s, err := j.ensure(ctx, j.objects.js, config)
	if err != nil {
		return nil, err
	}
	t := &Table[Row]{stream: s, journal: j, rows: map[string]version[Row]{}}
	t.copies = j.secondCopiesOf(s)
	copies := t.copies.read()
	follower := tail{feed: feed, bookmarks: []*bookmark{streamBookmark(s, 0)}, each: func(_ *bookmark, m message) error {
		if err := t.keep(m); err != nil {
			j.logger.Error("skipping a damaged row", "subject", m.subject, "error", err)
		}
		t.seen.Store(uint64(m.position))
		return nil
	}}
	if err := follower.catchUp(ctx); err != nil {
		return nil, fmt.Errorf("stream %s: %w", s.name, err)
	}
	if restored, err := t.restore(ctx, copies); err != nil {
		return nil, fmt.Errorf("stream %s: %w", s.name, err)
	} else if restored > 0 {
		j.logger.Warn("rows that the store had lost were restored from their copies", "stream", s.name, "rows", restored)
	}
	j.background.Go(func() {
		for !errors.Is(follower.run(j.running, j.hub), nats.ErrConnectionClosed) && clock.Sleep(j.running, maxPoll) == nil {
			j.logger.Error("cannot read a table", "stream", s.name)
		}
	})
	return t, nil
}

// Get returns a row from memory, or nil. It shows this node's writes at once, and those of others a moment later.
func (t *Table[Row]) Get(name string) *Row { return t.cached(name).row }

// All returns every row by its name, as Get would.
func (t *Table[Row]) All() map[string]*Row {
	t.mu.RLock()
	defer t.mu.RUnlock()
	all := map[string]*Row{}
	for name, v := range t.rows {
		if v.row != nil {
			all[name] = v.row
		}
	}
	return all
}

// Load is like Get, but asks the store, and so shows every acknowledged write.
func (t *Table[Row]) Load(ctx context.Context, name string) (*Row, error) {
	m, err := t.stream.last(ctx, t.subject(name))
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err == nil {
		err = t.keep(m)
	}
	return t.Get(name), err
}

// Update replaces a row with what change makes of it. A nil row is one that does not exist, so
// returning nil deletes it. Returning the row that was given writes nothing, though that row may
// trail another node's write.
//
// If another writer came first, change is called again with the newer row. That row may
// already hold this change, if the answer to the write was lost.
func (t *Table[Row]) Update(ctx context.Context, name string, change func(*Row) (*Row, error)) error {
	for {
		old := t.cached(name)
		row, err := change(old.row)
		if err != nil || row == old.row {
			return err
		}
		msg := &nats.Msg{Subject: t.subject(name)}
		if msg.Data, err = json.Marshal(row, jsontext.AllowInvalidUTF8(true)); err != nil {
			return err
		}
		at, err := t.stream.putAfter(ctx, msg, msg.Subject, old.at)
		if err == nil {
			t.set(name, version[Row]{row, at})
			t.copies.put(message{msg.Subject, at, msg.Data})
		}
		if !errors.Is(err, ErrFenced) {
			return err
		}
		if _, err := t.Load(ctx, name); err != nil {
			return err
		}
		if t.cached(name).at == old.at {
			return fmt.Errorf("stream %s has lost the row %q", t.stream.name, name)
		}
	}
}

func (t *Table[Row]) subject(name string) string {
	return t.stream.root + base64.RawURLEncoding.EncodeToString([]byte(name))
}

func (t *Table[Row]) nameOf(subject string) (string, error) {
	name, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(subject, t.stream.root))
	return string(name), err
}

func (t *Table[Row]) cached(name string) version[Row] {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.rows[name]
}

func (t *Table[Row]) keep(m message) error {
	v := version[Row]{at: m.position}
	name, err := t.nameOf(m.subject)
	if err = errors.Join(err, json.Unmarshal(m.data, &v.row)); err == nil {
		t.set(name, v)
		t.copies.put(m)
	}
	return err
}

// set lets the later write win, whichever way the two arrive.
func (t *Table[Row]) set(name string, v version[Row]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if v.at > t.rows[name].at {
		t.rows[name] = v
	}
}
