package workspace

import (
	"context"
	"sync"
	"weak"
)

// packCache spares a reader of single files the fetching of a whole pack for each. Neighbouring
// files share a pack, and are read in a row. The cache keeps no pack from the garbage collector,
// since a comparison is held for as long as its check runs, by each of many sessions.
type packCache struct {
	mu    sync.Mutex
	packs map[digest]weak.Pointer[[]byte]
}

func (b blobs) withPackCache() blobs {
	b.cache = &packCache{packs: map[digest]weak.Pointer[[]byte]{}}
	return b
}

// pack returns a pack's plain bytes, which must not be changed.
func (b blobs) pack(ctx context.Context, id digest) ([]byte, error) {
	if cached := b.cache.find(id); cached != nil {
		return *cached, nil
	}
	pack, err := fetch(ctx, b.objects, b.sessionID, id, packDecoder())
	if err == nil {
		b.cache.add(id, &pack)
	}
	return pack, err
}

func (c *packCache) find(id digest) *[]byte {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.packs[id].Value()
}

func (c *packCache) add(id digest, pack *[]byte) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.packs[id] = weak.Make(pack)
	}
}
