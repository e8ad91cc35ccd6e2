package natsd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/client"
	"harness-node/events/journal"
	"harness-node/internal/node/natsd/scrub"
	"harness-node/internal/node/storetest"
	"harness-node/internal/util/must"
)

// notes is a stream that the journal knows nothing of.
func (n *node) notes(t *testing.T) (jetstream.JetStream, jetstream.Stream) {
	js := must.Get(jetstream.New(n.Conn))
	return js, must.Get(js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: "NOTES", Subjects: []string{"notes.>"}}))
}

func note(i int) string { return fmt.Sprintf("note number %02d.", i) }

// storeNotes leaves ten notes in a new data folder.
func storeNotes(t *testing.T) (dir string) {
	dir = t.TempDir()
	n := start(t, Config{}, dir)
	js, _ := n.notes(t)
	for i := 1; i <= 10; i++ {
		must.Get(js.PublishMsg(t.Context(), &nats.Msg{Subject: "notes.x", Header: nats.Header{"Kind": {"note"}}, Data: []byte(note(i))}))
	}
	n.stop()
	return dir
}

func TestDamageCostsOnlyTheRecordsThatItHits(t *testing.T) {
	t.Parallel()
	const recordBytes = 22 + len("notes.x") + 4 + len("NATS/1.0\r\nKind: note\r\n\r\n") + len("note number 01.") + 8
	for name, c := range map[string]struct {
		harm storetest.Harm
		lost []uint64
	}{
		"a flipped bit":   {storetest.Flip, nil},
		"a smashed byte":  {storetest.Smash, []uint64{4}},
		"a cut in a note": {storetest.Cut, []uint64{4, 5, 6, 7, 8, 9, 10}},
		"a cut between":   {func(data []byte, _ int) []byte { return data[:8*recordBytes] }, []uint64{9, 10}},
		"an empty file":   {func([]byte, int) []byte { return nil }, []uint64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}},
		"a zeroed sector": {func(data []byte, at int) []byte { clear(data[at : at+recordBytes]); return data }, []uint64{4, 5}},
		"the first note":  {func(data []byte, _ int) []byte { return storetest.Smash(data, 0) }, []uint64{1}},
		"the last note":   {func(data []byte, _ int) []byte { return storetest.Smash(data, len(data)-1) }, []uint64{10}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := storeNotes(t)
			file := storetest.Damage(t, dir, "NOTES", note(4), c.harm)
			damaged := must.Get(os.ReadFile(file))
			for range 2 { // the second start finds nothing new
				n := start(t, Config{}, dir)
				_, stream := n.notes(t)
				for i := uint64(1); i <= 10; i++ {
					msg, err := stream.GetMsg(t.Context(), i)
					if lost := slices.Contains(c.lost, i); lost != errors.Is(err, jetstream.ErrMsgNotFound) || !lost && string(msg.Data) != note(int(i)) {
						t.Errorf("note %d: %v, %v", i, msg, err)
					}
				}
				if last := stream.CachedInfo().State.LastSeq; last != 10 {
					t.Errorf("the stream ends at %d, so positions would be used again", last)
				}
				reports := must.Get(n.Damage())
				if len(reports) != 1 || reports[0].Pending != (c.lost != nil) {
					t.Fatalf("the reports are %+v", reports)
				}
				if before := reports[0].Losses()["NOTES"]; c.lost == nil && before != 0 || c.lost != nil && before <= slices.Max(c.lost) {
					t.Errorf("the losses are said to lie before %d", before)
				}
				if kept := must.Get(os.ReadFile(filepath.Join(reports[0].Dir, reports[0].Findings[0].File))); !bytes.Equal(kept, damaged) {
					t.Error("the damaged file was not kept as it was")
				}
				n.stop()
			}
		})
	}
}

func TestAFlippedBitIsCorrectedInEveryByteOfARecord(t *testing.T) {
	t.Parallel()
	dir := storeNotes(t)
	file := storetest.Blocks(dir, "NOTES")[0]
	sound := must.Get(os.ReadFile(file))
	for bit := 0; bit < 8*len(sound)/10; bit += 5 {
		data, record := bytes.Clone(sound), []int{0, 4, 9}[bit%3]
		data[record*len(sound)/10+bit/8] ^= 1 << (bit % 8)
		check(t, os.WriteFile(file, data, 0o600))
		report := must.Get(scrub.Run(filepath.Join(dir, "jetstream"), t.TempDir(), nil)).Report
		if len(report.Findings) != 1 || !report.Whole() || !bytes.Equal(must.Get(os.ReadFile(file)), sound) {
			t.Fatalf("bit %d of record %d: %+v", bit, record, report)
		}
	}
}

func TestATornLastWriteIsNoDamage(t *testing.T) {
	t.Parallel()
	dir := storeNotes(t)
	storetest.Damage(t, dir, "NOTES", note(10), func(data []byte, _ int) []byte { return append(data, data[:40]...) })
	n := start(t, Config{}, dir)
	if _, stream := n.notes(t); stream.CachedInfo().State.Msgs != 10 || len(must.Get(n.Damage())) > 0 {
		t.Errorf("%d notes, and the reports %+v", stream.CachedInfo().State.Msgs, must.Get(n.Damage()))
	}
}

