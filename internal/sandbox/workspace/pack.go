package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/restic/chunker"
	"golang.org/x/sync/errgroup"
)

const (
	maxChunk = 256 << 10
	// packSize is how many bytes of chunks share one object, and so one synced write.
	packSize = 2 << 20
	// transfers bounds the objects in flight for one operation.
	transfers = 4
)

// cut bounds the size of chunks, which are the unit of sharing. Within the bounds the content
// says where one ends, so an insertion does not change all the chunks after it.
//
// Files are compared by their chunks. So the checkpoints of one session are all cut alike, and
// none of these values can change.
type cut struct{ least, most uint }

var (
	byContent = cut{64 << 10, maxChunk}
	// evenly is for sessions whose first checkpoint was cut that way.
	evenly = cut{128 << 10, 128 << 10}
)

const (
	// polynomial is irreducible, as the rolling hash needs.
	polynomial chunker.Pol = 0x3070a648552613
	// cutBits of the hash are zero where a chunk ends.
	cutBits = 16
)

// chunk is a piece of a file, and its place in a pack.
type chunk struct {
	Sum    digest `json:"sum"`
	Pack   digest `json:"pack"`
	Offset uint32 `json:"offset"`
	Size   uint32 `json:"size"`
}

// packer uploads the chunks that are not stored yet.
type packer struct {
	ctx     context.Context
	blobs   blobs
	uploads *errgroup.Group
	stored  *checkpoint
	known   map[digest]*chunk
	cut     cut
	// pack is being filled, and its chunks learn its name when it is uploaded.
	pack   []byte
	chunks []*chunk
}

func newPacker(ctx context.Context, b blobs, stored *checkpoint) *packer {
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(transfers)
	return &packer{ctx: ctx, blobs: b, uploads: uploads, stored: stored, known: map[digest]*chunk{}, cut: stored.cut()}
}

// add reads up to size bytes of a file.
func (p *packer) add(file io.Reader, size int64) (chunks []*chunk, err error) {
	if size <= int64(p.cut.least) {
		return p.addSmall(file, int(size))
	}
	cutter := chunker.New(io.LimitReader(file, size), polynomial, chunker.WithBoundaries(p.cut.least, p.cut.most), chunker.WithAverageBits(cutBits))
	for size > 0 && p.ctx.Err() == nil {
		p.pack = slices.Grow(p.pack, int(min(size, maxChunk)))
		next, err := cutter.Next(p.pack[len(p.pack):])
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		chunks, size = append(chunks, p.addChunk(next.Data)), size-int64(next.Length)
	}
	return chunks, nil
}

// addSmall is for a file that is one chunk at most. A chunker allocates 512 KiB, also when it is reset.
func (p *packer) addSmall(file io.Reader, size int) ([]*chunk, error) {
	p.pack = slices.Grow(p.pack, size)
	data := p.pack[len(p.pack):][:size]
	switch n, err := io.ReadFull(file, data); {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	case n > 0:
		return []*chunk{p.addChunk(data[:n])}, nil
	}
	return nil, nil
}

// addChunk returns the chunk for data, which add has read into the pack's spare capacity.
// A new chunk joins the pack without a copy. For one that is stored already, the next read
// overwrites data.
func (p *packer) addChunk(data []byte) *chunk {
	sum := sha256.Sum256(data)
	if c := cmp.Or(p.stored.chunk(sum), p.known[sum]); c != nil {
		return c
	}
	c := &chunk{Sum: sum, Offset: uint32(len(p.pack)), Size: uint32(len(data))}
	p.known[sum], p.chunks, p.pack = c, append(p.chunks, c), p.pack[:len(p.pack)+len(data)]
	if len(p.pack) >= packSize {
		p.uploadPack()
	}
	return c
}

func (p *packer) uploadPack() {
	if len(p.pack) == 0 {
		return
	}
	pack, id := p.pack, sha256.Sum256(p.pack)
	for _, c := range p.chunks {
		c.Pack = id
	}
	p.pack, p.chunks = nil, nil
	p.uploads.Go(func() error { return p.blobs.put(p.ctx, id, pack) })
}

// finish returns once every chunk is stored.
func (p *packer) finish() error {
	p.uploadPack()
	interrupted := p.ctx.Err()
	if err := p.uploads.Wait(); err != nil {
		return err
	}
	return interrupted
}

// piece is a chunk at its place in a file.
type piece struct {
	*chunk
	path name
	at   int64
}

// unpack gives write every piece of the tree's files, concurrently and in any order.
// It reads each pack once, so its cost follows the tree and not the history.
func unpack(ctx context.Context, b blobs, files tree, write func(p piece, data []byte) error) error {
	packs := map[digest][]piece{}
	for p, e := range files {
		var at int64
		for _, c := range e.Chunks {
			packs[c.Pack] = append(packs[c.Pack], piece{c, p, at})
			at += int64(c.Size)
		}
	}
	downloads, ctx := errgroup.WithContext(ctx)
	downloads.SetLimit(transfers)
	for id, pieces := range packs {
		downloads.Go(func() error { return unpackOne(ctx, b, id, pieces, write) })
	}
	return downloads.Wait()
}

func unpackOne(ctx context.Context, b blobs, id digest, pieces []piece, write func(piece, []byte) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	pack, err := b.pack(ctx, id)
	if err != nil {
		return err
	}
	for _, p := range pieces {
		end := int64(p.Offset) + int64(p.Size)
		if end > int64(len(pack)) {
			return fmt.Errorf("%w: %q lies outside its pack", ErrDamaged, p.path)
		}
		if err := write(p, pack[p.Offset:end]); err != nil {
			return err
		}
	}
	return nil
}
