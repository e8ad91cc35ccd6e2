package journal

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"harness-node/events"
)

// The size of a page of the list.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// Page is a part of the list. Next is empty on the last one.
type Page struct {
	Entries []Entry
	Next    string
}

// List returns entries, the newest first. It waits for the index to load.
// A cursor that is not one of its own gives ErrBadCursor.
func (j *Journal) List(ctx context.Context, q Query) (page Page, err error) {
	f, err := j.filterFor(ctx, q)
	if err != nil {
		return Page{}, err
	}
	limit := min(cmp.Or(max(q.Limit, 0), DefaultLimit), MaxLimit)
	places := j.indexCache.newest(limit+1, f)
	if len(places) > limit {
		places = places[:limit]
		page.Next = places[limit-1].cursor()
	}
	entries, err := j.entriesAt(ctx, places)
	page.Entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Session.ID == "" })
	return page, err
}

// entriesAt fetches entries, and each bundle among them once. An entry that has gone meanwhile is zero.
func (j *Journal) entriesAt(ctx context.Context, places []listPosition) ([]Entry, error) {
	entries := make([]Entry, len(places))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * maxReads)
	fetch := func(i int, from *bundle) (err error) {
		if entries[i], err = j.entryAt(ctx, places[i], from); errors.Is(err, ErrNotFound) {
			return nil
		}
		return err
	}
	for at, some := range j.indexCache.byBundle(places) {
		if at == 0 {
			for _, i := range some {
				group.Go(func() error { return fetch(i, nil) })
			}
			continue
		}
		group.Go(func() error {
			b, err := j.loadBundle(ctx, at)
			if errors.Is(err, ErrNotFound) {
				b, err = nil, nil
			}
			for n := 0; err == nil && n < len(some); n++ {
				err = fetch(some[n], b)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return entries, nil
}

// entryAt reads from the index unless it is given the session's bundle.
func (j *Journal) entryAt(ctx context.Context, p listPosition, from *bundle) (Entry, error) {
	if from != nil {
		return j.packedEntry(ctx, from.member(p.key))
	}
	s, err := j.locate(p.key.String())
	if err != nil {
		return Entry{}, err
	}
	l, _, err := decodeIndexValue(s.index.lastSince(ctx, s.entrySubject(), Position(p.revision)))
	if err != nil {
		return Entry{}, err
	}
	return j.entry(ctx, s, l)
}

// listPosition is where a row stands in the list. Its revision plays no part in the order.
type listPosition struct {
	created  int64
	key      key
	revision Revision
}

func (p listPosition) compare(q listPosition) int {
	if p.created != q.created {
		return cmp.Compare(q.created, p.created)
	}
	return bytes.Compare(q.key[:], p.key[:])
}

func (p listPosition) cursor() string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(p.key[:], uint64(p.created)))
}

// parseListPosition returns nil for the empty cursor.
func parseListPosition(cursor string) (*listPosition, error) {
	if cursor == "" {
		return nil, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(raw) != len(key{})+8 {
		return nil, ErrBadCursor
	}
	return &listPosition{key: key(raw), created: int64(binary.BigEndian.Uint64(raw[len(key{}):]))}, nil
}

// Sessions returns the ID of every session that has events, sorted. It asks the
// event streams and the bundles, not the index, and its cost grows with the store.
func (j *Journal) Sessions(ctx context.Context) ([]string, error) {
	packed, err := j.packedSessions(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := j.sessions(ctx, ">", func(s session) (bool, error) {
		held, err := j.held(ctx, s)
		return !held, err
	})
	ids = append(ids, packed...)
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// Unindexed returns the sessions that have events but no entry, sorted, so that a
// node can rebuild a lost index. It waits for the index to load.
func (j *Journal) Unindexed(ctx context.Context) ([]string, error) {
	if err := j.indexCache.await(ctx); err != nil {
		return nil, err
	}
	return j.sessions(ctx, string(events.TypeSessionCreated), func(s session) (bool, error) {
		if j.indexCache.listed(s.key) {
			return false, nil
		}
		l, _, err := decodeIndexValue(s.index.last(ctx, s.entrySubject()))
		return !l.isEntry() && !l.isHold(), err
	})
}

// sessions returns those with an event whose type matches types, and that keep accepts.
func (j *Journal) sessions(ctx context.Context, types string, keep func(session) (bool, error)) ([]string, error) {
	kept := map[string]bool{}
	for _, p := range j.partitions {
		state, err := p.events.state(ctx, p.events.root+"*."+types)
		if err != nil {
			return nil, err
		}
		for subject := range state.Subjects {
			id, _, _ := strings.Cut(strings.TrimPrefix(subject, p.events.root), ".")
			if _, asked := kept[id]; asked {
				continue
			}
			if s, malformed := j.locate(id); malformed == nil {
				if kept[id], err = keep(s); err != nil {
					return nil, err
				}
			}
		}
	}
	maps.DeleteFunc(kept, func(_ string, kept bool) bool { return !kept })
	return slices.Sorted(maps.Keys(kept)), nil
}
