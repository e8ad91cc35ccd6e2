// Package repair brings a lone node's sessions into order after the store has lost records.
// It runs before any session does.
//
// A session is cut back to its last event before the first gap, and is given the event
// session.damaged, which pauses it. So it can be read, exported and deleted, and it
// repeats nothing that the lost events recorded unless the operator resumes it.
package repair

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/natsd/scrub"
	"harness-node/internal/node/store"
	"harness-node/internal/node/transfer"
)

// errUnreadable is a sound record that this version cannot apply. Cutting it off would lose
// it, and its session cannot run in any case, so that is left as it is.
var errUnreadable = errors.New("its journal cannot be replayed")

// Service repairs sessions.
type Service struct {
	Store store.Store
	Node  events.NodeID
	// World is what the sessions' entries in the index are described by.
	World session.World
	Log   *slog.Logger
}

// Run deals with a report's losses, and settles it. After a crash it can be run again.
func (s *Service) Run(ctx context.Context, report scrub.Report) error {
	revived, err := s.Store.RestoreBundles(ctx, report.Losses())
	if err != nil {
		return err
	}
	affected, err := s.Store.Affected(ctx, report.Losses())
	if err != nil {
		return err
	}
	for _, id := range revived {
		if loss := affected[id]; !report.Unsure { // else a crash is the likelier cause
			loss.Revived = true
			affected[id] = loss
		}
	}
	found := false
	for id, loss := range affected {
		if report.Unsure && s.restsWhole(ctx, id, loss) {
			continue
		}
		damaged, err := s.repair(ctx, id, loss, report)
		if found = found || damaged; errors.Is(err, errUnreadable) {
			s.Log.Error("a session cannot be repaired", "session", id, "error", err)
		} else if err != nil {
			return fmt.Errorf("repairing session %s: %w", id, err)
		}
	}
	if report.Unsure && !found {
		return report.Dismiss()
	}
	if err := report.Confirm(); err != nil {
		return err
	}
	return report.Settle()
}

// restsWhole reports whether a session has nothing to do, and cannot have lost events. After a kill that
// is enough to know, and spares the start a reading of the whole store. verify finds any object that it lacks.
func (s *Service) restsWhole(ctx context.Context, id string, loss journal.Loss) bool {
	entry, _, err := s.Store.GetEntry(ctx, id)
	if err != nil || loss.EventsBefore > 0 || entry.Owner != "" || entry.Session.Status().Unfinished() {
		return false
	}
	last, err := s.Store.Last(ctx, id, journal.ByReference)
	return err == nil && last.Seq == entry.Session.Seq
}

// remains is what the store has left of a session.
type remains struct {
	id string
	// state is that of the events before the first gap, of which the last is at position.
	state    *session.State
	position journal.Position
	// stranded are the events behind the gap.
	stranded []journal.Record
	// entry is nil if the index has none.
	entry *journal.Entry
}

// repair reports whether it has found the session to be damaged.
func (s *Service) repair(ctx context.Context, id string, loss journal.Loss, report scrub.Report) (damaged bool, err error) {
	if loss.Held {
		if err := s.Store.DropHold(ctx, id); err != nil {
			return false, err
		}
	}
	r, err := s.read(ctx, id)
	if err != nil {
		return false, err
	}
	if r.state.Seq == 0 && len(r.stranded) == 0 && (r.entry == nil || loss.EventsBefore == 0) {
		return false, s.Store.DeleteEntry(ctx, id) // it was deleted, or never came to be
	}
	lostEvents := r.lostEvents(loss)
	damage := lostEvents
	if damage == "" && loss.Objects {
		if damage, err = s.lostObject(ctx, id); err != nil {
			return false, err
		}
	}
	if damage != "" || loss.Objects {
		if err := s.Store.DeleteSnapshot(ctx, id); err != nil {
			return false, err
		}
	}
	s.World.Now = time.Now().UTC()
	if damaged = damage != "" && (r.state.Damage == nil || len(r.stranded) > 0); damaged {
		var spent events.UsageAdded
		if lostEvents != "" {
			spent = r.lostSpend(s.World)
		}
		if err := s.markDamaged(ctx, r, damage, spent, report); err != nil {
			return true, err
		}
	} else if r.entry != nil && !loss.Index && r.state.Damage == nil {
		return false, nil
	}
	_, err = s.Store.PutEntry(ctx, actors.EntryAtRest(r.state, s.World), 0)
	return damaged, err
}

