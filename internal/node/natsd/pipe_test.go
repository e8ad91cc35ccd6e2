package natsd

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
)

func TestAPipeDeliversEverythingInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		p, source := newBufferedPipe(ours), rand.NewChaCha8([32]byte{})
		defer p.Close()
		sent := make([]byte, 50*pipeRoom)
		_, _ = source.Read(sent)
		go func() {
			for rest, random := sent, rand.New(source); len(rest) > 0; {
				piece := bytes.Clone(rest[:min(len(rest), 1<<random.IntN(18))])
				_, _ = p.Write(piece)
				clear(piece)
				rest = rest[len(piece):]
			}
		}()
		got := make([]byte, len(sent))
		if _, err := io.ReadFull(theirs, got); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("other bytes arrived (%v)", err)
		}
	})
}

func TestAPipeThatIsNotReadFillsAndThenEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, _ := net.Pipe()
		p := newBufferedPipe(ours)
		time.Sleep(time.Hour) // an idle one stays open
		began, taken := time.Now(), 0
		for n, err := 0, error(nil); err == nil; taken += n {
			n, err = p.Write(make([]byte, 1024))
		}
		if waited := time.Since(began); waited != nats.DefaultFlusherTimeout || taken < pipeRoom || taken > 2*pipeRoom {
			t.Errorf("it took %d bytes, and failed after %v", taken, waited)
		}
		if _, err := p.Read(make([]byte, 1)); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("its reader is told %v, and so may not reconnect", err)
		}
	})
}

// The client drops a connection whose handshake has failed, and does not close it.
// The bubble fails the test if that leaves a goroutine.
func TestAPipeThatIsDroppedLeavesNothingRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		_, _ = newBufferedPipe(ours).Write([]byte("PING"))
		if _, err := io.ReadFull(theirs, make([]byte, len("PING"))); err != nil {
			t.Error(err)
		}
	})
}
