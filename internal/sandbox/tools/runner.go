package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"harness-node/internal/sandbox"
	"harness-node/tool"
)

// Session says where a session's files are. Both paths are absolute.
type Session struct {
	ID string
	// Dir is the workspace.
	Dir string
	// Private is a folder for this session alone, outside Dir. It is made when first needed,
	// and is the caller's to remove.
	Private string
	// Workdir says that Dir is the operator's folder, whose build cache outlives the session.
	Workdir bool
}

// Runner runs one session's tools.
type Runner struct {
	box       *Toolbox
	session   Session
	workspace *os.Root
}

// Open returns a session's runner, at the cost of one file descriptor.
func (t *Toolbox) Open(s Session) (*Runner, error) {
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	return &Runner{t, s, root}, nil
}

// Close frees the runner. The session's background jobs go on.
func (r *Runner) Close() { r.workspace.Close() }

// Run runs a call. A failure is a result with IsError set. Read-only calls may overlap.
func (r *Runner) Run(ctx context.Context, call tool.Call) tool.Result {
	if err := ctx.Err(); err != nil {
		return tool.Failure(call, fmt.Errorf("not started: %w", err))
	}
	found := r.box.find(call.Name)
	if found == nil {
		return tool.Failure(call, errors.New("there is no such tool"))
	}
	call.SessionID, call.Dir = r.session.ID, r.session.Dir
	return tool.Run(context.WithValue(ctx, runnerKey{}, r), found, call)
}

// PutFile stores a file outside the workspace, where the session's tools can read it,
// and returns its absolute path.
func (r *Runner) PutFile(name string, data []byte) (string, error) {
	path := filepath.Join(sandbox.TempDir(r.session.Private), name)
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
	home, temp := sandbox.HomeDir(r.session.Private), sandbox.TempDir(r.session.Private)
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(home, rest)
	} else if rest, ok := strings.CutPrefix(path, "$TMPDIR/"); ok {
		path = filepath.Join(temp, rest)
	}
	if !filepath.IsAbs(path) {
		return use(r.workspace, path)
	}
	if name, ok := relative(r.session.Dir, path); ok {
		return use(r.workspace, name)
	}
	for _, root := range r.box.skillRoots {
		if name, err := filepath.Rel(root.Name(), path); p == forReading && err == nil && filepath.IsLocal(name) {
			return use(root, name)
		}
	}
	for _, dir := range []string{home, temp} {
		if name, ok := relative(dir, path); ok {
			return inFolder(dir, name, p, use)
		}
	}
	return fmt.Errorf("%s is outside the workspace (%s) and $TMPDIR", path, r.session.Dir)
}

func inFolder(dir, name string, p purpose, use func(*os.Root, string) error) error {
	if p == forWriting {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root, name)
}

// relative also knows dir by its real path, which is what a shell prints.
func relative(dir, path string) (name string, ok bool) {
	if name, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(name) {
		return name, true
	}
	if real, err := filepath.EvalSymlinks(dir); err == nil && real != dir {
		return relative(real, path)
	}
	return "", false
}
