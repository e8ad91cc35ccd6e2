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

// mirrorIndex keeps the rows of one partition up to date until ctx ends.
func (j *Journal) mirrorIndex(ctx context.Context, p *partition) {
	// The wall clock, unlike the monotonic one, runs while a machine is suspended.
	inTouch := time.Now().Round(0)
	mirror := tail{
		feed:  j.indexFeed(p.number),
		lanes: []*lane{wholeStream(p.index, 0)},
		each:  func(_ *lane, m message) error { j.mirrorLine(p, m); return nil },
		caughtUp: func() (err error) {
			j.rows.loadedPartition(p.number)
			now := time.Now().Round(0)
			if now.Sub(inTouch) > tombstoneTTL/2 {
				err = j.forgetRemoved(ctx, p)
			}
			if err == nil {
				inTouch = now
			}
			return err
		},
	}
	for {
		err := mirror.run(ctx, j.hub)
		if errors.Is(err, nats.ErrConnectionClosed) || clock.Sleep(ctx, slowestLook) != nil {
			return
		}
		j.logger.Error("cannot read the session index", "stream", p.index.name, "error", err)
	}
}

func (j *Journal) mirrorLine(p *partition, m message) {
	m.data = withoutSession(m.data)
	l, revision, decodeErr := decodeLine(m, nil)
	s, err := j.locate(strings.TrimPrefix(m.subject, p.index.root))
	if err = errors.Join(err, decodeErr); err != nil {
		j.logger.Error("skipping a damaged index entry", "subject", m.subject, "error", err)
		return
	}
	j.rows.saw(s, l, revision)
	if !l.isEntry() {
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
	for k, revision := range j.rows.revisions(func(k key) bool { return j.partitionOf(k) == p }) {
		s := session{k.String(), k, p}
		if _, err := p.index.last(ctx, s.entrySubject()); errors.Is(err, ErrNotFound) {
			j.rows.forget(s, revision)
		} else if err != nil {
			return err
		}
	}
	return nil
}
