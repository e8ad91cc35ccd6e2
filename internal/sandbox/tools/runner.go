package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/jail"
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
	// Overlays, if set, take the place of the writable folders. Only commands see them.
	Overlays []jail.Overlay
	// Sealed and ServersOf are as in a sandbox.Command.
	Sealed    bool
	ServersOf string
	// CacheLayers, if set, gives the shared folders that lie under the session's cache, from the top down.
	CacheLayers func() []string
}

// Runner runs one session's tools.
type Runner struct {
	box       *Toolbox
	session   Session
	workspace *os.Root
	secrets   *sessionSecrets
}

// Open returns a session's runner, at the cost of one file descriptor.
func (t *Toolbox) Open(s Session) (*Runner, error) {
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	return &Runner{box: t, session: s, workspace: root, secrets: t.secretsOf(s)}, nil
}

// Close frees the runner. The session's background jobs go on, and its sandbox ends with the last.
func (r *Runner) Close() {
	r.box.sandbox.Release(r.session.Private)
	r.workspace.Close()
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
	call.SessionID, call.Dir = r.session.ID, r.session.Dir
	return r.MaskResult(ctx, r.withNotes(call, tool.Run(context.WithValue(ctx, runnerKey{}, r), found, call)))
}

// PutFile stores a file outside the workspace, where the session's tools can read it,
// and returns its absolute path.
func (r *Runner) PutFile(name string, data []byte) (string, error) {
	path := filepath.Join(r.view().Temp, name)
	return path, r.inRoot(path, forWriting, func(root *os.Root, name string) error { return replaceFile(root, name, data) })
}

type purpose bool

const (
	forReading purpose = false
	forWriting purpose = true
)

// inRoot finds the folder that a model's path lies in, and gives use that folder and the rest of the path.
func (r *Runner) inRoot(path string, p purpose, use func(root *os.Root, name string) error) error {
	if path == "" {
		return errors.New("path is required")
	}
	if p == forReading {
		if name, found := r.inWorkspace(path); found {
			return use(r.workspace, name)
		}
	}
	root, name, err := r.view().Open(path, p == forWriting)
	if err != nil {
		return err
	}
	defer root.Close()
	if root.Name() == r.workspace.Name() {
		return use(r.workspace, name)
	}
	return use(root, name)
}

// inWorkspace resolves a path that stays in the workspace all the way, as most do. Such a
// path means the same whatever else is mounted, so it needs no view.
func (r *Runner) inWorkspace(path string) (name string, found bool) {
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
		target, err := r.workspace.Readlink(realpath.Rel(top, at))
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
	c := sandbox.Command{Dir: s.Dir, At: s.At, Workdir: s.Workdir, Original: s.Original, Private: s.Private, Overlays: s.Overlays, Keep: true}
	c.Sealed, c.ServersOf = s.Sealed, s.ServersOf
	for _, root := range r.box.skillRoots {
		c.Read = append(c.Read, root.Name())
	}
	if s.Workdir {
		c.Cache = r.box.caches.of(s.Dir)
	}
	if layers := s.cacheLayers(); len(layers) > 0 {
		c.Overlays = []jail.Overlay{sandbox.CacheOverlay(s.Private, layers)}
	}
	return c
}

func (s Session) cacheLayers() []string {
	if s.CacheLayers == nil {
		return nil
	}
	return s.CacheLayers()
}

func (r *Runner) view() *sandbox.View { return r.box.sandbox.View(r.command()) }

// Path is the workspace as commands and file tools see it.
func (r *Runner) Path() string { return r.box.sandbox.WorkspacePath(r.session.Dir, r.session.At) }
