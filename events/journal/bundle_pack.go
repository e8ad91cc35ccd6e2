package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/events"
)

const (
	// These bound a bundle before it is compressed, and so the wait of whoever unpacks it.
	bundleMembers = 64
	bundleBytes   = 256 << 10
	// After a bundle of at least manyMembers, the next is given time to fill up, until nothing has come for gatherFor.
	manyMembers = 4
	gatherFor   = time.Millisecond
)

// ErrTooLargeToPack means that a session has to be stored by Append and PutEntry.
var ErrTooLargeToPack = errors.New("the session is too large for a bundle")

// packer gathers the sessions that are being packed at the same time.
type packer struct {
	mu      sync.Mutex
	waiting []*packing

	// turn is held by whoever stores a bundle, and guards the rest.
	turn sync.Mutex
	// end is the stream's last position, as far as this node knows, and lastSize the members of its last bundle.
	end      Position
	lastSize int
}

// packing is one call of Pack. Whoever has the turn writes its outcome.
type packing struct {
	member
	done bool
	err  error
}

// Pack stores a new session, which is its first event and its entry, in a bundle with those
// that are packed at the same time. An ID that is taken gives ErrFenced. The event
// reaches the subscribers, and the readers of all sessions, only when it is unpacked.
func (j *Journal) Pack(ctx context.Context, first events.Event, entry Entry) error {
	m, err := j.newMember(first, entry)
	if err != nil {
		return err
	}
	// A session whose entry has been lost is in no cache.
	if _, err := m.events.last(ctx, m.eventFilter()); err == nil {
		return ErrFenced
	} else if !errors.Is(err, ErrNotFound) {
		return err
	}
	if err := j.indexCache.await(ctx); err != nil {
		return err
	}
	p, own := &j.bundles.packer, &packing{member: m}
	p.mu.Lock()
	p.waiting = append(p.waiting, own)
	p.mu.Unlock()

	p.turn.Lock()
	defer p.turn.Unlock()
	for !own.done {
		group := p.take(j.bundleRoom())
		err := j.storeBundle(j.running, group)
		for _, one := range group {
			if one.done = true; one.err == nil {
				one.err = err
			}
		}
	}
	return own.err
}

func (j *Journal) bundleRoom() int { return min(bundleBytes, j.inlineBytes/2) }

func (m member) size() int { return len(m.value) + len(m.event) }

func (j *Journal) newMember(first events.Event, entry Entry) (m member, err error) {
	if m.session, err = j.locate(first.SessionID); err != nil {
		return m, err
	}
	buf := getBuffer()
	defer putBuffer(buf)
	if err := first.Encode(buf); err != nil {
		return m, err
	}
	m.event = bytes.Clone(buf.Bytes())
	v, err := valueOf(entry)
	if err == nil {
		m.value, err = json.Marshal(&v, jsontext.AllowInvalidUTF8(true))
	}
	if err == nil && m.size() > j.bundleRoom() {
		err = ErrTooLargeToPack
	}
	return m, err
}

// take gives the members of the next bundle.
func (p *packer) take(room int) (group []*packing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for before := 0; p.lastSize >= manyMembers && before < len(p.waiting) && len(p.waiting) < bundleMembers; {
		before = len(p.waiting)
		p.mu.Unlock()
		time.Sleep(gatherFor)
		p.mu.Lock()
	}
	for len(p.waiting) > 0 && len(group) < bundleMembers && p.waiting[0].size() <= room {
		room -= p.waiting[0].size()
		group, p.waiting = append(group, p.waiting[0]), p.waiting[1:]
	}
	p.lastSize = len(group)
	return group
}

// storeBundle stores those of the group whose IDs are free. Its write is fenced by the end of the
// stream as of before it looked at them, so no two nodes can pack the same ID.
func (j *Journal) storeBundle(ctx context.Context, group []*packing) error {
	b := &j.bundles
	for stale := !j.options.Alone; ; stale = true {
		if stale {
			state, err := b.state(ctx, "")
			if err != nil {
				return err
			}
			b.end = Position(state.LastSeq)
			if err := errors.Join(j.readBundles(ctx), j.catchUpIndex(ctx)); err != nil {
				return err
			}
		}
		members := j.indexCache.admit(group)
		if len(members) == 0 {
			return nil
		}
		msg := &nats.Msg{Subject: b.root + rand.Text(), Data: encodeMembers(members), Header: nats.Header{}}
		msg.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(uint64(b.end), 10))
		at, err := b.put(ctx, msg)
		if errors.Is(err, ErrFenced) { // what came first may be an attempt of our own whose answer was lost
			var own message
			if own, err = b.last(ctx, msg.Subject); errors.Is(err, ErrNotFound) {
				continue
			}
			at = own.position
		}
		if err != nil {
			return err
		}
		b.end = at
		b.copies.put(message{msg.Subject, at, msg.Data})
		return j.indexCache.addBundle(&bundle{msg.Subject, at, members})
	}
}
