package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
)

// object is the address of a value of any size. NATS's own object store would cost
// two syncs for each put and a consumer for each get, and cannot list by session.
type object struct {
	sessionID, kind, token string
}

// The kinds of object.
const (
	kindNamed  = "named"
	kindEvent  = "event"
	kindLatest = "latest"
	kindChunk  = "chunk"
	kindUses   = "uses"
)

// An object's message opens with one of these bytes. Its value follows, or a manifest, or the ID
// of the pool that has the object.
const (
	formInline  = 'v'
	formChunked = 'm'
	formLink    = 'l'
)

// manifest describes a value that lies in chunks. It is stored last, so a value is whole or absent.
type manifest struct {
	Upload string `json:"upload"`
	Bytes  int64  `json:"bytes"`
	// pool is all that is set for a link.
	pool string
}

// errChunkGone means that a value was replaced or removed while it was being read.
var errChunkGone = errors.New("a part of the object is gone")

func (j *Journal) subject(o object) string {
	return j.objects.root + o.sessionID + "." + o.kind + "." + o.token
}

// chunkRoot begins the subjects of an upload's chunks. Each ends in its offset.
func (j *Journal) chunkRoot(o object, m manifest) string {
	return j.subject(object{o.sessionID, kindChunk, m.Upload}) + "."
}

// write stores a value of any size. The chunks of a large one go first, under a new name,
// and its manifest last. The old chunks are freed only after that, so a crash at any point
// leaves either the old value or the new one whole.
func (j *Journal) write(ctx context.Context, o object, r io.Reader) error {
	buf := getBuffer()
	defer putBuffer(buf)
	buf.WriteByte(formInline)
	if n, err := buf.ReadFrom(io.LimitReader(r, int64(j.inlineBytes))); err != nil {
		return err
	} else if n == int64(j.inlineBytes) {
		m, err := j.upload(ctx, o, io.MultiReader(bytes.NewReader(buf.Bytes()[1:]), r))
		if err != nil {
			return errors.Join(err, j.dropChunks(ctx, o, m))
		}
		buf.Reset()
		buf.WriteByte(formChunked)
		if err := json.MarshalWrite(buf, m); err != nil {
			return err
		}
	}
	return j.replace(ctx, o, func() error {
		return j.putPart(ctx, o, j.subject(o), buf.Bytes())
	})
}

// putPart stores one message of an object. Only a named object waits for room: the other
// kinds are written by a session's actor, which has to stay free for an abort.
func (j *Journal) putPart(ctx context.Context, o object, subject string, data []byte) error {
	if o.kind == kindNamed && j.options.AwaitRoom != nil {
		if err := j.options.AwaitRoom(ctx, o.sessionID, len(data)); err != nil {
			return err
		}
	}
	_, err := j.objects.put(ctx, &nats.Msg{Subject: subject, Data: data})
	return err
}

func (j *Journal) upload(ctx context.Context, o object, r io.Reader) (manifest, error) {
	m := manifest{Upload: rand.Text()}
	chunk := getBuffer()
	defer putBuffer(chunk)
	for {
		chunk.Reset()
		n, err := chunk.ReadFrom(io.LimitReader(r, int64(j.inlineBytes)))
		if n == 0 || err != nil {
			return m, err
		}
		subject := j.chunkRoot(o, m) + strconv.FormatInt(m.Bytes, 10)
		if err := j.putPart(ctx, o, subject, chunk.Bytes()); err != nil {
			return m, err
		}
		m.Bytes += n
	}
}

func (j *Journal) remove(ctx context.Context, o object) error {
	return j.replace(ctx, o, func() error { return j.objects.purge(ctx, j.subject(o)) })
}

// replace runs change, and then frees the chunks of the value that was there.
func (j *Journal) replace(ctx context.Context, o object, change func() error) error {
	_, old, err := j.head(ctx, o)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return j.dropChunks(ctx, o, old)
}

func (j *Journal) dropChunks(ctx context.Context, o object, m manifest) error {
	if m.Bytes == 0 {
		return nil
	}
	return j.objects.purge(context.WithoutCancel(ctx), j.chunkRoot(o, m)+"*")
}

// head returns a small object's value, or a large one's manifest.
func (j *Journal) head(ctx context.Context, o object) (value []byte, m manifest, err error) {
	stored, err := j.objects.last(ctx, j.subject(o))
	if err != nil {
		return nil, m, err
	}
	if encoded, chunked := bytes.CutPrefix(stored.data, []byte{formChunked}); chunked {
		err = json.Unmarshal(encoded, &m)
		return nil, m, err
	}
	if pool, linked := bytes.CutPrefix(stored.data, []byte{formLink}); linked {
		return nil, manifest{pool: string(pool)}, nil
	}
	return bytes.TrimPrefix(stored.data, []byte{formInline}), m, nil
}

func (j *Journal) open(ctx context.Context, o object) (io.Reader, int64, error) {
	value, m, err := j.head(ctx, o)
	if m.pool != "" {
		o.sessionID = m.pool
		value, m, err = j.head(ctx, o)
	}
	if err != nil {
		return nil, 0, err
	}
	return &chunkReader{ctx: ctx, from: j.objects, root: j.chunkRoot(o, m), size: m.Bytes, unread: value}, m.Bytes + int64(len(value)), nil
}

// load reads a whole value. It starts again if the value is replaced while it reads.
func (j *Journal) load(ctx context.Context, o object) ([]byte, error) {
	for retries := 2; ; retries-- {
		r, size, err := j.open(ctx, o)
		if err != nil {
			return nil, err
		}
		value := make([]byte, size)
		if _, err = io.ReadFull(r, value); err == nil {
			return value, nil
		}
		if retries == 0 || !errors.Is(err, errChunkGone) {
			return nil, err
		}
	}
}

// chunkReader reads what is in unread, and then the chunks from offset up to size.
type chunkReader struct {
	ctx          context.Context
	from         *stream
	root         string
	offset, size int64
	unread       []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.offset >= r.size {
			return 0, io.EOF
		}
		chunk, err := r.from.lastSince(r.ctx, r.root+strconv.FormatInt(r.offset, 10), 0)
		if errors.Is(err, ErrNotFound) {
			err = fmt.Errorf("%w, at byte %d", errChunkGone, r.offset)
		}
		if err != nil {
			return 0, err
		}
		r.unread = chunk.data
		r.offset += int64(len(chunk.data))
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
