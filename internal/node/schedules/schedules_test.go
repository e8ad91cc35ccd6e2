package schedules_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/request"
	"harness-node/internal/node/schedules"
	"harness-node/internal/util/gittest"
	"harness-node/internal/util/must"
)

func yearly(condition string) client.NewSchedule {
	return client.NewSchedule{Cron: "@yearly", Goals: []client.Submission{{Goal: events.Goal{Condition: condition}}}}
}

// backdate stands in for an outage, through which the schedule missed its firings since then.
func backdate(l *nodetest.Lab, change func(*schedules.Record)) {
	must.Do(l.Node.Schedules.Records.Update(l.Ctx, "night", func(old *schedules.Record) (*schedules.Record, error) {
		record := *old
		change(&record)
		return &record, nil
	}))
}

func dueIn(year int) func(*schedules.Record) {
	return func(r *schedules.Record) { r.NextAt = time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC) }
}

func await(l *nodetest.Lab, what string, done func(client.Schedule) bool) (s client.Schedule) {
	must.Eventually(l, what, func() bool {
		s = must.Get(l.Schedule(l.Ctx, "night"))
		return done(s) && l.Node.Schedules.Records.Get("night").TakenAt.IsZero()
	})
	return s
}

func TestMissedFiringsBecomeOneAndARunningBatchSkipsTheNext(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	must.Get(l.PutSchedule(l.Ctx, "night", yearly(`TOOL wait {"signal":"go"}`)))
	backdate(l, dueIn(2000))
	fired := await(l, "a firing", func(s client.Schedule) bool { return s.LastBatch != "" })
	if batch := must.Get(l.Batch(l.Ctx, "night@2000-01-01T00:00:00Z")); !fired.NextAt.After(time.Now()) || batch.Labels["schedule"] != "night" {
		t.Errorf("the schedule is %+v, and its batch %+v", fired, batch)
	}

	backdate(l, dueIn(2001))
	await(l, "a skip", func(s client.Schedule) bool { return s.Skipped == 1 })
	must.Get(l.PauseBatch(l.Ctx, fired.LastBatch))
	backdate(l, dueIn(2002))
	await(l, "a firing beside a paused batch", func(s client.Schedule) bool { return s.Skipped == 0 })
	if batches := nodetest.All(l.Batches(l.Ctx)); len(batches) != 2 {
		t.Errorf("the batches are %+v", batches)
	}
}

// dying counts the batches that it is given, and dies before it stores the first.
type dying struct {
	schedules.Batches
	submitted *atomic.Int64
}

func (d dying) Submit(ctx context.Context, to request.Target, batch client.NewBatch) (client.SubmittedBatch, error) {
	if d.submitted.Add(1) == 1 {
		return client.SubmittedBatch{}, errors.New("killed")
	}
	return d.Batches.Submit(ctx, to, batch)
}

func TestOneNodeTakesAFiringAndAnotherFinishesIt(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	must.Get(l.PutSchedule(l.Ctx, "night", yearly("easy")))
	var submitted atomic.Int64
	var nodes sync.WaitGroup
	backdate(l, dueIn(2000))
	for range 3 {
		other := &schedules.Service{Records: l.Node.Schedules.Records, Batches: dying{l.Node.Batches, &submitted}}
		nodes.Go(func() { _ = other.FireDue(l.Ctx) }) // one may be killed
	}
	if nodes.Wait(); submitted.Load() > 1 {
		t.Errorf("%d nodes took the firing", submitted.Load())
	}
	fired := await(l, "the batch", func(s client.Schedule) bool { return s.LastBatch != "" })
	if batch := must.Get(l.WaitBatch(l.Ctx, fired.LastBatch)); batch.ByStatus[events.StatusAchieved] != 1 {
		t.Errorf("the batch is %+v", batch)
	}
}

func TestAFiringThatIsRefusedSaysWhy(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	must.Get(l.PutSchedule(l.Ctx, "night", yearly("easy")))
	backdate(l, func(r *schedules.Record) {
		dueIn(2000)(r)
		r.Goals = []client.Submission{{Goal: r.Goals[0].Goal, NewSession: client.NewSession{Model: "gone/model"}}}
	})
	await(l, "the refusal", func(s client.Schedule) bool { return strings.Contains(s.Error, "gone/model") })
}

