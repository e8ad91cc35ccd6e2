package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/jail"
)

// share says what a session's folders owe to a base. A folder that lies over a part of the
// base holds only what the session has changed, and makes sense only over that part.
type share struct {
	Base base `json:"base"`
	// Start is the startPart under the home and temp folders, and under the files if their marker says so.
	Start string `json:"start,omitzero"`
	// Checkpoint is that of Start's files. It is empty if they cannot be trusted to be whole.
	Checkpoint string `json:"checkpoint,omitzero"`
	// Bytecode is the bytecodePart under Start's files.
	Bytecode string `json:"bytecode,omitzero"`
	// Layers lie under the cache, from the top down.
	Layers []string `json:"layers,omitempty"`
	// Copied is the cachePart that the cache began as.
	Copied string `json:"copied,omitzero"`
	// Boot ties it to one run of the machine, as a base is not synced.
	Boot string `json:"boot"`
}

func shareIn(dir string) string { return filepath.Join(dir, "base.json") }

func readShare(dir string) (s share, ok bool) {
	data, err := os.ReadFile(shareIn(dir))
	return s, err == nil && json.Unmarshal(data, &s) == nil
}

// setShare is for a caller that holds l's lock, as is all else in this file but Inherit.
func (m *Manager) setShare(l *local, s share) error {
	m.bases.pin(l, s)
	m.layOverlays(l)
	return writeJSON(shareIn(l.dir), s)
}

// pin keeps a base from being evicted.
func (bs *bases) pin(l *local, s share) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	l.share = s
}

// layOverlays tells the sandbox which of a session's folders lie over a base.
func (m *Manager) layOverlays(l *local) {
	var overlays []jail.Overlay
	add := func(dir string, lower ...string) {
		_ = os.MkdirAll(dir, 0o700) // a cache may have been swept, and the mount says what else is wrong
		overlays = append(overlays, jail.Overlay{Dir: dir, Upper: dir, Work: workFor(dir), Lower: lower})
	}
	own, start := startFolders(l.dir), startFolders(l.share.Start)
	if l.layered && l.share.Bytecode != "" {
		add(own[0], start[0], l.share.Bytecode)
	} else if l.layered {
		add(own[0], start[0])
	}
	for i := 1; i < len(own) && l.share.Start != ""; i++ {
		if exists(start[i]) {
			add(own[i], start[i])
		}
	}
	if len(l.share.Layers) > 0 {
		add(sandbox.CacheDir(privateIn(l.dir)), l.share.Layers...)
	}
	m.sandbox.SetOverlays(privateIn(l.dir), overlays)
}

// workFor is the folder that the kernel needs beside an overlay's.
func workFor(dir string) string { return dir + "-work" }

// unlay ends a session's commands and its overlays, so that its folders can be moved or removed.
func (m *Manager) unlay(l *local) {
	m.sandbox.End(privateIn(l.dir))
	m.sandbox.SetOverlays(privateIn(l.dir), nil)
}

// recall reads the share of a session that is new to memory, and gives up what is no longer
// to be had. Its files are then restored, its cache is emptied, and its home keeps what is its own.
func (m *Manager) recall(l *local) (err error) {
	s, ok := readShare(l.dir)
	if l.recalled || !ok {
		return nil
	}
	m.bases.pin(l, s)
	rebooted := s.Boot != bootID()
	mountable := m.sandbox.Mode() == sandbox.ModeOn && (!rebooted || m.bases.overlays().work)
	gone := func(part string) bool { return !mountable || !exists(part) }
	if s.Start != "" && gone(s.Start) {
		m.unlay(l)
		s.Start, s.Checkpoint, err = "", "", removeWhiteouts(startFolders(l.dir)[1:])
	}
	if rebooted || slices.ContainsFunc(s.Layers, gone) {
		m.unlay(l)
		s.Layers, err = nil, errors.Join(err, removeAll(sandbox.CacheDir(privateIn(l.dir))))
	}
	if s.Start == "" || !exists(s.Bytecode) {
		s.Bytecode = ""
	}
	if rebooted {
		s = share{Start: s.Start, Boot: bootID()}
	}
	if err == nil {
		m.bases.pin(l, s)
		err = writeJSON(shareIn(l.dir), s)
	}
	l.recalled = err == nil
	return err
}

// isWhiteout holds for the mark by which an overlay's upper folder hides a path of the layers below.
// No command can make any other character device.
func isWhiteout(mode fs.FileMode) bool { return mode&fs.ModeCharDevice != 0 }

func removeWhiteouts(dirs []string) (err error) {
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, failure error) error { // what cannot be read is passed over
			if failure == nil && isWhiteout(e.Type()) {
				if failure = os.Remove(path); !errors.Is(failure, fs.ErrPermission) {
					err = errors.Join(err, failure)
				}
			}
			return nil
		})
	}
	return err
}

// Inherit lets a fork or a sub-goal start from the base of the session that it comes from, if this node
// has that. It gets the base's cache and home folder, and nothing that an agent has added to those.
func (m *Manager) Inherit(ctx context.Context, from, to string) {
	source, ok := readShare(filepath.Join(m.dir, from))
	l := m.acquire(to)
	defer m.release(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !ok || source.Boot != bootID() || exists(l.dir) || makeFolders(l.dir) != nil {
		return
	}
	// On any failure the session starts cold, as it would on another node.
	s := share{Base: source.Base, Start: source.Start, Checkpoint: source.Checkpoint, Boot: source.Boot}
	m.bases.pin(l, s)
	_ = writeJSON(shareIn(l.dir), s)
	home := sandbox.HomeDir(privateIn(l.dir))
	if starts, _ := source.Base.find(startPart); s.Start == "" && len(starts) > 0 {
		if os.Remove(home) != nil || copyFolder(ctx, sandbox.HomeDir(privateIn(starts[0])), home) != nil {
			_ = removeAll(home)
		}
	}
}

// makeFolders makes a session's home and temp folders.
func makeFolders(dir string) error {
	return errors.Join(os.MkdirAll(sandbox.HomeDir(privateIn(dir)), 0o700), os.MkdirAll(sandbox.TempDir(privateIn(dir)), 0o700))
}
