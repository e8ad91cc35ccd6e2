// Package schedules submits batches at set times. A schedule is a row in a table that every
// node has. Each node looks for rows that are due, and the table lets one of them take a firing.
package schedules

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/node/transfer"
	"harness-node/internal/refusal"
)

// maxBytes keeps a schedule within one message of the store.
const maxBytes = 512 << 10

// A name has to fit into the IDs of its batches.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// Record is what is stored of a schedule.
type Record struct {
	client.Schedule
	// TakenAt is when a node took on the firing of LastBatch. It is zero once that batch is stored or refused.
	TakenAt time.Time `json:"taken_at,omitzero"`
}

// shown is the schedule without the logins in its repositories' URLs, which only its firings and backups get.
func (r *Record) shown() client.Schedule {
	s := r.Schedule
	s.Goals = slices.Clone(s.Goals)
	for i, goal := range s.Goals {
		s.Goals[i].Repo = request.HideLogins(goal.Repo)
	}
	return s
}

// Batches is where firings go.
type Batches interface {
	// Check refuses what Submit would, and stores nothing.
	Check(ctx context.Context, batch client.NewBatch) error
	// Submit adds nothing when it is given the same batch again.
	Submit(ctx context.Context, to request.Target, batch client.NewBatch) (client.SubmittedBatch, error)
	Get(ctx context.Context, id string) (client.Batch, error)
}

// Service carries out the commands on schedules, and their firings. It is safe for concurrent use.
type Service struct {
	Records *journal.Table[Record]
	Batches Batches
}

// Put stores a schedule. One that keeps its times also keeps its next firing.
func (s *Service) Put(ctx context.Context, name string, asked client.NewSchedule) (client.Schedule, error) {
	stored := client.Schedule{Name: name, NewSchedule: asked}
	times, err := check(stored)
	if err != nil {
		return stored, err
	}
	if err := s.Batches.Check(ctx, batchOf(stored, batchID(name, time.Time{}))); err != nil {
		return stored, err
	}
	err = s.Records.Update(ctx, name, func(old *Record) (*Record, error) {
		record := *cmp.Or(old, &Record{})
		if record.Cron != asked.Cron || record.Timezone != asked.Timezone {
			record.NextAt = times.next(time.Now())
		}
		record.Name, record.NewSchedule, record.Error = name, asked, ""
		stored = record.shown()
		return &record, nil
	})
	return stored, err
}

func check(s client.Schedule) (timetable, error) {
	if !namePattern.MatchString(s.Name) {
		return timetable{}, request.Invalid(`name: must be 1 to 64 letters, digits and "_.-", not %.80q`, s.Name)
	}
	times, err := parseTimetable(s.Cron, s.Timezone)
	if err != nil {
		return times, request.Invalid("%v", err)
	}
	if i := slices.IndexFunc(s.Goals, func(g client.Submission) bool { return !g.Deadline.IsZero() }); i >= 0 {
		return times, request.Invalid("goals[%d]: deadline: a fixed time would be in the past for later firings", i)
	}
	data, err := json.Marshal(s.NewSchedule)
	return times, cmp.Or(err, request.CheckSize("schedule", len(data), maxBytes))
}

// Get reads a schedule from the store, so that it shows what was done through any node.
func (s *Service) Get(ctx context.Context, name string) (client.Schedule, error) {
	var record *Record
	var err error
	if namePattern.MatchString(name) {
		record, err = s.Records.Load(ctx, name)
	}
	if record == nil {
		return client.Schedule{}, cmp.Or(err, refusal.New(refusal.NotFound, "no schedule %.80q", name))
	}
	return record.shown(), err
}

// List gives every schedule by name.
func (s *Service) List(ctx context.Context) ([]client.Schedule, error) {
	records, list := s.Records.Fresh(ctx), []client.Schedule{}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		list = append(list, records[name].shown())
	}
	return list, nil
}

// Delete removes a schedule, and leaves its batches.
func (s *Service) Delete(ctx context.Context, name string) error {
	if _, err := s.Get(ctx, name); err != nil {
		return err
	}
	return s.Records.Update(ctx, name, func(*Record) (*Record, error) { return nil, nil })
}

// Part puts the schedules into backups.
func (s *Service) Part() transfer.Part {
	return transfer.TablePart("schedules", s.Records, func(_ string, r *Record) client.Schedule { return r.Schedule }, s.restore)
}

// restore does not make up for the time since the backup, in which the original may have fired.
func (s *Service) restore(ctx context.Context, saved client.Schedule) error {
	record := Record{Schedule: saved}
	times, err := check(record.Schedule)
	if err != nil {
		return err
	}
	record.NextAt = times.next(time.Now())
	return s.Records.Update(ctx, record.Name, func(old *Record) (*Record, error) { return cmp.Or(old, &record), nil })
}
