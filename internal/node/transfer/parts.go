package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"harness-node/events/journal"
	"harness-node/internal/node/archive"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// Part is something beside the sessions that a backup holds, as any number of records.
type Part struct {
	// Kind names its records in the archive. It is a lower-case word.
	Kind string
	// Save gives each record to add.
	Save func(ctx context.Context, add func(record []byte) error) error
	// Restore stores a record, unless it is there already. If it refuses one, the import goes on and says so.
	Restore func(ctx context.Context, record []byte) error
	// BecomesSessions says that its records turn into sessions. They are saved before the sessions,
	// so that none slips between the two, and restored after them. For other parts, on which
	// sessions depend, it is the other way round.
	BecomesSessions bool
}

// TablePart keeps each row of a table as the JSON of what save makes of it.
func TablePart[Row, Saved any](kind string, table *journal.Table[Row], save func(name string, row *Row) Saved, restore func(context.Context, Saved) error) Part {
	return Part{
		Kind: kind,
		Save: func(_ context.Context, add func([]byte) error) error {
			for name, row := range table.All() {
				data, err := json.Marshal(save(name, row))
				if err == nil {
					err = add(data)
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
		Restore: func(ctx context.Context, data []byte) error {
			var saved Saved
			if err := json.Unmarshal(data, &saved); err != nil {
				return request.Invalid("%v", err)
			}
			return restore(ctx, saved)
		},
	}
}

func (s *Service) saveParts(ctx context.Context, out *archive.Writer, becomingSessions bool) error {
	for _, part := range s.Parts {
		if part.BecomesSessions != becomingSessions {
			continue
		}
		if err := part.Save(ctx, func(record []byte) error { return out.Record(part.Kind, record) }); err != nil {
			return fmt.Errorf("%s: %w", part.Kind, err)
		}
	}
	return nil
}

// checkKinds refuses an archive with a part that would be lost here.
func (s *Service) checkKinds(records []archive.Record) error {
	for _, record := range records {
		if !slices.ContainsFunc(s.Parts, func(p Part) bool { return p.Kind == record.Kind }) {
			return request.Invalid("the archive holds %.40q, which this version does not know", record.Kind)
		}
	}
	return nil
}

// restoreParts returns why each record was refused that was.
func (s *Service) restoreParts(ctx context.Context, records []archive.Record, becomingSessions bool) (refused []string, _ error) {
	for _, part := range s.Parts {
		for _, record := range records {
			if record.Kind != part.Kind || part.BecomesSessions != becomingSessions {
				continue
			}
			data, err := record.Bytes()
			if err == nil {
				err = part.Restore(ctx, data)
			}
			if cause, ok := errors.AsType[*refusal.Error](err); ok && cause.Kind != refusal.Unavailable {
				refused = append(refused, part.Kind+": "+request.HideLogins(err.Error()))
			} else if err != nil {
				return refused, fmt.Errorf("%s: %w", part.Kind, err)
			}
		}
	}
	return refused, nil
}
