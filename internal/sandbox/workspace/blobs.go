package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"harness-node/actors"
)

// objectPrefix sets a workspace's objects apart from the session's others.
const objectPrefix = "ws-"

// ErrDamaged means that a stored checkpoint is not what its name or its format promises.
var ErrDamaged = errors.New("damaged checkpoint")

// digest is the SHA-256 of some bytes. A checkpoint's ID is the digest of its manifest.
type digest [sha256.Size]byte

func (d digest) String() string { return hex.EncodeToString(d[:]) }

func (d digest) object() string { return objectPrefix + d.String() }

func (d digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

func (d *digest) UnmarshalText(text []byte) error {
	if len(text) == hex.EncodedLen(len(d)) {
		if _, err := hex.Decode(d[:], text); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%w: %.80q is not a digest", ErrDamaged, text)
}

// The codecs are made on first use, as a node that only runs workdirs needs none.
// Their constructors fail on bad options alone.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithWindowSize(1<<20), zstd.WithEncoderConcurrency(transfers), zstd.WithLowerEncoderMem(true))
		return encoder
	})
	packDecoder     = decoderUpTo(2 * packSize)
	manifestDecoder = decoderUpTo(maxManifest)
)

func decoderUpTo(limit uint64) func() *zstd.Decoder {
	return sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(limit))
		return decoder
	})
}

// blobs keeps one session's manifests and packs, compressed, under the digests of their plain bytes.
type blobs struct {
	objects   actors.Objects
	sessionID string
	// cache may be nil.
	cache *weakMap[[]byte]
}

func (b blobs) put(ctx context.Context, id digest, plain []byte) error {
	return b.objects.PutObject(ctx, b.sessionID, id.object(), compressor().EncodeAll(plain, nil))
}

// Reader is where stored objects come from: a store, or an archive on its way into one.
type Reader interface {
	GetObject(ctx context.Context, sessionID, name string) ([]byte, error)
}

func fetch(ctx context.Context, objects Reader, sessionID string, id digest, decoder *zstd.Decoder) ([]byte, error) {
	stored, err := objects.GetObject(ctx, sessionID, id.object())
	if err != nil {
		return nil, fmt.Errorf("object %s: %w", id.object(), err)
	}
	plain, err := decoder.DecodeAll(stored, nil)
	if err != nil || sha256.Sum256(plain) != id {
		return nil, fmt.Errorf("%w: object %s does not match its name", ErrDamaged, id.object())
	}
	return plain, nil
}
