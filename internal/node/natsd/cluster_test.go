package natsd

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"harness-node/events/journal"
	"harness-node/internal/util/must"
)

func TestAClusterOutlastsADrainAndAWipedDisk(t *testing.T) {
	t.Parallel()
	peers, files := []string{freeAddress(t), freeAddress(t), freeAddress(t)}, selfSigned(t)
	join := func(i int) *node {
		return start(t, Config{ClusterListen: peers[i], Peers: peers, Listen: freeAddress(t), TLS: files, Secret: testSecret}, t.TempDir())
	}
	nodes := []*node{join(0), join(1), join(2)}
	for _, n := range nodes {
		first := journal.StreamName(n.open(t).journal.Prefix(), 0)
		stream := must.Get(must.Get(jetstream.New(n.Conn)).Stream(t.Context(), first))
		if replicas := stream.CachedInfo().Config.Replicas; replicas != 3 {
			t.Fatalf("the store has %d replicas", replicas)
		}
	}
	w, stream := newWriter(), journal.StreamName(journal.DefaultPrefix, 0)
	check(t, w.append(t.Context(), nodes[0], "first"))
	observeDurably(t, nodes[1].guest(t, Observer, files.clientOptions()...), w)

	leader := 0
	eventually(t, "the stream has a leader", func() bool {
		leader = (leader + 1) % len(nodes)
		return nodes[leader].embedded.current.Load().JetStreamIsStreamLeader(nodeAccount, stream)
	})
	eventually(t, "the leader has stepped down", func() bool { return nodes[leader].StepDown(t.Context()) == nil })
	if nodes[leader].embedded.current.Load().JetStreamIsStreamLeader(nodeAccount, stream) {
		t.Error("it still leads")
	}
	nodes[leader].stop()
	other := (leader + 1) % len(nodes)
	check(t, w.append(t.Context(), nodes[other], "on two replicas"))

	// With another node gone, a write needs the refilled one.
	wiped := join(leader).open(t)
	eventually(t, "the empty disk is refilled", func() bool {
		s := wiped.embedded.current.Load()
		info, err := s.Jsz(nil)
		return err == nil && info.Messages >= w.seq && s.JetStreamIsStreamCurrent(nodeAccount, stream)
	})
	eventually(t, "the other has stepped down", func() bool { return nodes[other].StepDown(t.Context()) == nil })
	nodes[other].stop()
	check(t, w.append(t.Context(), wiped, "with the refilled replica"))
	w.verify(t, wiped)
}

func TestAClusterAdmitsOnlyThoseWithItsSecret(t *testing.T) {
	t.Parallel()
	peers := []string{freeAddress(t), freeAddress(t)}
	wantError(t, refusal(t, Config{ClusterListen: peers[0], Peers: peers}, t.TempDir()), SecretVariable)
	wantError(t, refusal(t, Config{ClusterListen: peers[0], Peers: peers, Secret: "short"}, t.TempDir()), SecretVariable)

	member := start(t, Config{ClusterListen: peers[0], Peers: peers, Secret: testSecret}, t.TempDir())
	start(t, Config{ClusterListen: peers[1], Peers: peers, Secret: "not " + testSecret}, t.TempDir())
	eventually(t, "the stranger is turned away", func() bool { return strings.Contains(member.log.String(), "authentication error") })
	s := member.embedded.current.Load()
	if s.NumRemotes() != 0 || admitsAnyone(s.ClientURL(), TLS{}) {
		t.Error("a stranger got in")
	}
	if strings.Contains(member.log.String(), secret(testSecret).password(roleRoute)) {
		t.Error("the log shows a password")
	}
}

func TestALoneStoreDoesNotJoinAClusterInPlace(t *testing.T) {
	t.Parallel()
	dir, w := t.TempDir(), newWriter()
	lone := start(t, Config{}, dir).open(t)
	check(t, w.append(t.Context(), lone, "hello"))
	lone.stop()
	peers := []string{freeAddress(t), freeAddress(t)}
	wantError(t, refusal(t, Config{ClusterListen: peers[0], Peers: peers, Secret: testSecret}, dir), "restore")
	w.verify(t, start(t, Config{}, dir).open(t))
}
