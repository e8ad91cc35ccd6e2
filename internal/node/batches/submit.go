package batches

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"slices"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/request"
	"harness-node/internal/node/sessions"
	"harness-node/internal/refusal"
	"harness-node/internal/util/fields"
	"harness-node/internal/util/parallel"
)

const (
	// The first inOrder goals are stored one by one, since they start as they are stored, unless as many wait before them.
	inOrder = 64
	// parallelWrites is enough to fill one bundle while another is being stored.
	parallelWrites = 128
)

var idPattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.:@+-]*$`)

func checkID(id string) error {
	if len(id) > 128 || !idPattern.MatchString(id) {
		return request.Invalid(`id: must be 1 to 128 bytes of letters, digits and "_.:@+-", not %.140q`, id)
	}
	return nil
}

// submission is one request to add goals.
type submission struct {
	*Service
	client.NewBatch
	scope sessions.Scope
	// existed says that the batch may have goals already, and labels are what it gives to new ones.
	existed bool
	labels  map[string]string
	replies []client.Submitted
	// rounds is the order in which the goals are stored, and repeats marks those that are stored already.
	rounds  [][]int
	repeats []bool
}

// Submit makes a batch or adds to one. It checks every goal before it stores any.
// If the storing is cut short, the same request completes it.
func (s *Service) Submit(ctx context.Context, to request.Target, asked client.NewBatch) (client.SubmittedBatch, error) {
	if asked.ID == "" {
		asked.ID = "batch-" + request.Digest(request.KeyOf(request.CallerOf(ctx).Submitter(), cmp.Or(to.Key, rand.Text())))[:12]
	}
	sub, err := s.plan(ctx, asked)
	if err == nil {
		err = sub.storeAll(ctx)
	}
	if err != nil {
		return client.SubmittedBatch{}, err
	}
	batch, err := s.Get(ctx, asked.ID)
	return client.SubmittedBatch{Batch: batch, Goals: sub.replies}, err
}

// Check refuses what Submit would, and stores nothing.
func (s *Service) Check(ctx context.Context, asked client.NewBatch) error {
	_, err := s.plan(ctx, asked)
	return err
}

func (s *Service) plan(ctx context.Context, asked client.NewBatch) (*submission, error) {
	if err := cmp.Or(s.Sessions.CheckReady(), checkID(asked.ID), checkLimits(asked.BatchLimits), request.CheckLabels(asked.Labels)); err != nil {
		return nil, err
	}
	old, err := s.Records.Load(ctx, asked.ID)
	switch {
	case err != nil:
		return nil, err
	case old == nil && len(asked.Goals) == 0:
		return nil, request.Invalid("goals: must not be empty")
	}
	caller := request.CallerOf(ctx)
	record := updated(old, asked, caller.Submitter())
	if err := caller.CheckOwner(record.Submitter, "batch "+asked.ID); err != nil {
		return nil, err
	}
	sub := &submission{
		Service: s, NewBatch: asked, existed: old != nil, labels: record.Labels, replies: make([]client.Submitted, len(asked.Goals)),
		scope: sessions.Scope{Payer: events.Payer{Batch: asked.ID, Submitter: record.Submitter}, Capped: asked.MaxCostUSD > 0},
	}
	return sub, sub.checkAll(ctx)
}

func updated(old *Record, asked client.NewBatch, submitter string) *Record {
	record := *cmp.Or(old, &Record{CreatedAt: time.Now().UTC(), Submitter: submitter})
	record.BatchLimits = fields.Overlay(record.BatchLimits, asked.BatchLimits)
	if asked.Labels != nil {
		record.Labels = asked.Labels
	}
	return &record
}

func (s *submission) checkAll(ctx context.Context) error {
	names, err := nameGoals(s.Goals)
	if err != nil {
		return err
	}
	for name, i := range names {
		s.replies[i].SessionID = s.scope.SessionID(name)
	}
	if s.rounds, err = order(s.Goals, names); err != nil {
		return err
	}
	s.Sessions.Store.Freshen(ctx)
	s.repeats = make([]bool, len(s.Goals))
	err = parallel.Each(ctx, len(s.Goals), parallelGoals, func(i int) (err error) {
		s.repeats[i], err = s.check(ctx, i, names)
		return inGoal(i, err)
	})
	if err != nil || !s.existed {
		return err
	}
	fresh := map[string][]string{}
	for i, goal := range s.Goals {
		for _, name := range goal.After {
			if id := s.replies[i].SessionID; !s.repeats[i] {
				fresh[id] = append(fresh[id], s.scope.Earlier(name))
			}
		}
	}
	return s.Sessions.CheckCycles(ctx, fresh)
}

// storeAll goes on if the caller hangs up, so that no batch is left half stored.
func (s *submission) storeAll(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	err := s.Records.Update(ctx, s.ID, func(old *Record) (*Record, error) {
		if old != nil && old.Deleting {
			return nil, errDeleting(s.ID)
		}
		if old != nil && old.Submitter != s.scope.Submitter {
			return nil, refusal.New(refusal.Conflict, "id: another token has just made batch %s", s.ID)
		}
		return updated(old, s.NewBatch, s.scope.Submitter), nil
	})
	arrived, activity := time.Now(), s.Sessions.Supervisor.Activity(s.ID)
	firstInLine := activity.Unfinished < activity.AtWork+inOrder
	for _, round := range s.rounds {
		round = slices.DeleteFunc(round, func(i int) bool { return s.repeats[i] })
		store := func(i int) error { return inGoal(i, s.store(ctx, i, arrived.Add(time.Duration(i)*time.Microsecond))) }
		for n := 0; err == nil && firstInLine && n < inOrder && len(round) > 0; n++ {
			err, round = store(round[0]), round[1:]
		}
		if err == nil {
			err = parallel.Each(ctx, len(round), parallelWrites, func(n int) error { return store(round[n]) })
		}
	}
	return err
}

// check reports whether a goal is in the batch already, and otherwise refuses it if it could not be stored.
func (s *submission) check(ctx context.Context, i int, names map[string]int) (repeats bool, err error) {
	// A session that the index lacks is found out when its goal is stored.
	if listed, err := s.Sessions.Store.IsListed(ctx, s.replies[i].SessionID); err != nil {
		return false, err
	} else if listed {
		if repeats, err := s.Sessions.Repeats(ctx, s.replies[i].SessionID, s.Goals[i]); repeats || err != nil {
			return repeats, err
		}
	}
	for _, name := range s.Goals[i].After {
		if _, sent := names[name]; sent {
			continue
		}
		if listed, _ := s.Sessions.Store.IsListed(ctx, s.scope.SessionID(name)); listed {
			continue
		}
		if exists, err := s.Sessions.Store.Exists(ctx, s.scope.SessionID(name)); err != nil || !exists {
			return false, cmp.Or(err, request.Invalid("after: the batch has no goal with the id %.80q", name))
		}
	}
	_, err = s.draft(ctx, i)
	return false, err
}

// draft is made twice for each goal, which takes less than keeping them all in memory.
func (s *submission) draft(ctx context.Context, i int) (sessions.Draft, error) {
	draft, err := s.Sessions.Draft(ctx, s.scope, s.replies[i].SessionID, s.Goals[i])
	return draft, cmp.Or(err, draft.Label(s.labels))
}

func (s *submission) store(ctx context.Context, i int, arrived time.Time) error {
	if record := s.Records.Get(s.ID); record == nil || record.Deleting {
		return errDeleting(s.ID)
	}
	draft, err := s.draft(ctx, i)
	if err == nil {
		s.replies[i], err = s.Sessions.Enqueue(ctx, draft, s.Goals[i], arrived)
	}
	return err
}

// inGoal has a refusal name the goal that it is about.
func inGoal(i int, err error) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refusal.New(refused.Kind, "goals[%d]: %s", i, refused.Message)
	}
	return err
}
