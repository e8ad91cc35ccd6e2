package journal

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
)

// Loss says in which of a session's streams records were lost.
type Loss struct {
	// EventsBefore is a position that every lost event came before, or zero if none was lost.
	EventsBefore   Position
	Index, Objects bool
	// Held says that the index has a hold for the session, and may have lost what replaced it.
	Held bool
	// Revived says that the session is from a bundle which the loss may have brought back.
	Revived bool
}

// Affected returns the sessions that share a stream with a loss. losses holds, by the
// stream's name, a position that all its lost records came before. A session counts as
// long as it has an event or an entry.
func (j *Journal) Affected(ctx context.Context, losses map[string]uint64) (map[string]Loss, error) {
	affected := map[string]Loss{}
	for _, p := range j.partitions {
		loss := Loss{EventsBefore: Position(losses[p.events.name]), Index: losses[p.index.name] > 0, Objects: losses[j.objects.name] > 0}
		if loss == (Loss{}) {
			continue
		}
		for _, from := range []*stream{p.events, p.index} {
			state, err := from.state(ctx, from.root+">")
			if err != nil {
				return nil, err
			}
			for subject := range state.Subjects {
				id, _, _ := strings.Cut(strings.TrimPrefix(subject, from.root), ".")
				affected[id] = loss
			}
		}
	}
	for id, loss := range affected {
		s, err := j.locate(id)
		if err != nil {
			delete(affected, id)
			continue
		}
		v, revision, err := decodeIndexValue(s.index.last(ctx, s.entrySubject()))
		switch {
		case err != nil:
			return nil, err
		case !v.isHold():
		case uint64(revision) < losses[s.index.name]:
			loss.Held = true
			affected[id] = loss
		default: // it is being deleted or imported, and will be erased in any case
			delete(affected, id)
		}
	}
	return affected, nil
}

// DropHold shows a session that is held, as it is. Nobody may be deleting or importing it.
func (j *Journal) DropHold(ctx context.Context, sessionID string) error {
	s, err := j.locate(sessionID)
	if err == nil {
		_, err = j.putIndexValue(ctx, s, indexValue{}, nil)
	}
	return err
}

// Listed returns the sessions that have an entry, whether or not they have events. It waits for the index to load.
func (j *Journal) Listed(ctx context.Context) (ids []string, err error) {
	all, err := j.filterFor(ctx, Query{})
	if err == nil {
		j.indexCache.visit(all, func(p listPosition, _ *attributes, _ row) { ids = append(ids, p.key.String()) })
	}
	return ids, err
}

// Salvage is Read for a journal that may be damaged. It yields all the events that are left.
// One whose body lay in an object that is lost has no Data.
func (j *Journal) Salvage(ctx context.Context, sessionID string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		s, err := j.locate(sessionID)
		if err == nil {
			err = j.unpack(ctx, s)
		}
		if err != nil {
			yield(Record{}, err)
			return
		}
		for m, err := range s.events.scanEvents(ctx, s.eventFilter(), 0) {
			var record Record
			if err == nil {
				record, err = j.record(ctx, s.events, m)
			}
			if IsLost(err) {
				record, err = Record{Position: m.position, SessionID: sessionID, Seq: seqIn(m.data)}, nil
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}

// IsLost reports whether err says that an object, or a part of it, is not in the store.
func IsLost(err error) bool { return errors.Is(err, ErrNotFound) || errors.Is(err, errChunkGone) }

// Cut removes the last events of a session, which Salvage gave. It begins with the very last,
// so that the gap in front of them shows until they are all gone. Nobody may be using the session.
func (j *Journal) Cut(ctx context.Context, records []Record) error {
	for _, record := range slices.Backward(records) {
		s, err := j.locate(record.SessionID)
		if err == nil {
			err = s.events.handle.DeleteMsg(ctx, uint64(record.Position))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// DeleteSnapshot removes the session's snapshot, if it has one.
func (j *Journal) DeleteSnapshot(ctx context.Context, sessionID string) error {
	if _, err := j.locate(sessionID); err != nil {
		return err
	}
	return j.remove(ctx, object{sessionID, kindLatest, "snapshot"})
}

// CheckObject reads an object to its end, and keeps nothing of it.
func (j *Journal) CheckObject(ctx context.Context, sessionID, name string) error {
	o, err := j.named(sessionID, name)
	if err != nil {
		return err
	}
	r, _, err := j.open(ctx, o)
	if err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	return err
}
