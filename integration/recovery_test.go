//go:build linux

package integration

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

// appendDropper lets each session's journal grow to a length of its own, and loses every append beyond it.
type appendDropper struct {
	mu sync.Mutex
	// next is the length for the next new session.
	next    uint64
	lengths map[string]uint64
	stuck   map[string]bool
}

// copyDroppingAppends copies what a NATS client sends, less the appends that are lost.
func (c *appendDropper) copyDroppingAppends(to io.Writer, from io.Reader) (int64, error) {
	for in := bufio.NewReader(from); ; {
		frame, err := in.ReadBytes('\n')
		if err != nil {
			return 0, err
		}
		if words := strings.Fields(string(frame)); len(words) > 2 && strings.HasSuffix(words[0], "PUB") {
			body := make([]byte, must.Get(strconv.Atoi(words[len(words)-1]))+len("\r\n"))
			if _, err := io.ReadFull(in, body); err != nil {
				return 0, err
			}
			if strings.HasPrefix(words[1], "harness.journal.") && c.loses(body) {
				continue
			}
			frame = append(frame, body...)
		}
		if _, err := to.Write(frame); err != nil {
			return 0, err
		}
	}
}

func (c *appendDropper) loses(body []byte) bool {
	_, data, _ := bytes.Cut(body, []byte("\r\n\r\n"))
	var e events.Event
	must.Do(e.UnmarshalJSON(data))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lengths[e.SessionID] == 0 {
		c.lengths[e.SessionID] = c.next
		c.next++
	}
	if e.Seq > c.lengths[e.SessionID] {
		c.stuck[e.SessionID] = true
	}
	return c.stuck[e.SessionID]
}

func (c *appendDropper) sessionsStuck() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.stuck)
}

// Each session is killed after another append of the same work, which has tools, a compaction, a check and an evaluation.
func TestWorkResumesFromACrashAfterAnyAppend(t *testing.T) {
	slow(t)
	f := newFleet(t, external, 1, workload(0))
	f.model.Window, f.model.Advertise = workloadWindow, true
	n := f.start().nodes[0]
	sample := n.submit(workloadGoal(0))
	n.reaches(sample, events.StatusAchieved)
	whole := n.journal(sample)
	for _, kind := range []events.Type{events.TypeHistoryCompacted, events.TypeGoalChecked, events.TypeGoalEval} {
		if len(eventsOfType(whole, kind)) == 0 {
			t.Fatalf("the work has no %s", kind)
		}
	}
	n.drain()

	// A submission is acknowledged with its second event.
	direct, cuts := n.flags, &appendDropper{next: 2, lengths: map[string]uint64{}, stuck: map[string]bool{}}
	n.flags = []string{"--nats", proxy{target: f.natsAddress, copyDroppingAppends: cuts.copyDroppingAppends}.start(t)}
	n.start()
	var ids []string
	for i := range len(whole) - 2 {
		ids = append(ids, n.submit(workloadGoal(1+i)))
	}
	eventually(t, "every journal is cut", func() bool { return cuts.sessionsStuck() == len(ids) })
	n.kill()

	n.flags = direct
	n.start()
	// A list wakes no session.
	eventually(t, "every goal is achieved", func() bool {
		return len(n.list(client.Filter{Statuses: []events.Status{events.StatusAchieved}})) == 1+len(ids)
	})
	effects := f.ledger.effects()
	for i, id := range ids {
		journal := n.journal(id)
		equal(t, "the event after the cut", journal[2+i].Body.Type(), events.TypeSessionRecovered)
		auditWorkload(n, journal, effects)
	}
}

func TestRestartsWithProgressBetweenThemDoNotStopAGoal(t *testing.T) {
	slow(t)
	const restarts = 10
	// Odd steps make progress, and even ones last until the crash.
	f := newFleet(t, lone, 1, steps(func(_ *fleet, _ request, step int) reply {
		switch {
		case step > 2*restarts:
			return done
		case step%2 == 0:
			return bash(record(tag(step)) + "; " + untilOpened)
		}
		return bash("echo " + tag(step))
	})).start()
	n := f.nodes[0]
	id := n.submit(goal("Outlast ten crashes"))
	for i := range restarts {
		f.awaitEffect(tag(2 + 2*i))
		n.kill()
		n.start()
	}
	n.reaches(id, events.StatusAchieved)
	equal(t, "recoveries", len(eventsOfType(n.journal(id), events.TypeSessionRecovered)), restarts)
}

