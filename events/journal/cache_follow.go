package journal

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"harness-node/internal/util/clock"
)

// followIndex keeps one partition's part of the cache up to date until ctx ends.
//
// Tombstones expire. A node that has not caught up for half of their lifetime may have
// missed some, so it then checks each of its rows against the index.
func (j *Journal) followIndex(ctx context.Context, p *partition) {
	// The wall clock, unlike the monotonic one, runs while a machine is suspended.
	lastCaughtUp := time.Now().Round(0)
	follower := tail{
		feed:      j.indexFeed(p.number),
		bookmarks: []*bookmark{streamBookmark(p.index, 0)},
		each:      func(_ *bookmark, m message) error { j.cacheIndexValue(p, m, j.indexCache.applyFromStream); return nil },
		caughtUp: func() (err error) {
			j.indexCache.loadedPartition(p.number)
			now := time.Now().Round(0)
			if now.Sub(lastCaughtUp) > tombstoneTTL/2 {
				err = j.forgetRemoved(ctx, p)
			}
			if err == nil {
				lastCaughtUp = now
			}
			return err
		},
	}
	j.keepFollowing(ctx, follower)
}

// followBundles is followIndex for the bundles. Nothing announces the removal of one: its members' entries replace their rows.
func (j *Journal) followBundles(ctx context.Context) {
	j.keepFollowing(ctx, tail{
		feed:      j.bundlesFeed(),
		bookmarks: []*bookmark{streamBookmark(j.bundles.stream, 0)},
		each:      func(_ *bookmark, m message) error { j.cacheBundle(m); return nil },
		caughtUp:  func() error { j.indexCache.loadedPartition(bundlesPart); return nil },
	})
}

func (j *Journal) cacheBundle(m message) {
	if m.position <= j.indexCache.bundlesSeen() {
		return
	}
	b, err := j.decodeBundle(m)
	if err == nil {
		err = j.indexCache.addBundle(b)
	}
	if err != nil {
		j.logger.Error("skipping a damaged bundle", "subject", m.subject, "error", err)
	}
}

func (j *Journal) keepFollowing(ctx context.Context, follower tail) {
	for {
		err := follower.run(ctx, j.hub)
		if errors.Is(err, nats.ErrConnectionClosed) || clock.Sleep(ctx, maxPoll) != nil {
			return
		}
		j.logger.Error("cannot read the session index", "stream", follower.bookmarks[0].name, "error", err)
	}
}

func (j *Journal) cacheIndexValue(p *partition, m message, apply func(session, indexValue, Revision)) {
	m.data = withoutSession(m.data)
	v, revision, decodeErr := decodeIndexValue(m, nil)
	s, err := j.locate(strings.TrimPrefix(m.subject, p.index.root))
	if err = errors.Join(err, decodeErr); err != nil {
		j.logger.Error("skipping a damaged index entry", "subject", m.subject, "error", err)
		return
	}
	apply(s, v, revision)
	if !v.isEntry() {
		j.hub.alert(j.sessionFeed(s.id))
	}
}

// withoutSession cuts off the bulk of an entry, which a row has no use for. It is the last
// member, and nothing before it can look the same: a label's value is a string.
func withoutSession(data []byte) []byte {
	if head, _, found := bytes.Cut(data, []byte(`,"session":{`)); found {
		return append(bytes.Clone(head), '}')
	}
	return data
}

// forgetRemoved drops the rows of sessions whose tombstones have come and gone unseen.
func (j *Journal) forgetRemoved(ctx context.Context, p *partition) error {
	for k, revision := range j.indexCache.revisions(func(k key) bool { return j.partitionOf(k) == p }) {
		s := session{k.String(), k, p}
		_, err := j.memberOf(ctx, s)
		if errors.Is(err, ErrNotFound) {
			_, err = p.index.last(ctx, s.entrySubject())
		}
		if errors.Is(err, ErrNotFound) {
			j.indexCache.forget(s, revision)
		} else if err != nil {
			return err
		}
	}
	return nil
}
