package journal

import (
	"bytes"
	"context"
	"io"

	"github.com/go-json-experiment/json"

	"harness-node/events"
)

// reference stands in the stream for the body of an event that is too large for a message.
type reference struct {
	Of     events.Type `json:"-"`
	Object string      `json:"event_object"`
	Bytes  int         `json:"event_bytes"`
}

func (r *reference) Type() events.Type { return r.Of }

// ReadOption changes what a reader gets.
type ReadOption int

// ByReference leaves in the store an event that is too large for a message. The record's
// Data is then only its envelope, and OpenEvent reads the whole.
const ByReference ReadOption = 1

// object returns the object that holds the event, if Data only refers to it.
func (r Record) object() (object, bool) {
	var ref reference
	// A tool's arguments may hold the same bytes, so only decoding settles it.
	refers := bytes.Contains(r.Data, []byte(`,"event_object":"`)) && json.Unmarshal(r.Data, &ref) == nil && ref.Object != ""
	return object{r.SessionID, kindEvent, ref.Object}, refers
}

// IsReference reports whether the record's event was left in the store: see ByReference.
func (r Record) IsReference() bool {
	_, refers := r.object()
	return refers
}

// OpenEvent returns a reader of the record's whole JSON, and its size. The reader holds one message at a time.
func (j *Journal) OpenEvent(ctx context.Context, r Record) (io.Reader, int64, error) {
	if o, refers := r.object(); refers {
		return j.open(ctx, o)
	}
	return bytes.NewReader(r.Data), int64(len(r.Data)), nil
}