func TestAGoalThatKeepsCrashingItsNodeIsPausedAndOthersGoOn(t *testing.T) {
	slow(t)
	var fatalCalls, bystanderSteps atomic.Int32
	f := newFleet(t, lone, 1, steps(func(f *fleet, r request, step int) reply {
		switch {
		case f.ledger.opened():
			return done
		case r.Has("Crash the node"):
			fatalCalls.Add(1)
			return reply{Delay: time.Hour}
		}
		bystanderSteps.Add(1)
		return bash("sleep 0.1; echo " + tag(step))
	})).start()
	n := f.nodes[0]
	bystander, fatal := n.submit(goal("Stand by")), n.submit(goal("Crash the node"))
	for crash := range int32(4) {
		// Of three requests, one may be from the process before, and the last follows a result.
		steps := bystanderSteps.Load()
		eventually(t, "both are at work", func() bool { return fatalCalls.Load() > crash && bystanderSteps.Load() >= steps+3 })
		n.kill()
		n.start()
	}
	equal(t, "the reason", n.reaches(fatal, events.StatusPaused).Goal.PauseReason, events.PauseCrashLoop)
	equal(t, "fatal calls", fatalCalls.Load(), 4)

	f.ledger.open()
	n.reaches(bystander, events.StatusAchieved)
	try(n.ResumeGoal(t.Context(), fatal, events.Limits{})).in(t)
	n.reaches(fatal, events.StatusAchieved)
}

func TestTheStoreGrowsInStepWithTheWork(t *testing.T) {
	slow(t)
	const half, hugeBytes = 500, 5_208_895
	f := newFleet(t, lone, 1, steps(func(_ *fleet, _ request, step int) reply {
		switch {
		case step == 2*half+1:
			return bash("seq 760000")
		case step == half, step == 2*half, step == 2*half+2:
			return call("wait", settings{"signal": tag(step)})
		case step == 2*half+3:
			return call("recall", settings{"query": "380000"})
		case step > 2*half:
			return done
		}
		return call("write_file", settings{"path": "notes", "content": fmt.Sprintf("%0200d", step)})
	}))
	f.model.Window, f.model.Advertise, f.settings["journal_sync"] = 8192, true, "interval"
	n := f.start().nodes[0]
	submission := goal("Take a thousand steps")
	submission.Workdir = n.work
	id := n.submit(submission)

	stored := int64(0)
	growthUntil := func(step int) int64 {
		eventually(t, "the goal waits at "+tag(step), func() bool {
			waiting := n.session(id).Waiting
			return waiting != nil && waiting.Detail == tag(step)
		})
		n.drain()
		before := stored
		stored = bytesUnder(n.dir)
		n.start()
		try(n.Signal(t.Context(), id, client.Signal{Name: tag(step)})).in(t)
		return stored - before
	}
	first, second, huge := growthUntil(half), growthUntil(2*half), growthUntil(2*half+2)
	t.Logf("%d steps took %d bytes, as many more %d, and the huge result %d", half, first, second, huge)
	if first > half*4096 || second > first*5/4 || huge > hugeBytes*5/4 {
		t.Error("that is too much")
	}
	n.reaches(id, events.StatusAchieved)
	all := results(n.journal(id))
	if recalled := all[len(all)-1].Content.String(); !strings.Contains(recalled, "380001") {
		t.Errorf("the middle of the huge result was recalled as %.300q", recalled)
	}
}

func bytesUnder(dir string) (total int64) {
	must.Do(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && entry.Name() != "reserve" { // room kept for a full disk, which holds nothing
			total += must.Get(entry.Info()).Size()
		}
		return err
	}))
	return total
}
