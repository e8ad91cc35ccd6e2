package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/realpath"
	"harness-node/tool"
)

// Session says where a session's files are. All paths are absolute.
type Session struct {
	ID string
	// Dir is the workspace.
	Dir string
	// At, if set, is the path at which the sandbox shows the workspace.
	At string
	// Original, if set, is the workdir that Dir is a copy of.
	Original string
	// Private is a folder for this session alone, outside Dir. It is made when first needed,
	// and is the caller's to remove.
	Private string
	// Workdir says that Dir is the operator's folder, whose build cache outlives the session.
	Workdir bool
	// Sealed and ServersOf are as in a sandbox.Command.
	Sealed    bool
	ServersOf string
}

// Runner runs one session's tools.
type Runner struct {
	box     *Toolbox
	session Session
	secrets *sessionSecrets
	// release ends the hold on the session's overlays.
	release func()

	mu sync.Mutex
	// opened is the workspace as Root last found it.
	opened *os.Root
	closed bool
}

// Open returns a session's runner, at the cost of one file descriptor.
func (t *Toolbox) Open(s Session) (*Runner, error) {
	r := &Runner{box: t, session: s, secrets: t.newSecrets(), release: t.sandbox.Hold(s.Private)}
	if _, err := r.Root(); err != nil {
		r.release()
		return nil, err
	}
	return r, nil
}

// Root returns the workspace as its commands see it. It stays the runner's, and its name is a
// path that leads there. Ask again for each use, since an overlay may have been mounted anew.
func (r *Runner) Root() (*os.Root, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, fmt.Errorf("workspace: %w", os.ErrClosed)
	}
	dir, err := r.box.sandbox.Reach(r.session.Private, r.session.Dir)
	if err == nil && r.opened != nil && r.opened.Name() == dir && (dir == r.session.Dir || stillShows(r.opened)) {
		return r.opened, nil
	} else if r.closeRoot(); err == nil {
		r.opened, err = os.OpenRoot(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	return r.opened, nil
}

// stillShows is false for an overlay that has been mounted anew at the same path. The old mount would show stale files.
func stillShows(root *os.Root) bool {
	was, err := root.Stat(".")
	now, gone := os.Stat(root.Name())
	return err == nil && gone == nil && os.SameFile(was, now)
}

// reached is the path that leads to the workspace. An overlay that cannot be mounted shows only what the session has changed.
func (r *Runner) reached() string {
	if dir, err := r.box.sandbox.Reach(r.session.Private, r.session.Dir); err == nil {
		return dir
	}
	return r.session.Dir
}

// CloseRoot lets go of the workspace until its next use, so that its overlay can be unmounted.
func (r *Runner) CloseRoot() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeRoot()
}

func (r *Runner) closeRoot() {
	if r.opened != nil {
		r.opened.Close()
		r.opened = nil
	}
}

// Close frees the runner. The session's background jobs go on, and its sandbox ends with the last.
func (r *Runner) Close() {
	r.box.sandbox.Release(r.session.Private)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeRoot()
	r.closed = true
	r.release()
}

// Run runs a call. A failure is a result with IsError set. Read-only calls may overlap.
func (r *Runner) Run(ctx context.Context, call tool.Call) tool.Result {
	if err := ctx.Err(); err != nil {
		return tool.Failure(call, fmt.Errorf("not started: %w", err))
	}
	found := r.box.find(call.Name)
	if found == nil {
		return tool.Failure(call, errors.New("there is no such tool"))
	}
	if err := r.refuseMasks(ctx, call); err != nil {
		return tool.Failure(call, err)
	}
	defer r.box.sandbox.Hold(r.session.Private)() // a call that was cancelled may outlast Close
	workspace, err := r.Root()
	if err != nil {
		return tool.Failure(call, fmt.Errorf("not started: %w", err))
	}
	call.SessionID, call.Dir = r.session.ID, workspace.Name()
	run := &running{Runner: r}
	return r.MaskResult(ctx, run.withNotes(tool.Run(context.WithValue(ctx, runningKey{}, run), found, call)))
}

// PutFile stores a file outside the workspace, where the session's tools can read it,
// and returns its absolute path.
func (r *Runner) PutFile(name string, data []byte) (string, error) {
	path := filepath.Join(r.view().Temp, name)
	return path, (&running{Runner: r}).inRoot(path, forWriting, func(root *os.Root, name string) error { return replaceFile(root, name, data) })
}

type purpose bool

const (
	forReading purpose = false
	forWriting purpose = true
)

// inRoot finds the folder that a model's path lies in, and gives use that folder and the rest of the path.
func (r *running) inRoot(path string, p purpose, use func(root *os.Root, name string) error) error {
	if path == "" {
		return errors.New("path is required")
	}
	workspace, err := r.Root()
	if err != nil {
		return err
	}
	if name, found := r.inWorkspace(workspace, path); found {
		r.touch(filepath.Dir(name))
		if p == forReading {
			return use(workspace, name)
		}
	}
	root, name, err := r.view().Open(path, p == forWriting)
	if err != nil {
		return err
	}
	defer root.Close()
	if root.Name() == workspace.Name() {
		return use(workspace, name)
	}
	return use(root, name)
}

// inWorkspace resolves a path that stays in the workspace all the way, as most do. Such a
// path means the same whatever else is mounted, so it needs no view.
func (r *Runner) inWorkspace(workspace *os.Root, path string) (name string, found bool) {
	if strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "$TMPDIR/") {
		return "", false
	}
	top, left := r.Path(), false
	if !filepath.IsAbs(path) {
		path = top + "/" + path
	}
	resolved, err := realpath.Follow(path, func(at string) (string, bool) {
		if realpath.Within(top, at) { // no link lies on the way to the workspace
			return "", false
		} else if left = left || !realpath.Within(at, top); left {
			return "", false
		}
		target, err := workspace.Readlink(realpath.Rel(top, at))
		return target, err == nil
	})
	if err != nil || left || !realpath.Within(resolved, top) {
		return "", false
	}
	if name = realpath.Rel(top, resolved); strings.HasSuffix(path, "/") {
		name += "/"
	}
	return name, true
}

// command returns a command of this session, still without a program.
func (r *Runner) command() sandbox.Command {
	s := r.session
	c := sandbox.Command{Dir: s.Dir, At: s.At, Workdir: s.Workdir, Original: s.Original, Private: s.Private, Keep: true}
	c.Sealed, c.ServersOf = s.Sealed, s.ServersOf
	for _, root := range r.box.skillRoots {
		c.Read = append(c.Read, root.Name())
	}
	if s.Workdir {
		c.Cache = r.box.caches.of(s.Dir)
	}
	return c
}

func (r *Runner) view() *sandbox.View { return r.box.sandbox.View(r.command()) }

// Path is the workspace as commands and file tools see it.
func (r *Runner) Path() string { return r.box.sandbox.WorkspacePath(r.session.Dir, r.session.At) }
