package natsd

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/events/journal"
	"harness-node/internal/node/natsd/scrub"
	"harness-node/internal/node/storetest"
	"harness-node/internal/util/must"
)

// trio is a cluster whose one session has events in two files.
type trio struct {
	*testing.T
	peers, dirs []string
	nodes       []*node
	writer      *writer
}

func newTrio(t *testing.T) *trio {
	t.Parallel()
	c := &trio{T: t, writer: newWriter()}
	for range 3 {
		c.peers, c.dirs = append(c.peers, freeAddress(t)), append(c.dirs, t.TempDir())
	}
	c.nodes = []*node{start(t, c.config(0), c.dirs[0])}
	eventually(t, "a node on its own says so", func() bool { return c.nodes[0].Trouble().Kind == client.TroubleNoQuorum })
	c.nodes = append(c.nodes, start(t, c.config(1), c.dirs[1]), start(t, c.config(2), c.dirs[2]))
	for _, n := range c.nodes {
		c.ready(n.open(t))
	}
	for i := range 24 {
		check(t, c.writer.append(t.Context(), c.nodes[0], note(i)+strings.Repeat("x", 200_000)))
	}
	return c
}

func (c *trio) config(i int) Config {
	return Config{ClusterListen: c.peers[i], Peers: c.peers, Secret: testSecret}
}

func (c *trio) ready(n *node) *node {
	eventually(c.T, "the node is ready", func() bool { return n.Trouble() == client.Trouble{} })
	return n
}

// events counts those that a node's own replica holds.
func (c *trio) events(i int) uint64 {
	streams, _, _ := c.nodes[i].embedded.current.Load().describe()
	for _, s := range streams {
		if s.Name == journal.StreamName(journal.DefaultPrefix, 0) {
			return s.State.Msgs
		}
	}
	return 0
}

func (c *trio) leave(i int) {
	eventually(c.T, "it has every event", func() bool { return c.events(i) == c.writer.seq })
	eventually(c.T, "it has stepped down", func() bool { return c.nodes[i].StepDown(c.Context()) == nil })
	c.nodes[i].stop()
}

// comeBack starts a node, which has to be whole once it is ready, and to have that many reports.
func (c *trio) comeBack(i, reports int) {
	c.Helper()
	c.nodes[i] = c.ready(start(c.T, c.config(i), c.dirs[i])).open(c.T)
	if got := c.events(i); got != c.writer.seq {
		c.Fatalf("it is ready with %d of %d events", got, c.writer.seq)
	}
	if got := must.Get(c.nodes[i].Damage()); len(got) != reports || len(c.nodes[i].embedded.setAside()) > 0 {
		c.Fatalf("the reports are %+v, and the old replica may still be there", got)
	}
}

func TestADamagedReplicaIsRebuiltFromItsPeers(t *testing.T) {
	c := newTrio(t)
	for i, harm := range []storetest.Harm{storetest.Smash, storetest.Cut} {
		c.leave(i)
		storetest.Damage(t, c.dirs[i], "JOURNAL", note(9+13*i), harm)
		c.comeBack(i, 1)
	}
	// The two that were rebuilt are now all that there is.
	c.leave(2)
	c.writer.verify(t, c.nodes[0])
	c.nodes[1].stop()
	eventually(t, "the last node has no quorum", func() bool { return c.nodes[0].Trouble().Kind == client.TroubleNoQuorum })

	// With no peer to ask, a damaged node keeps its replica and does not start.
	c.nodes[0].stop()
	storetest.Damage(t, c.dirs[0], "JOURNAL", note(3), storetest.Smash)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := Start(ctx, Options{Config: c.config(0), Dir: c.dirs[0]}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the start gave %v", err)
	}
	if aside := must.Get(filepath.Glob(filepath.Join(c.dirs[0], damagedFolder, "*", asideFolder))); len(aside) != 1 {
		t.Errorf("the replicas set aside are %v", aside)
	}
}

