package natsd

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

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
		report := must.Get(scrub.Run(filepath.Join(dir, "jetstream"), t.TempDir(), scrub.Known{})).Report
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

func TestPositionsAreNotUsedAgainAfterAStreamsFilesAreGone(t *testing.T) {
	t.Parallel()
	for _, gone := range []string{"msgs", "."} {
		dir := storeNotes(t)
		check(t, os.RemoveAll(filepath.Join(dir, "jetstream", nodeAccount, "streams", "NOTES", gone)))
		n := start(t, Config{}, dir)
		if _, stream := n.notes(t); stream.CachedInfo().State.LastSeq != 10 || len(must.Get(n.Damage())) != 1 {
			t.Errorf("without %q, the stream is %+v", gone, stream.CachedInfo().State)
		}
	}
}

// The server does not check a consumer's files. It stops a whole stream for a configuration
// that it cannot read, and passes over the messages that a state says were delivered.
func TestDamageToAConsumerCostsNoMessage(t *testing.T) {
	t.Parallel()
	for file, harm := range map[string]func(data []byte){
		"meta.inf": func(data []byte) { storetest.Flip(data, bytes.Index(data, []byte("ack_policy"))) },
		"o.dat":    func(data []byte) { data[5] ^= 2 },
	} {
		dir, queue := t.TempDir(), QueueStream(journal.DefaultPrefix)
		take := func(js jetstream.JetStream, count int) (taken int) {
			consumer, err := js.CreateOrUpdateConsumer(t.Context(), queue, jetstream.ConsumerConfig{Durable: "nodes"})
			check(t, err)
			for msg := range must.Get(consumer.FetchNoWait(count)).Messages() {
				check(t, msg.DoubleAck(t.Context()))
				taken++
			}
			return taken
		}
		n := start(t, Config{}, dir)
		js := must.Get(jetstream.New(n.Conn))
		must.Get(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: queue, Subjects: []string{"queue"}, Retention: jetstream.WorkQueuePolicy}))
		for i := range 4 {
			must.Get(js.Publish(t.Context(), "queue", []byte(note(i))))
		}
		take(js, 1)
		eventually(t, "the first has left the queue", func() bool { return must.Get(js.Stream(t.Context(), queue)).CachedInfo().State.Msgs == 3 })
		n.stop()
		path := filepath.Join(dir, "jetstream", nodeAccount, "streams", queue, "obs", "nodes", file)
		data := must.Get(os.ReadFile(path))
		harm(data)
		check(t, os.WriteFile(path, data, 0o600))
		if taken := take(must.Get(jetstream.New(start(t, Config{}, dir).Conn)), 10); taken != 3 {
			t.Errorf("after damage to %s, %d of 3 messages came", file, taken)
		}
	}
}
