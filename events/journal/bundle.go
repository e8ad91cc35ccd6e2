package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sync/singleflight"

	"harness-node/events"
)

// A stored session costs the server two subjects in memory and two synced writes, which is too
// much for a long backlog. So sessions that have only been created can be stored packed: many in
// one message, a bundle, which holds the first event and the entry of each.
//
// A packed session is read like any other. The first write to one unpacks its whole bundle,
// which is then removed. So whatever a bundle holds is current for as long as it is stored.
type bundles struct {
	*stream
	packer
	copies    *secondCopies
	unpacking singleflight.Group
	// recent holds some that have been decoded, since a session is often read several times in a row.
	recent [16]atomic.Pointer[bundle]
}

type bundle struct {
	subject string
	at      Position
	members []member
}

// member is one packed session.
type member struct {
	session
	// since is how far the index had come when it was packed. A value up to there is from an earlier session with its ID.
	since Revision
	// value is the JSON of its indexValue, and event that of its first event.
	value, event []byte
}

// encodeMembers gives three lines for each, compressed: the ID with since, the value and the event.
func encodeMembers(members []member) []byte {
	buf := getBuffer()
	defer putBuffer(buf)
	for _, m := range members {
		fmt.Fprintf(buf, "%s %d\n%s\n%s\n", m.id, m.since, m.value, m.event)
	}
	return s2.EncodeBetter(nil, buf.Bytes())
}

func (j *Journal) decodeBundle(m message) (*bundle, error) {
	text, err := s2.Decode(nil, m.data)
	b := &bundle{subject: m.subject, at: m.position}
	for err == nil && len(text) > 0 {
		var next member
		var head []byte
		for _, line := range []*[]byte{&head, &next.value, &next.event} {
			*line, text, _ = bytes.Cut(text, []byte("\n"))
		}
		id, digits, _ := bytes.Cut(head, []byte(" "))
		since, notANumber := strconv.ParseUint(string(digits), 10, 64)
		next.since = Revision(since)
		next.session, err = j.locate(string(id))
		b.members, err = append(b.members, next), errors.Join(err, notANumber)
	}
	if err != nil {
		return nil, fmt.Errorf("bundle %s is damaged: %s", m.subject, err.Error())
	}
	return b, nil
}

// first is the session's first event. It has no position yet.
func (m member) first() message {
	return message{subject: m.events.root + m.id + "." + string(events.TypeSessionCreated), data: m.event}
}

// loadBundle gives ErrNotFound for one that has been unpacked.
func (j *Journal) loadBundle(ctx context.Context, at Position) (*bundle, error) {
	slot := &j.bundles.recent[int(at)%len(j.bundles.recent)]
	b := slot.Load()
	if b != nil && b.at == at && j.options.Alone && j.indexCache.hasBundle(at) {
		return b, nil
	}
	m, err := j.bundles.get(ctx, query{From: at})
	if errors.Is(err, ErrNotFound) {
		j.indexCache.dropBundle(at)
	}
	if err != nil || b != nil && b.at == at {
		return b, err
	}
	if b, err = j.decodeBundle(m); err == nil {
		slot.Store(b)
	}
	return b, err
}

// memberOf gives ErrNotFound unless the session is in a bundle that this node knows of.
func (j *Journal) memberOf(ctx context.Context, s session) (member, error) {
	at, err := j.indexCache.bundleOf(ctx, s.key)
	if err != nil {
		return member{}, err
	} else if at == 0 {
		return member{}, ErrNotFound
	}
	b, err := j.loadBundle(ctx, at)
	if err != nil {
		return member{}, err
	}
	return b.member(s.key), nil
}

// member takes the key of a row that names this bundle.
func (b *bundle) member(k key) member {
	return b.members[slices.IndexFunc(b.members, func(m member) bool { return m.key == k })]
}

// orPacked runs read and, if that finds nothing and the session is packed, runs packed in its place.
func (j *Journal) orPacked(ctx context.Context, s session, read func() error, packed func(member) error) error {
	at, err := j.indexCache.bundleOf(ctx, s.key)
	if err != nil {
		return err
	}
	if err := read(); !errors.Is(err, ErrNotFound) || at == 0 && j.options.Alone {
		return err
	}
	if err := j.catchUpBundles(ctx); err != nil {
		return err
	}
	switch m, err := j.memberOf(ctx, s); {
	case errors.Is(err, ErrNotFound):
		return read() // it may have been unpacked meanwhile
	case err != nil:
		return err
	default:
		return packed(m)
	}
}

// eventOr is orPacked for a read of one event.
func (j *Journal) eventOr(ctx context.Context, s session, read func() (message, error)) (found message, err error) {
	err = j.orPacked(ctx, s, func() (err error) { found, err = read(); return err }, func(m member) error { found = m.first(); return nil })
	return found, err
}

// packedSessions asks the store. It comes before a look at the events, to which a session may move meanwhile.
func (j *Journal) packedSessions(ctx context.Context) (ids []string, err error) {
	for m, err := range j.bundles.scan(ctx, 0) {
		if err != nil {
			return nil, err
		}
		b, err := j.decodeBundle(m)
		if err != nil {
			return nil, err
		}
		for _, m := range b.members {
			ids = append(ids, m.id)
		}
	}
	return ids, nil
}