func TestADamagedConfigurationLosesNoMessage(t *testing.T) {
	t.Parallel()
	dir, w := t.TempDir(), newWriter()
	n := start(t, Config{}, dir).open(t)
	check(t, w.append(t.Context(), n, "hello"))
	n.stop()
	file := filepath.Join(storetest.Blocks(dir, "JOURNAL")[0], "..", "..", "meta.inf")
	check(t, os.WriteFile(file, storetest.Flip(must.Get(os.ReadFile(file)), 20), 0o600))
	n = start(t, Config{}, dir).open(t)
	if w.verify(t, n); len(must.Get(n.Damage())) != 1 {
		t.Error("the damage was not reported")
	}
}

// The check knows the server's format only by imitation. This holds it against
// whatever a real server leaves after writes, deletions, purges and restarts.
func TestASoundStoreIsNeverTakenForDamaged(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	for range 12 {
		n := start(t, Config{}, dir)
		if reports := must.Get(n.Damage()); len(reports) > 0 {
			t.Fatalf("%+v", reports)
		}
		js, stream := n.notes(t)
		for range 60 {
			subject := fmt.Sprint("notes.", random.IntN(3))
			switch roll := random.IntN(30); {
			case roll == 0:
				check(t, stream.Purge(t.Context()))
			case roll < 4:
				check(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject(subject)))
			default:
				ack := must.Get(js.Publish(t.Context(), subject, make([]byte, random.IntN(1<<random.IntN(20)))))
				if n.Acknowledged(ack.Stream, ack.Sequence); roll == 4 {
					check(t, stream.SecureDeleteMsg(t.Context(), ack.Sequence))
				} else if roll == 5 {
					check(t, stream.DeleteMsg(t.Context(), ack.Sequence))
				}
			}
		}
		n.stop()
	}
}

func TestADamagedReplicaIsRebuiltFromItsPeers(t *testing.T) {
	t.Parallel()
	peers, dirs := []string{freeAddress(t), freeAddress(t), freeAddress(t)}, []string{t.TempDir(), t.TempDir(), t.TempDir()}
	config := func(i int) Config { return Config{ClusterListen: peers[i], Peers: peers, Secret: testSecret} }
	ready := func(n *node) *node {
		eventually(t, "the node is ready", func() bool { return n.Trouble() == client.Trouble{} })
		return n
	}
	leave := func(n *node) {
		eventually(t, "it has stepped down", func() bool { return n.StepDown(t.Context()) == nil })
		n.stop()
	}
	nodes := []*node{start(t, config(0), dirs[0])}
	eventually(t, "a node on its own says so", func() bool { return nodes[0].Trouble().Kind == client.TroubleNoQuorum })
	nodes = append(nodes, start(t, config(1), dirs[1]), start(t, config(2), dirs[2]))
	for _, n := range nodes {
		ready(n.open(t))
	}
	w, stream := newWriter(), journal.StreamName(journal.DefaultPrefix, 0)
	for i := range 20 {
		check(t, w.append(t.Context(), nodes[0], note(i)+strings.Repeat("x", 200_000)))
	}
	for i, harm := range []storetest.Harm{storetest.Smash, storetest.Cut} {
		eventually(t, "it has every event", func() bool { return nodes[i].embedded.current.Load().positions()[stream] == w.seq })
		leave(nodes[i])
		storetest.Damage(t, dirs[i], "JOURNAL", note(9+10*i), harm)
		nodes[i] = ready(start(t, config(i), dirs[i])).open(t)
		streams, _, _ := nodes[i].embedded.current.Load().describe()
		for _, s := range streams {
			if s.Name == stream && s.State.Msgs != w.seq {
				t.Fatalf("it is ready with %d of %d events", s.State.Msgs, w.seq)
			}
		}
		if reports := must.Get(nodes[i].Damage()); len(reports) != 1 || len(nodes[i].embedded.setAside()) > 0 {
			t.Fatalf("the reports are %+v, and the old replica may still be there", reports)
		}
	}
	// The two that were rebuilt are now all that there is.
	leave(nodes[2])
	w.verify(t, nodes[0])
	nodes[1].stop()
	eventually(t, "the last node has no quorum", func() bool { return nodes[0].Trouble().Kind == client.TroubleNoQuorum })

	// With no peer to ask, a damaged node keeps its replica and does not start.
	nodes[0].stop()
	storetest.Damage(t, dirs[0], "JOURNAL", note(3), storetest.Smash)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := Start(ctx, Options{Config: config(0), Dir: dirs[0]}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the start gave %v", err)
	}
	if aside := must.Get(filepath.Glob(filepath.Join(dirs[0], damagedFolder, "*", asideFolder))); len(aside) != 1 {
		t.Errorf("the replicas set aside are %v", aside)
	}
}
