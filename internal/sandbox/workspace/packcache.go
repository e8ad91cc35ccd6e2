package workspace

import "context"

// withPackCache spares a reader of single files the fetching of a whole pack for each. Neighbouring
// files share a pack, and are read in a row. The cache keeps no pack from the garbage collector,
// since a comparison is held for as long as its check runs, by each of many sessions.
func (b blobs) withPackCache() blobs {
	b.cache = new(weakMap[[]byte])
	return b
}

// pack returns a pack's plain bytes, which must not be changed.
func (b blobs) pack(ctx context.Context, id digest) ([]byte, error) {
	if cached := b.cache.find(id); cached != nil {
		return *cached, nil
	}
	pack, err := fetch(ctx, b.objects, b.sessionID, id, packDecoder())
	if err == nil {
		b.cache.put(id, &pack)
	}
	return pack, err
}
