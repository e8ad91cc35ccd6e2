package workspace

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
)

const (
	// maxManifest bounds a decoded manifest, in bytes.
	maxManifest = 256 << 20
	// maxLayers is beyond what extend can build, as each layer weighs twice the next.
	maxLayers = 32
)

// manifest is the stored form of a checkpoint: changes to an earlier one.
type manifest struct {
	// Over is the checkpoint that the changes apply to; zero is the empty workspace.
	Over digest `json:"over,omitzero"`
	// After is the checkpoint just before. It keeps an ID from coming back when
	// files do, so that an ID names one moment of a session.
	After   string `json:"after,omitzero"`
	Changes tree   `json:"changes"`
	// ByContent is how the files were cut into chunks. Without it, they were cut evenly.
	ByContent bool `json:"by_content,omitzero"`
}

type layer struct {
	id      digest
	changes tree
}

// checkpoint is a workspace at one moment, as layers of changes from the oldest.
type checkpoint struct {
	layers []layer
	// under is the oldest layer of a checkpoint that was loaded. Others share it, and it never changes.
	// Then files are only the changes to it, so use at and tree.
	under     *checkpoint
	files     tree
	cutEvenly bool
	// unsafe is why such a layer could not be written out by itself.
	unsafe error

	// paths and content are nil until index and chunks are called.
	indexing sync.Mutex
	paths    *index
	content  chunkIndex
}

func (c *checkpoint) cut() cut {
	if c.cutEvenly {
		return evenly
	}
	return byContent
}

// id is empty for a workspace that has never held anything.
func (c *checkpoint) id() string {
	if len(c.layers) == 0 {
		return ""
	}
	return c.layers[len(c.layers)-1].id.String()
}

// extend stores changes as the next checkpoint. The new layer absorbs those
// before it that are not twice its weight. Like carries in a counter, that
// keeps both the number of layers and the average upload logarithmic.
func (c *checkpoint) extend(ctx context.Context, b blobs, changes tree) error {
	m, below := manifest{After: c.id(), Changes: changes, ByContent: !c.cutEvenly}, c.layers
	for len(below) > 0 && below[len(below)-1].changes.lighterThan(2*m.Changes.weight()) {
		merged := maps.Clone(below[len(below)-1].changes)
		maps.Copy(merged, m.Changes)
		m.Changes, below = merged, below[:len(below)-1]
	}
	if len(below) > 0 {
		m.Over = below[len(below)-1].id
	} else {
		m.Changes = maps.Clone(m.Changes)
		maps.DeleteFunc(m.Changes, func(_ name, e entry) bool { return e.isZero() })
	}
	plain, err := json.Marshal(m, json.Deterministic(true))
	if err != nil {
		return err
	}
	if len(plain) > maxManifest {
		return errTooMany
	}
	id := sha256.Sum256(plain)
	if err := b.put(ctx, id, plain); err != nil {
		return err
	}
	c.layers = append(c.layers[:len(below)], layer{id, m.Changes})
	c.apply(changes)
	return nil
}

func parseID(id string) (d digest, err error) {
	if id != "" {
		err = d.UnmarshalText([]byte(id))
	}
	return d, err
}

func readManifest(ctx context.Context, objects Reader, sessionID string, id digest) (m manifest, err error) {
	plain, err := fetch(ctx, objects, sessionID, id, manifestDecoder())
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(plain, &m); err != nil {
		return m, fmt.Errorf("%w: manifest %s: %w", ErrDamaged, id, err)
	}
	for p, e := range m.Changes {
		if !e.wellFormed() {
			return m, fmt.Errorf("%w: manifest %s: bad entry for %.200q", ErrDamaged, id, p)
		}
	}
	return m, nil
}

// objects is Needs for a checkpoint that is in memory.
func (c *checkpoint) objects() []string {
	needed := map[string]bool{}
	for _, l := range c.layers {
		needed[l.id.object()] = true
		l.changes.addPacks(needed)
	}
	return slices.Sorted(maps.Keys(needed))
}

func (t tree) addPacks(objects map[string]bool) {
	for _, e := range t {
		for _, c := range e.Chunks {
			objects[c.Pack.object()] = true
		}
	}
}

// Needs returns the names of the objects that a session's checkpoints consist of.
// It reads and checks their manifests, but not the files' content.
func Needs(ctx context.Context, objects Reader, sessionID string, checkpoints []string) ([]string, error) {
	read, needed := map[digest]bool{{}: true}, map[string]bool{}
	for _, id := range checkpoints {
		if IsLocal(id) {
			continue
		}
		next, err := parseID(id)
		if err != nil {
			return nil, err
		}
		for !read[next] {
			m, err := readManifest(ctx, objects, sessionID, next)
			if err != nil {
				return nil, err
			}
			read[next], needed[next.object()] = true, true
			m.Changes.addPacks(needed)
			next = m.Over
		}
	}
	return slices.Sorted(maps.Keys(needed)), nil
}
