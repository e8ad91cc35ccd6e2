package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/events"
)

const (
	// maxLineBytes is above the largest event that a node stores.
	maxLineBytes = 256 << 20
	// maxSilence is several of the node's heartbeats. A stream that is silent for longer is dead.
	maxSilence = time.Minute
)

// FromNow as Stream.From skips the events that are already stored.
const FromNow = "now"

// Stream says which events to follow.
type Stream struct {
	// Session is the one session to follow. Empty means all.
	Session string
	// From is the Cursor of the last update seen, or FromNow. Empty means the first event.
	From string
	// Types, if set, keeps only the events of these types. "goal.*" stands for all that start so.
	Types []string
	// Live adds the text of replies as the model writes it.
	Live bool
	// StoredOnly ends the stream at the last stored event.
	StoredOnly bool
}

// Update is an event or, in a live stream, a delta.
type Update struct {
	// Event is zero if Delta is set.
	Event events.Event
	Delta *events.Delta
	// Cursor resumes the stream behind this update. Within one session it is the event's seq.
	Cursor string
	// JSON is the event or delta as the node sent it, on one line.
	JSON []byte
}

// Follow yields events in order, with no gap or repeat: if the connection breaks
// it resumes where it was. Deltas are not stored, so some may be missed. An error
// ends the sequence, as does ctx, whose error is yielded.
func (c *Client) Follow(ctx context.Context, s Stream) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		f := follower{client: c, stream: s, yield: yield}
		for {
			err := f.connect(ctx)
			if err == nil {
				return
			}
			if !errors.Is(err, errUnreadable) {
				err = f.link.pause(ctx, err)
			}
			if err != nil {
				yield(Update{}, cmp.Or(ctx.Err(), err))
				return
			}
		}
	}
}

var errUnreadable = errors.New("unreadable event stream")

type follower struct {
	client *Client
	// stream.From moves on with each event.
	stream Stream
	link   reconnector
	yield  func(Update, error) bool
}

// frame is one server-sent event. The node puts all of its data on one line.
type frame struct {
	name, id string
	data     []byte
}

// connect reads one response. It returns nil when nothing more is wanted.
func (f *follower) connect(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(maxSilence, cancel)
	defer silence.Stop()

	res, err := f.client.open(ctx, http.MethodGet, "/event?"+f.stream.query().Encode(), "", nil)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	f.link.known = true

	lines := bufio.NewScanner(res.Body)
	lines.Buffer(nil, maxLineBytes)
	var next frame
	for lines.Scan() {
		silence.Stop() // the time that the caller takes is not the node's silence
		if line := lines.Bytes(); len(line) > 0 {
			next.add(line)
		} else if more, err := f.deliver(next); more {
			next = frame{}
		} else {
			return err
		}
		silence.Reset(maxSilence)
	}
	if f.stream.StoredOnly {
		return lines.Err()
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}

func (f *frame) add(line []byte) {
	field, value, _ := bytes.Cut(line, []byte(": "))
	switch string(field) {
	case "event":
		f.name = string(value)
	case "id":
		f.id = string(value)
	case "data":
		f.data = bytes.Clone(value)
	}
}

func (f *follower) deliver(fr frame) (more bool, err error) {
	// A bare id opens every response, even one that then fails each time, so it ends no outage.
	if fr.id == "" || fr.data != nil {
		f.link.connected()
	}
	f.stream.From = cmp.Or(fr.id, f.stream.From)
	update := Update{Cursor: f.stream.From, JSON: fr.data}
	switch {
	case fr.data == nil:
		return true, nil
	case fr.name == "delta":
		err = json.Unmarshal(fr.data, &update.Delta)
	default:
		err = update.Event.UnmarshalJSON(fr.data)
	}
	if err != nil {
		return false, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return f.yield(update, nil), nil
}

func (s Stream) query() url.Values {
	q := url.Values{}
	setIf(q, "session", s.Session, s.Session != "")
	setIf(q, "from", s.From, s.From != "")
	setIf(q, "type", strings.Join(s.Types, ","), len(s.Types) > 0)
	setIf(q, "live", "true", s.Live)
	setIf(q, "follow", "false", s.StoredOnly)
	return q
}
