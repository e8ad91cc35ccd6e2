package repair

import (
	"context"

	"github.com/go-json-experiment/json"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
)

// lostSpend is what the session's own model calls cost in the events that are cut off or lost,
// so that a goal which is resumed does not get that part of its limits again.
//
// The entry of a session at rest has the exact total. Otherwise it is the more of what the entry
// had, and of what the stranded events show with an estimate for one call in the gap.
func (r *remains) lostSpend(w session.World) events.UsageAdded {
	lost := events.UsageAdded{Purpose: events.PurposeWork}
	if r.state.Seq > 0 {
		gap, _ := r.state.LostCall(w)
		lost.Calls, lost.Usage = gap.Calls, gap.Usage
	}
	for _, record := range r.stranded {
		var paid struct {
			Usage events.Usage `json:"usage"`
		}
		ofChild := record.Type == events.TypeChildReported || record.Type == events.TypeChildSpent
		if !ofChild && json.Unmarshal(record.Data, &paid) == nil && paid.Usage.Total() > 0 {
			lost.Calls, lost.Usage = lost.Calls+1, lost.Usage.Add(paid.Usage)
		}
	}
	if r.entry == nil || r.entry.Session.Seq < r.state.Seq {
		return lost
	}
	if known := r.entry.Session.OwnUsage.Since(r.state.OwnUsage); r.entry.Owner == "" || known.Total() > lost.Usage.Total() {
		lost.Usage = known
	}
	return lost
}

// reportAgain gives a session that was cut back the reports of its sub-goals, with what
// they spent. Each reports only once. One that the session still has changes nothing.
func (s *Service) reportAgain(ctx context.Context, r *remains) error {
	children, err := s.Store.List(ctx, journal.Query{Parent: r.id, Limit: journal.MaxLimit})
	if err != nil {
		return err
	}
	for _, entry := range children.Entries {
		child, err := actors.Load(ctx, s.Store, entry.Session.ID)
		if err != nil {
			continue // it is damaged too, and reports that by itself
		}
		if report, given := child.GivenReport(); given {
			if body, _ := r.state.Decide(s.World, report); body != nil {
				if err := s.append(ctx, r, body); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
