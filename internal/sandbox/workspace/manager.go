// Package workspace gives sessions their files: an operator's folder, or a managed
// workspace whose checkpoints let it follow the session from node to node.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/tools"
)

// Limits bound what a managed workspace keeps. Zero is the default.
type Limits struct {
	MaxBytes     int64 `json:"max_bytes,omitzero"`
	MaxFileBytes int64 `json:"max_file_bytes,omitzero"`
}

const (
	defaultMaxBytes     = 2 << 30
	defaultMaxFileBytes = 512 << 20
)

// Config is what a Manager works with.
type Config struct {
	// Dir holds this node's local copies and private folders, and nothing else.
	Dir string
	// Shared is a folder in which the nodes of one machine tell each other where a workdir's
	// latest history is. Empty means Dir.
	Shared string
	Rules  Rules
	Limits Limits
	Git    Git
	// OnToken, if set, is told of each token that is read for git.
	OnToken func(string)
	// DiskIsShort, if set, has Sweep evict bases to make room.
	DiskIsShort func() bool
	Objects     Store
	Sandbox     *sandbox.Sandbox
	Tools       *tools.Toolbox
}

// Manager is one node's actors.Workspaces. It is safe for concurrent use.
type Manager struct {
	dir         string
	shared      string
	guard       guard
	limits      Limits
	objects     Store
	sandbox     *sandbox.Sandbox
	tools       *tools.Toolbox
	bases       bases
	oldest      oldestLayers
	diskIsShort func() bool

	gitConfig Git
	onToken   func(string)

	mu     sync.Mutex
	locals map[string]*local
}

// New returns a Manager, and removes the scratch folders that a crash left.
func New(c Config) (*Manager, error) {
	m := &Manager{
		dir:       resolve(c.Dir),
		shared:    filepath.Join(cmp.Or(c.Shared, c.Dir), "histories"),
		guard:     newGuard(c.Rules),
		limits:    Limits{cmp.Or(c.Limits.MaxBytes, defaultMaxBytes), cmp.Or(c.Limits.MaxFileBytes, defaultMaxFileBytes)},
		objects:   c.Objects,
		sandbox:   c.Sandbox,
		tools:     c.Tools,
		gitConfig: c.Git,
		onToken:   c.OnToken,
		locals:    map[string]*local{},
	}
	m.bases = bases{dir: filepath.Join(m.dir, "bases"), overlays: m.findSupport(), offered: map[baseKey]*offer{}}
	m.diskIsShort = func() bool { return c.DiskIsShort != nil && c.DiskIsShort() }
	if err := errors.Join(removeAll(m.scratchDir()), os.MkdirAll(m.scratchDir(), 0o700)); err != nil {
		return nil, fmt.Errorf("workspaces: %w", err)
	}
	return m, nil
}

// Create checks where a new session asks to work, and clones repo if it is given.
// With neither, the place is an empty workspace, which costs no write. The caller
// sets the Pin. A session that exists already keeps its files.
func (m *Manager) Create(ctx context.Context, sessionID, workdir, repo string) (events.Place, error) {
	place, _, err := m.Locate(workdir, repo)
	if err != nil || repo == "" {
		return place, err
	}
	made, err := m.Make(ctx, sessionID, Recipe{Repo: repo})
	place.Base = made.Base
	return place, err
}

// Read gives use the path at which the node sees the files of a session that Create or Make has just
// given them. The path is empty for a workspace that began with nothing.
func (m *Manager) Read(ctx context.Context, sessionID string, place events.Place, use func(dir string) error) error {
	if place.Workdir != "" || place.Base == "" {
		return use(place.Workdir)
	}
	l := m.acquire(sessionID)
	defer m.release(l)
	if err := m.bringTo(ctx, sessionID, l, place.Base); err != nil { // the copy may be that of a try which a crash cut short
		return err
	}
	return m.reach(l.dir, use)
}

// Scratch makes a folder that no agent can read, for work in progress.
func (m *Manager) Scratch() (dir string, discard func(), err error) {
	dir, err = os.MkdirTemp(m.scratchDir(), "")
	return dir, func() { _ = removeAll(dir) }, err // the next start tries again
}

func (m *Manager) scratchDir() string { return filepath.Join(m.dir, "scratch") }

func (m *Manager) blobs(sessionID string) blobs {
	return blobs{objects: m.objects, sessionID: sessionID}
}

// newTracker is for the first checkpoint of a session or a pool.
func (m *Manager) newTracker(id string) *tracker {
	return newTracker(m.blobs(id), m.limits, &checkpoint{files: tree{}})
}

func (m *Manager) load(ctx context.Context, sessionID, id string) (*checkpoint, error) {
	return m.oldest.load(ctx, m.blobs(sessionID), id, m.limits.MaxBytes)
}

// acquire keeps a session's local files from being swept until release.
func (m *Manager) acquire(sessionID string) *local {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.locals[sessionID]
	if l == nil {
		l = &local{dir: filepath.Join(m.dir, sessionID)}
		m.locals[sessionID] = l
	}
	l.users++
	return l
}

func (m *Manager) release(l *local) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l.users--
	l.lastUsed = time.Now()
}
