package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/events/journal"
)

func beatOf(id events.NodeID, sessions int) heartbeat {
	return heartbeat{Status: Status{Name: id.Name(), ID: id, Sessions: sessions, Capacity: 100}}
}

// listener is a roster and its clock.
type listener struct {
	roster
	now time.Time
}

func listenAs(self events.NodeID) *listener {
	return &listener{roster{self: self, members: map[events.NodeID]member{}}, time.Unix(1e9, 0)}
}

// pass lets time go by while these beats come regularly.
func (l *listener) pass(d time.Duration, beats ...heartbeat) {
	for end := l.now.Add(d); l.now.Before(end); {
		l.now = l.now.Add(beatEvery)
		for _, b := range beats {
			l.hear(b, l.now)
		}
	}
}

var a, b, c = beatOf("a~1", 0), beatOf("b~1", 0), beatOf("c~1", 0)

func TestSilenceMeansDeathOnlyToANodeThatWasListening(t *testing.T) {
	l := listenAs(a.ID)
	expect := func(when string, alive bool) {
		t.Helper()
		if l.alive(b.ID, l.now) != alive {
			t.Errorf("%s: alive is %v", when, !alive)
		}
	}
	l.pass(time.Second, a)
	expect("just after the start", true)
	l.pass(2*time.Second, a)
	expect("never heard in a whole window", false)
	l.pass(time.Second, a, b)
	l.pass(deadAfter-beatEvery, a)
	expect("silent for less than the window", true)
	l.pass(beatEvery, a)
	expect("silent for the window", false)

	l.pass(time.Second, a, b)
	l.pass(10 * time.Second)
	expect("on waking from a freeze", true)
	l.pass(time.Second, a)
	expect("soon after waking", true)
	l.pass(2*time.Second, a)
	expect("a window after waking", false)

	l.hear(heartbeat{Status: b.Status, Left: true}, l.now)
	expect("having left", false)
}

func TestSurvivorsAgreeOnHeirsAndShareThem(t *testing.T) {
	first, second := listenAs(a.ID), listenAs(b.ID)
	draining := beatOf("d~1", 0)
	draining.Draining = true
	first.pass(time.Second, a, b, c, draining, beatOf("full~1", 100))
	second.pass(time.Second, beatOf("full~1", 100), draining, c, b, a)
	shares := map[events.NodeID]int{}
	for i := range 900 {
		mark := journal.Mark{SessionID: events.SessionIDFor(fmt.Sprint(i))}
		heir := first.nextOwner(mark, first.now)
		if other := second.nextOwner(mark, second.now); other != heir {
			t.Fatalf("one chose %s, the other %s", heir, other)
		}
		shares[heir]++
	}
	if len(shares) != 3 || min(shares[a.ID], shares[b.ID], shares[c.ID]) < 250 {
		t.Errorf("the shares are %v", shares)
	}
}

func TestAPinnedSessionGoesToTheLatestRunOfItsNode(t *testing.T) {
	l := listenAs(a.ID)
	l.pass(time.Second, a, b)
	l.pass(beatEvery, a, beatOf("b~2", 0))
	if heir := l.nextOwner(journal.Mark{Pin: "b"}, l.now); heir != "b~2" {
		t.Errorf("got %q", heir)
	}
	if heir := l.nextOwner(journal.Mark{Pin: "c"}, l.now); heir != "" {
		t.Errorf("got %q for a node that is down", heir)
	}
}

func TestASessionStaysWithItsLastNodeWhileThatHasRoom(t *testing.T) {
	l := listenAs(a.ID)
	goesTo := func(lastNode string) (byCommand, byTimer events.NodeID) {
		return l.placeFor(lastNode, l.now), l.nextOwner(journal.Mark{Ticket: events.Ticket{LastNode: lastNode}}, l.now)
	}
	l.pass(time.Second, a, beatOf(b.ID, 99), c)
	for _, last := range []heartbeat{a, b, c} {
		if byCommand, byTimer := goesTo(last.Name); byCommand != last.ID || byTimer != last.ID {
			t.Errorf("a session of %s goes to %s or %s", last.Name, byCommand, byTimer)
		}
	}
	l.pass(2*deadAfter, a, beatOf(b.ID, 100))
	for _, fullOrDown := range []string{b.Name, c.Name} {
		if byCommand, byTimer := goesTo(fullOrDown); byCommand != a.ID || byTimer != a.ID {
			t.Errorf("a session of %s goes to %s or %s", fullOrDown, byCommand, byTimer)
		}
	}
}

func TestABurstOfWorkFillsTheNodesEvenly(t *testing.T) {
	l := listenAs(a.ID)
	l.pass(time.Second, beatOf(a.ID, 90), beatOf(b.ID, 20), c)
	placed := map[events.NodeID]int{}
	for range 100 {
		node := l.placeFor("", l.now)
		l.count(node)
		placed[node]++
	}
	if placed[a.ID] != 0 || placed[b.ID] != 40 || placed[c.ID] != 60 {
		t.Errorf("got %v", placed)
	}
	for range 90 {
		l.count(l.placeFor("", l.now))
	}
	if node := l.placeFor("", l.now); node != "" {
		t.Errorf("%s has room in a full cluster", node)
	}
}

func TestAHeartbeatKeepsItsBytes(t *testing.T) {
	const want = `{"name":"a","id":"a~1","version":"v1","sessions":2,"capacity":3,"draining":false,"left":true}`
	got, err := json.Marshal(heartbeat{Status{Name: "a", ID: "a~1", Version: "v1", Sessions: 2, Capacity: 3}, true})
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestANodeThatDiesIsLostUntilItIsBack(t *testing.T) {
	l := listenAs(a.ID)
	l.pass(3*time.Second, a, b, c)
	died := l.now
	l.hear(heartbeat{Status: c.Status, Left: true}, l.now)
	l.pass(time.Hour, a)
	if lost := l.lost(l.now); len(lost) != 1 || lost[0].Name != "b" || !lost[0].DownSince.Equal(died) {
		t.Errorf("lost: %+v, want b since %v", lost, died)
	}
	again := beatOf("b~2", 0)
	l.pass(time.Second, a, again)
	again.Left = true
	l.hear(again, l.now)
	if l.pass(time.Hour, a); len(l.lost(l.now)) > 0 {
		t.Errorf("after b came back and left, lost: %+v", l.lost(l.now))
	}
}
