package journal

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"

	"harness-node/internal/util/parallel"
)

// unpackWithin keeps a node that was stopped in the middle from going on when the
// tombstones of the sessions that have since been deleted are gone.
const unpackWithin = tombstoneTTL / 2

// unpack makes an ordinary session of one that is packed, and of the others in its bundle.
// Any number of nodes may do that at once, and after a crash the next write does it again.
func (j *Journal) unpack(ctx context.Context, s session) error {
	at, err := j.indexCache.bundleOf(ctx, s.key)
	if at == 0 {
		return err
	}
	select {
	case done := <-j.bundles.unpacking.DoChan(strconv.FormatUint(uint64(at), 10), func() (any, error) { return nil, j.unpackBundle(at) }):
		return done.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (j *Journal) unpackBundle(at Position) error {
	ctx, cancel := context.WithTimeout(j.running, unpackWithin)
	defer cancel()
	b, err := j.loadBundle(ctx, at)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	err = parallel.Each(ctx, len(b.members), 2*len(j.partitions), func(i int) error { return j.unpackMember(ctx, b.members[i]) })
	if err == nil {
		j.bundles.copies.remove(b.subject, at)
		err = j.bundles.purge(ctx, b.subject)
	}
	if err == nil {
		j.indexCache.dropBundle(at)
	}
	return err
}

// unpackMember stores the event and then the entry, each unless it is there.
func (j *Journal) unpackMember(ctx context.Context, m member) error {
	packed, _, err := decodeIndexValue(message{data: m.value}, nil)
	if err != nil {
		return err
	}
	_, err = m.events.putAfter(ctx, &nats.Msg{Subject: m.first().subject, Data: m.event}, m.eventFilter(), 0)
	wroteEvent := err == nil
	if !wroteEvent && !errors.Is(err, ErrFenced) {
		return err
	}
	var found indexValue
	for over := Revision(0); over <= m.since && !found.CreatedAt.Equal(packed.CreatedAt); {
		if _, err := j.putIndexValue(ctx, m.session, packed, &over); !errors.Is(err, ErrFenced) {
			return err
		}
		if found, over, err = decodeIndexValue(m.index.last(ctx, m.entrySubject())); err != nil {
			return err
		}
	}
	if wroteEvent && !found.isEntry() { // another node has unpacked it, and it has been deleted
		return m.events.purge(ctx, m.eventFilter())
	}
	return nil
}

// follows gives the position that an event has to follow, for a writer that knows of none.
// The second event of a packed session is such a one, since the first has no position.
func (j *Journal) follows(ctx context.Context, s session, seq uint64) (Position, error) {
	if seq == 1 { // another node may just have packed a session with this ID
		if err := j.catchUpBundles(ctx); err != nil {
			return 0, err
		}
	}
	if err := j.unpack(ctx, s); err != nil || seq != 2 {
		return 0, err
	}
	last, err := s.events.last(ctx, s.eventFilter())
	if errors.Is(err, ErrNotFound) || err == nil && seqIn(last.data) != 1 {
		err = ErrFenced
	}
	return last.position, err
}