// They must keep their votes and the list of the streams, or they may elect an empty leader.
func TestTwoReplicasAreRebuiltFromTheThird(t *testing.T) {
	c := newTrio(t)
	c.leave(0)
	c.leave(1)
	storetest.Damage(t, c.dirs[1], "JOURNAL", note(5), storetest.Smash)
	kept := func() []string {
		groups := filepath.Join(c.dirs[0], "cluster/jetstream/*/_js_")
		return append(must.Get(filepath.Glob(groups+"/*/tav.idx")), must.Get(filepath.Glob(groups+"/_meta_/msgs/*.blk"))...)
	}
	before := kept()
	storetest.Damage(t, c.dirs[0], "JOURNAL", note(3), storetest.Smash)
	store := filepath.Join(c.dirs[0], "cluster", "jetstream")
	report := must.Get(scrub.Run(store, filepath.Join(c.dirs[0], damagedFolder), scrub.Known{})).Report
	check(t, os.RemoveAll(filepath.Join(c.dirs[0], witnessFolder))) // checkFiles forgets the positions too
	for range 2 {
		check(t, moveAside(store, report))
		if after := kept(); len(before) < 4 || !slices.Equal(before, after) || len(storetest.Blocks(c.dirs[0], "")) > 0 {
			t.Fatalf("of %v, %v are left, or a stream's files are", before, after)
		}
	}
	var starting sync.WaitGroup // neither gets its streams before both are up
	starting.Go(func() { c.comeBack(0, 1) })
	c.comeBack(1, 1)
	starting.Wait()
	c.writer.verify(t, c.nodes[2])
}

func TestAReplicaWithADamagedRaftFileIsRebuilt(t *testing.T) {
	c := newTrio(t)
	for i, pattern := range []string{"_meta_/snapshots/*", "S-*/snapshots/*"} {
		c.leave(i)
		for _, file := range must.Get(filepath.Glob(filepath.Join(c.dirs[i], "cluster/jetstream/*/_js_", pattern))) {
			check(t, os.WriteFile(file, storetest.Flip(must.Get(os.ReadFile(file)), 25), 0o600))
		}
		c.comeBack(i, 1)
	}
}

func TestAStoppedReplicaComesBackByItself(t *testing.T) {
	c := newTrio(t)
	stopped := c.nodes[2].embedded.current.Load()
	if c.nodes[2].StopReplica(); c.nodes[2].Trouble().Kind != client.TroubleDiskFull {
		t.Errorf("its trouble is %+v", c.nodes[2].Trouble())
	}
	check(t, c.writer.append(t.Context(), c.nodes[0], "meanwhile"))
	eventually(t, "it has a new server, with every event", func() bool {
		return c.nodes[2].embedded.current.Load() != stopped && c.events(2) == c.writer.seq
	})
	if reports := must.Get(c.ready(c.nodes[2]).Damage()); len(reports) > 0 {
		t.Errorf("the reports are %+v", reports)
	}
}

// Under another name it would join as a stranger, with no replica, and seem to be ready.
func TestAReplicaKeepsItsNameThroughDamage(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"name", "name.copy"} {
		dir, c := t.TempDir(), Config{ClusterListen: "127.0.0.1:6222"}
		must.Get(replicaName(c, dir))
		check(t, os.WriteFile(filepath.Join(dir, file), []byte("127.0.0.1:6223"), 0o600))
		wantError(t, errOf(replicaName(Config{ClusterListen: "127.0.0.2:6222"}, dir)), "differ")
		for range 2 {
			if name := must.Get(replicaName(c, dir)); name != c.ClusterListen {
				t.Errorf("after damage to %s it is %s", file, name)
			}
		}
	}
}

func errOf(_ string, err error) error { return err }

func TestAReplicaThatLacksAWholeFileIsRebuilt(t *testing.T) {
	c := newTrio(t)
	c.leave(0)
	check(t, os.Remove(storetest.Blocks(c.dirs[0], "JOURNAL")[0]))
	c.comeBack(0, 1)

	// After a kill, a file may be gone because the server has just removed it. The peers tell which.
	kill := func(i int) {
		var layout []byte
		file := filepath.Join(c.dirs[i], witnessFolder, ".layout")
		eventually(t, "the node has noted its files", func() bool {
			layout, _ = os.ReadFile(file)
			return bytes.Contains(layout, []byte("JOURNAL_0/msgs/2.blk"))
		})
		if i == 2 {
			check(t, c.nodes[0].journal.Delete(t.Context(), c.writer.id))
			c.writer = newWriter()
			check(t, c.writer.append(t.Context(), c.nodes[0], "hello"))
		}
		c.leave(i)
		check(t, os.WriteFile(file, layout, 0o600))
	}
	kill(1)
	check(t, os.Remove(storetest.Blocks(c.dirs[1], "JOURNAL")[0]))
	c.comeBack(1, 1)
	kill(2)
	c.comeBack(2, 0)
}