func (s *Service) read(ctx context.Context, id string) (*remains, error) {
	r := &remains{id: id, state: &session.State{}}
	for record, err := range s.Store.Salvage(ctx, id) {
		if err != nil {
			return nil, err
		}
		if len(r.stranded) > 0 || record.Seq != r.state.Seq+1 || record.Data == nil {
			r.stranded = append(r.stranded, record)
			continue
		}
		e, err := record.Event()
		if err == nil {
			err = r.state.Apply(e)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errUnreadable, err)
		}
		r.position = record.Position
	}
	entry, _, err := s.Store.GetEntry(ctx, id)
	if err == nil {
		r.entry = &entry
	} else if !journal.IsLost(err) {
		return nil, err
	}
	return r, nil
}

// lostEvents says which events the session has lost or may have lost, or returns "".
//
// A gap shows a loss, but the loss of the last events leaves none. The index settles that
// for a session at rest, whose entry is exact. The entry of one that had an owner may
// trail, so that session is in doubt if any lost record came after its last event.
func (r *remains) lostEvents(loss journal.Loss) string {
	next := r.state.Seq + 1
	switch {
	case len(r.stranded) > 0, r.entry != nil && r.entry.Session.Seq >= next && loss.EventsBefore > 0:
		return fmt.Sprintf("the store lost its event %d, so it was cut back to the one before; it may have done more than it shows", next)
	case loss.Revived:
		return "the store lost whether it has already run and been deleted"
	case loss.Held:
		return "the store lost whether its import or its deletion was completed, so it may lack its last events"
	case r.position >= loss.EventsBefore:
		return ""
	case r.entry == nil, r.entry.Owner != "", loss.Index && r.state.Unfinished():
		return fmt.Sprintf("the store lost records that may have been its events from %d on; it may have done more than it shows", next)
	}
	return ""
}

// lostObject names an object that the session needs and the store has lost, or returns "".
func (s *Service) lostObject(ctx context.Context, id string) (string, error) {
	err := transfer.CheckObjects(ctx, s.Store, id)
	if err == nil || errors.Is(err, journal.ErrUnavailable) || ctx.Err() != nil {
		return "", err
	}
	return "the store lost some of its files or tool outputs: " + err.Error(), nil
}

// markDamaged keeps the stranded events beside the damaged files, cuts them off,
// and appends what was spent in them and then session.damaged.
func (s *Service) markDamaged(ctx context.Context, r *remains, damage string, spent events.UsageAdded, report scrub.Report) error {
	if len(r.stranded) > 0 {
		var lines bytes.Buffer
		for _, record := range r.stranded {
			if record.Data != nil {
				lines.Write(record.Data)
				lines.WriteByte('\n')
			}
		}
		if err := report.Keep(r.id+".jsonl", lines.Bytes()); err != nil {
			return err
		}
		if err := s.Store.Cut(ctx, r.stranded); err != nil {
			return err
		}
	}
	unusable, opening := r.state.Seq == 0, r.state.Opening()
	if unusable {
		opening, damage = r.standIn(), "the store lost the event that created it, so it cannot go on"
	}
	if opening != nil {
		if err := s.append(ctx, r, opening); err != nil {
			return err
		}
	}
	if spent.Usage.Total() > 0 {
		if err := s.append(ctx, r, &spent); err != nil {
			return err
		}
	}
	if err := s.reportAgain(ctx, r); err != nil {
		return err
	}
	s.Log.Error("a session is damaged", "session", r.id, "damage", damage)
	return s.append(ctx, r, &events.SessionDamaged{Detail: damage, Unusable: unusable})
}

// standIn takes the place of a lost session.created, with what the index knew of the session.
func (r *remains) standIn() *events.SessionCreated {
	was := cmp.Or(r.entry, &journal.Entry{}).Session
	return &events.SessionCreated{
		Format: events.FormatVersion, Model: was.Model, Labels: was.Labels, GoalID: was.GoalID, Payer: events.Payer{Batch: was.Batch},
		Place: events.Place{Workdir: was.Workdir, Repo: was.Repo}, Lineage: events.Lineage{Parent: was.Parent},
	}
}

func (s *Service) append(ctx context.Context, r *remains, body events.Body) (err error) {
	e := events.Event{SessionID: r.id, Seq: r.state.Seq + 1, Time: time.Now().UTC(), Node: s.Node, Body: body}
	if r.position, err = s.Store.Append(ctx, e, r.position); err != nil {
		return err
	}
	return r.state.Apply(e)
}
