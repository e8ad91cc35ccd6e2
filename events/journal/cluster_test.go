package journal_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/natsd"
	"harness-node/internal/util/must"
)

// TestMain lets the test binary stand in for a node: `replica DIR ADDRESS PEERS`.
func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == "replica" {
		if _, err := startReplica(os.Args[2], os.Args[3], strings.Split(os.Args[4], ",")); err != nil {
			log.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, os.Stdin) // it ends with the test's process
		return
	}
	os.Exit(m.Run())
}

func startReplica(dir, address string, peers []string) (*natsd.Link, error) {
	c := natsd.Config{ClusterListen: address, Peers: peers, Secret: "a secret of more than sixteen bytes"}
	return natsd.Start(context.Background(), natsd.Options{Config: c, Dir: dir, SyncAlways: true})
}

// startCluster runs one server in this process, and two, by name, in processes of their own.
func startCluster(t *testing.T) (*natsd.Link, map[string]*os.Process) {
	var peers []string
	for range 3 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		peers = append(peers, l.Addr().String())
		l.Close()
	}
	others := map[string]*os.Process{}
	for _, address := range peers[1:] {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "replica", t.TempDir(), address, strings.Join(peers, ","))
		cmd.Stderr = os.Stderr
		check(t, errOf(cmd.StdinPipe()))
		check(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
		others[address] = cmd.Process
	}
	link, err := startReplica(t.TempDir(), peers[0], peers)
	check(t, err)
	t.Cleanup(link.Close)
	return link, others
}

func TestAppendsAndFollowersOutlastTheDeathOfTheLeader(t *testing.T) {
	const each = 40
	t.Parallel()
	link, others := startCluster(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*longEnough)
	defer cancel()
	j, err := journal.Open(ctx, link.Conn, journal.Options{Partitions: 1})
	check(t, err)
	defer j.Close()
	js, err := jetstream.New(link.Conn)
	check(t, err)
	var leader *os.Process
	must.Eventually(t, "another process leads", func() bool {
		_ = link.StepDown(ctx) // who leads is checked next
		if stream, err := js.Stream(ctx, journal.StreamName(j.Prefix(), 0)); err == nil {
			leader = others[stream.CachedInfo().Cluster.Leader]
		}
		return leader != nil
	})

	var group errgroup.Group
	var writers [6]writer
	var followed [len(writers)][]journal.Record
	for i := range writers {
		w := &writers[i]
		w.id = events.NewSessionID()
		check(t, w.append(ctx, j, "first"))
		group.Go(func() (err error) { followed[i], err = upTo(j.Follow(ctx, w.id, 0), each); return err })
	}
	for i := range writers {
		group.Go(func() (err error) {
			for w := &writers[i]; w.seq < each && err == nil; {
				if err = w.append(ctx, j, "hello"); err == nil && i == 0 && w.seq == each/4 {
					err = leader.Kill()
				}
			}
			return err
		})
	}
	// Two nodes pack the same sessions meanwhile, and each unpacks some.
	second := must.Get(journal.Open(ctx, link.Conn, journal.Options{}))
	defer second.Close()
	var packed [12]atomic.Int64
	for _, node := range []*journal.Journal{j, second} {
		group.Go(func() error {
			for i := range packed {
				id := events.SessionIDFor(strconv.Itoa(i))
				err := node.Pack(ctx, said(id, 1, "packed"), journal.Entry{Session: events.Session{ID: id, CreatedAt: time.Now()}})
				if err == nil {
					packed[i].Add(1)
					_, err = node.Append(ctx, said(id, 2, "next"), 0)
				}
				if err != nil && !errors.Is(err, journal.ErrFenced) {
					return err
				}
			}
			return nil
		})
	}
	check(t, group.Wait())
	for i := range packed {
		if wantRun(t, all(t, second.Read(ctx, events.SessionIDFor(strconv.Itoa(i)), 0)), 1, 2); packed[i].Load() != 1 {
			t.Errorf("a session was packed %d times", packed[i].Load())
		}
	}
	for i, w := range writers {
		wantRun(t, all(t, j.Read(ctx, w.id, 0)), 1, each)
		wantRun(t, followed[i], 1, each)
		w.at--
		wantErr(t, w.append(ctx, j, "stale"), journal.ErrFenced)
	}

	id := events.NewSessionID()
	check(t, errOf(j.Import(ctx, id, history(id, 600, nil))))
	wantRun(t, all(t, j.Read(ctx, id, 0)), 1, 600)
	check(t, j.Delete(ctx, id))
	wantErr(t, errOf(j.Last(ctx, id)), journal.ErrNotFound)
}
