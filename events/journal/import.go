package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/nats-io/nats.go"

	"harness-node/events"
)

// An import is stored in atomic batches, each with one sync. JetStream takes 1,000 messages in one.
const (
	importMessages = 500
	importBytes    = 4 << 20
	importTimeout  = 2 * attemptTimeout
)

// Import stores a whole new session, whose events source yields from seq 1, and returns
// the position of the last. A session that exists gives ErrFenced. Readers see all of
// the session or none: a failure, an error from source or a crash leaves nothing, not even
// the objects that were put for it before or meanwhile. The caller then puts its entry.
func (j *Journal) Import(ctx context.Context, sessionID string, source iter.Seq2[events.Event, error]) (Position, error) {
	s, err := j.locate(sessionID)
	if err != nil {
		return 0, err
	}
	h, err := j.holdNew(ctx, s)
	if err != nil {
		return 0, err
	}
	imp := importer{Journal: j, hold: h}
	if err = imp.copy(ctx, source); err == nil {
		err = j.releaseHold(ctx, imp.hold)
	}
	if err != nil {
		// Should this fail too, the hold lapses and the sweep does the same.
		_ = j.erase(context.WithoutCancel(ctx), s, &imp.hold.revision)
		return 0, err
	}
	return imp.last, nil
}

// holdNew holds a session that has neither an entry nor events.
func (j *Journal) holdNew(ctx context.Context, s session) (hold, error) {
	revision, exists, err := j.lookUp(ctx, s)
	if err != nil {
		return hold{}, err
	}
	if exists {
		return hold{}, fmt.Errorf("session %s exists: %w", s.id, ErrFenced)
	}
	return j.takeHold(ctx, s, &revision)
}

// lookUp reports whether a session has an entry, a hold or events, and at what revision the index was.
func (j *Journal) lookUp(ctx context.Context, s session) (_ Revision, exists bool, err error) {
	v, revision, err := decodeIndexValue(s.index.last(ctx, s.entrySubject()))
	if err != nil || v.isEntry() || v.isHold() {
		return revision, err == nil, err
	}
	if _, err = j.eventOr(ctx, s, func() (message, error) { return s.events.last(ctx, s.eventFilter()) }); errors.Is(err, ErrNotFound) {
		return revision, false, nil
	}
	return revision, err == nil, err
}

type importer struct {
	*Journal
	hold       hold
	last       Position
	batch      []*nats.Msg
	batchBytes int
}

func (imp *importer) copy(ctx context.Context, source iter.Seq2[events.Event, error]) error {
	var seq uint64
	for e, err := range source {
		if err != nil {
			return err
		}
		if seq++; e.Seq != seq || e.SessionID != imp.hold.id {
			return fmt.Errorf("expected event %d of session %s, not event %d of %.64q", seq, imp.hold.id, e.Seq, e.SessionID)
		}
		if len(imp.batch) == importMessages || imp.batchBytes >= importBytes {
			if err := imp.commit(ctx); err != nil {
				return err
			}
		}
		msg, _, err := imp.encode(ctx, imp.hold.session, e, new(bytes.Buffer))
		if err != nil {
			return err
		}
		imp.batch = append(imp.batch, msg)
		imp.batchBytes += len(msg.Data)
	}
	if seq == 0 {
		return errors.New("a session needs at least one event")
	}
	return imp.commit(ctx)
}

// commit renews the hold and then stores the batch. The renewal is fenced, so an import
// whose hold has lapsed and been swept stops here, and adds no events to an erased
// session.
func (imp *importer) commit(ctx context.Context) error {
	s := imp.hold.session
	renewed, err := imp.takeHold(ctx, s, &imp.hold.revision)
	if err != nil {
		return err
	}
	imp.hold = renewed
	imp.last, err = s.events.putAllAfter(ctx, imp.batch, s.eventFilter(), imp.last)
	imp.batch, imp.batchBytes = nil, 0
	return err
}

// putAllAfter is putAfter for several messages: all are stored or none.
func (s *stream) putAllAfter(ctx context.Context, batch []*nats.Msg, filter string, after Position) (at Position, err error) {
	final := batch[len(batch)-1]
	err = s.retry(ctx, importTimeout, func(ctx context.Context) (err error) {
		id := rand.Text()
		for i, msg := range batch {
			if msg.Header = (nats.Header{}); i == 0 {
				msg.Header = fence(filter, after)
			}
			msg.Header.Set(copyHeader, "1")
			msg.Header.Set("Nats-Batch-Id", id)
			msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
			if msg == final {
				break
			}
			if err := s.nc.PublishMsg(msg); err != nil {
				return err
			}
		}
		final.Header.Set("Nats-Batch-Commit", "1")
		at, err = s.publish(ctx, final)
		return err
	})
	if errors.Is(err, ErrFenced) {
		// What came first may be an attempt of our own whose answer was lost.
		if last, err := s.last(ctx, filter); err == nil && bytes.Equal(last.data, final.Data) {
			return last.position, nil
		}
	}
	return at, err
}