func TestABadScheduleIsRefusedByName(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	for want, spoil := range map[string]func(*client.NewSchedule){
		"cron: \"61 * * * *\"":   func(s *client.NewSchedule) { s.Cron = "61 * * * *" },
		"cron: \"\"":             func(s *client.NewSchedule) { s.Cron = "" },
		"cron: must not name":    func(s *client.NewSchedule) { s.Cron = "TZ=UTC" },
		"at least 1s":            func(s *client.NewSchedule) { s.Cron = "@every -5m" },
		"no date that will come": func(s *client.NewSchedule) { s.Cron = "0 0 30 2 *" },
		"timezone":               func(s *client.NewSchedule) { s.Timezone = "Mars/Olympus" },
		"goals: must not":        func(s *client.NewSchedule) { s.Goals = nil },
		"goals[0]: condition":    func(s *client.NewSchedule) { s.Goals[0].Condition = " " },
		"goals[0]: deadline":     func(s *client.NewSchedule) { s.Goals[0].Deadline = time.Now().Add(time.Hour) },
		"goals[0]: after":        func(s *client.NewSchedule) { s.Goals[0].After = []string{"other"} },
	} {
		asked := yearly("easy")
		spoil(&asked)
		if _, err := l.PutSchedule(l.Ctx, "night", asked); client.StatusOf(err) != 400 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a 400 with %q", err, want)
		}
	}
	if stored := must.Get(l.Schedules(l.Ctx)); len(stored)+len(nodetest.All(l.Batches(l.Ctx))) > 0 {
		t.Errorf("something was stored: %+v", stored)
	}
}

func TestABackupHoldsTheSchedules(t *testing.T) {
	t.Parallel()
	l, other := nodetest.New(t, nodetest.Obey).Start(), nodetest.New(t, nodetest.Obey).Start()
	stored := must.Get(l.PutSchedule(l.Ctx, "night", yearly("easy")))
	backup := must.Get(l.Backup(l.Ctx))
	defer backup.Close()
	must.Get(other.Import(l.Ctx, bytes.NewReader(must.Get(io.ReadAll(backup)))))
	if restored := must.Get(other.Schedule(l.Ctx, "night")); !restored.NextAt.Equal(stored.NextAt) || restored.Goals[0].Condition != "easy" {
		t.Errorf("%+v came back as %+v", stored, restored)
	}
}

func TestAReaderOfAScheduleSeesNoPassword(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	asked := yearly("easy")
	asked.Goals[0].Repo = "http://ann:hunter2@127.0.0.1:1/app.git"
	must.Get(l.PutSchedule(l.Ctx, "night", asked))
	for _, path := range []string{"/schedule", "/schedule/night"} {
		if _, reply := l.Raw("GET", path, ""); strings.Contains(reply, "hunter2") || !strings.Contains(reply, "app.git") {
			t.Errorf("%s gave %s", path, reply)
		}
	}
	if kept := l.Node.Schedules.Records.Get("night").Goals[0].Repo; kept != asked.Goals[0].Repo {
		t.Errorf("its firings would clone %s", kept)
	}
}

func TestOnlyAScheduleMakesTheBatchOfAFiring(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	early := client.NewBatch{ID: "night@2000-01-01T00:00:00Z", Goals: yearly("mine").Goals}
	l.Refused(nodetest.ErrOf(l.SubmitBatch(l.Ctx, early)), 400, "is kept for schedules")
	must.Get(l.PutSchedule(l.Ctx, "night", yearly("easy")))
	backdate(l, dueIn(2000))
	await(l, "a firing", func(s client.Schedule) bool { return s.LastBatch == early.ID })
	must.Get(l.SubmitBatch(l.Ctx, early))
	must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "night@home", Goals: early.Goals}))
}

func TestEachFiringPushesBranchesOfItsOwn(t *testing.T) {
	t.Parallel()
	l, git := nodetest.New(t, nodetest.Obey), gittest.New(t)
	repo := strings.Replace(git.Add("app", "echo main >a; commit first; git checkout -qb release; echo release >a; commit second"), "//", "//"+gittest.User+":"+gittest.Password+"@", 1)
	asked := yearly(`TOOL bash {"command":"cat a made >out"}`)
	first := &asked.Goals[0]
	first.ID, first.Repo, first.Ref, first.Setup, first.Push = "first", repo, "release", "echo setup >made", "deps"
	second := yearly(`TOOL bash {"command":"cp out copy"}`).Goals[0]
	second.Repo, second.After, second.Ref, second.Push = repo, []string{"first"}, "deps", "more"
	asked.Goals = append(asked.Goals, second)
	must.Get(l.Start().PutSchedule(l.Ctx, "night", asked))
	for _, year := range []int{2000, 2001} {
		backdate(l, dueIn(year))
		fired := await(l, "a firing", func(s client.Schedule) bool { return strings.Contains(s.LastBatch, strconv.Itoa(year)) })
		if batch := must.Get(l.WaitBatch(l.Ctx, fired.LastBatch)); batch.ByStatus[events.StatusAchieved] != 2 {
			t.Fatalf("the batch is %+v", batch)
		}
		script := fmt.Sprintf("git show more-%d0101-000000:copy; git rev-list --count release..deps-%[1]d0101-000000", year)
		if got := git.In("app", script); got != "release\nsetup\n1" {
			t.Errorf("%s: %q", script, got)
		}
	}
	if kept := must.Get(l.Schedule(l.Ctx, "night")).Goals[0].Push; kept != "deps" {
		t.Errorf("the schedule now pushes to %s", kept)
	}
}
