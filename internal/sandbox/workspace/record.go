package workspace

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// localPrefix begins the IDs that name a record of a workdir's history.
const localPrefix = "local-"

// IsLocal reports whether a checkpoint is one of a workdir, which only its node has.
func IsLocal(checkpoint string) bool { return strings.HasPrefix(checkpoint, localPrefix) }

// record is one entry of a history: what a look at the workdir found changed, or a mark.
// The first look finds everything.
type record struct {
	ID      string `json:"id"`
	Session tree   `json:"session,omitempty"`
	User    tree   `json:"user,omitempty"`
	// Unsure says that the session may have changed the User files first, unseen.
	Unsure bool                 `json:"unsure,omitzero"`
	Clean  map[name]fingerprint `json:"clean,omitempty"`
	// Gap says that the session has worked since the last record where this node could not see it.
	Gap bool `json:"gap,omitzero"`
	// Mark asks for a baseline, which is what the next look finds. Given are the goal's input files.
	Mark  bool   `json:"mark,omitzero"`
	Given []name `json:"given,omitempty"`
}

// step is what is kept in memory of a record.
type step struct {
	id   string
	mark bool
	// undo turns the files back into what they were before the record.
	undo tree
}

func historyIn(dir string) string { return filepath.Join(dir, "history") }

func recordName(n int) string { return "record-" + strconv.Itoa(n) }

// replay reads the records that are on disk.
func (h *history) replay() error {
	for {
		stored, err := os.ReadFile(filepath.Join(h.dir, recordName(len(h.steps))))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		var r record
		plain, err := manifestDecoder().DecodeAll(stored, nil)
		if err == nil {
			err = json.Unmarshal(plain, &r)
		}
		if err != nil {
			return fmt.Errorf("%w: %s in %s: %w", ErrDamaged, recordName(len(h.steps)), h.dir, err)
		}
		h.apply(r)
	}
}

// append stores a record and then applies it. The packs that it names reach the disk first.
func (h *history) append(ctx context.Context, r record) error {
	r.ID, r.Gap = localPrefix+rand.Text(), h.moved
	plain, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if len(plain) > maxManifest {
		return errTooMany
	}
	if err := syncFolder(h.dir); err != nil {
		return err
	}
	if err := diskObjects(h.dir).PutObject(ctx, "", recordName(len(h.steps)), compressor().EncodeAll(plain, nil)); err != nil {
		return err
	}
	if err := syncFolder(h.dir); err != nil {
		return err
	}
	h.apply(r)
	h.moved = false
	return nil
}

func (h *history) apply(r record) {
	files, s := h.files(), step{id: r.ID, mark: r.Mark}
	if h.head != "" {
		h.edits.add(files, r)
		s.undo = make(tree, len(r.Session)+len(r.User))
		for _, changes := range []tree{r.Session, r.User} {
			for p := range changes {
				s.undo[p] = files[p]
			}
		}
	}
	if h.head == "" && !r.Mark || len(s.undo) > 0 {
		h.head = r.ID
	}
	h.tracker.saved.apply(r.Session)
	h.tracker.saved.apply(r.User)
	h.tracker.markClean(s.undo, r.Clean)
	h.steps, h.gap = append(h.steps, s), h.gap || r.Gap
}

func (h *history) index(id string) int {
	for n, s := range slices.Backward(h.steps) { // it is most often the last
		if s.id == id {
			return n
		}
	}
	return -1
}

// at returns the files as the first look from the record numbered n on found them.
// It is false if there has been no such look.
func (h *history) at(n int) (tree, bool) {
	for n < len(h.steps) && h.steps[n].mark {
		n++
	}
	if n >= len(h.steps) {
		return nil, false
	}
	files := maps.Clone(h.files())
	for _, s := range slices.Backward(h.steps[n+1:]) {
		files.apply(s.undo)
	}
	return files, true
}

// signpost is the file that names the workdir's latest history, whichever session's that is.
func (h *history) signpost() string {
	return filepath.Join(h.manager.shared, digest(sha256.Sum256([]byte(h.workdir))).String())
}

// borrow returns what the workdir's latest history last saw, after linking the packs for it
// into this one. So a session reads and stores only what has changed since the one before,
// and yet either can be deleted alone. Whatever goes wrong, there is just nothing to borrow.
func (h *history) borrow() *tracker {
	dir, err := os.ReadFile(h.signpost())
	lender := h.manager.newHistory(string(dir), h.workdir, nil)
	if err != nil || lender.replay() != nil {
		return nil
	}
	linked := map[digest]bool{}
	for _, e := range lender.files() {
		for _, c := range e.Chunks {
			if linked[c.Pack] {
				continue
			}
			err := os.Link(filepath.Join(lender.dir, c.Pack.object()), filepath.Join(h.dir, c.Pack.object()))
			if linked[c.Pack] = true; err != nil && !errors.Is(err, fs.ErrExist) {
				return nil
			}
		}
	}
	lender.tracker.blobs = h.tracker.blobs
	return lender.tracker
}

// lend offers this history to the workdir's next session, which can do without it.
func (h *history) lend() {
	if os.MkdirAll(h.manager.shared, 0o700) == nil {
		_ = os.WriteFile(h.signpost(), []byte(h.dir), 0o600)
	}
}
