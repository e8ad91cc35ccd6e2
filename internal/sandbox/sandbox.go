// Package sandbox runs commands that are confined to a workspace and that never
// outlive the node.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/resources"
)

// Sandbox runs a node's commands. It is safe for concurrent use.
type Sandbox struct {
	// Logger may be replaced before the first command.
	Logger *slog.Logger

	config   Config
	landlock jail.Landlock
	offer    atomic.Pointer[offer]
	reaper   *reaper
	keeper   *resources.Keeper
	boxes    boxes
	overlays overlays
}

// New returns a sandbox. No folder that it opens to commands by default exposes
// the home folder or a protected path, such as the configuration or session_dir.
func New(config Config, protected ...string) (*Sandbox, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	config.Mode = cmp.Or(config.Mode, ModeOn)
	s := &Sandbox{
		Logger:   slog.New(slog.DiscardHandler),
		config:   config,
		landlock: jail.KernelLandlock(),
		reaper:   newReaper(),
		keeper:   resources.New(resources.Limits{MemoryMB: config.MemoryMB, Processes: config.Processes}),
		boxes:    boxes{open: map[string]*box{}},
		overlays: overlays{stacks: map[string]*stack{}},
	}
	s.protect(protected)
	return s, nil
}

// Close kills whatever is still running.
func (s *Sandbox) Close() {
	s.boxes.closeAll()
	s.overlays.close()
	s.reaper.close()
}

// Mode is how commands are confined.
func (s *Sandbox) Mode() Mode { return s.config.Mode }

// PassedEnv is sandbox.env, with each entry as NAME=VALUE.
func (s *Sandbox) PassedEnv() []string { return resolveEnv(s.config.Env) }

// SharedFolders are the folders of sandbox.write, in which all sessions can write.
func (s *Sandbox) SharedFolders() []string {
	return slices.DeleteFunc(slices.Clone(s.host().write), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.IsDir()
	})
}

// Command is a program to run, and the files that it may use.
type Command struct {
	// Argv[0] is looked up in PATH. If it is not found, the exit code is 127.
	Argv []string
	// Dir is the workspace: the working folder, and writable. Like Read and Write, it holds no link.
	Dir string
	// At, if set, is where Dir appears in a jail.
	At string
	// Workdir says that Dir is the user's own folder. The repository that it belongs to is
	// opened to the command, and kept from running anything of the agent's.
	Workdir bool
	// Original, if set, is the workdir that Dir is a copy of. Its repository can be read.
	Original string
	// Private holds the command's home and temp folders. It is made if need be. Commands with the
	// same Private share a box, which is laid out for the first of them.
	Private string
	// Keep leaves the box ready for the next command, until Release.
	Keep bool
	// NodeNetwork is for the node's own commands, which the operator's list of hosts does not bind.
	NodeNetwork bool
	// Sealed keeps what the command sees from other commands. Of the list of hosts it reaches only those
	// that the operator named, and the paths of sandbox.write are read-only unless they are overlays.
	Sealed bool
	// ServersOf, if set, is the Private folder of other commands, whose servers this one can reach.
	ServersOf string
	// Cache, if set, is a writable folder for build caches, in place of one under Private.
	Cache string
	// Read and Write are further paths.
	Read, Write []string
	// Env holds further variables: NAME passes on the node's value, NAME=VALUE sets one.
	Env []string
	// Stdin is empty when nil. It must not block for ever.
	Stdin io.Reader
	// Stdout and Stderr are discarded when nil. If they are equal, they share one pipe.
	Stdout, Stderr io.Writer
	// Timeout is no limit when zero.
	Timeout time.Duration
}

// Result is how a command ended.
type Result struct {
	// ExitCode is 128 plus the signal's number for a command that was killed.
	ExitCode int
	TimedOut bool
	// Leftovers says that the command left processes behind, which were killed.
	Leftovers bool
	resources.Outcome
	// GitNote, if set, says what the protection of the user's git did to the command's work.
	GitNote string
}

// Run runs a command to its end. The error means that it could not be started, that
// its input or output failed, or that ctx ended; an exit code is never an error.
func (s *Sandbox) Run(ctx context.Context, c Command) (Result, error) {
	p, err := s.Start(ctx, c)
	if err != nil {
		return Result{}, err
	}
	return p.Wait()
}

// Start starts a command, which is killed when ctx ends. The caller must call Wait.
func (s *Sandbox) Start(ctx context.Context, c Command) (*Process, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	if _, err := os.Stat(c.Dir); err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	if real, _ := filepath.EvalSymlinks(c.Dir); real != c.Dir && s.config.Mode != ModeOff {
		return nil, fmt.Errorf("workspace: %s now leads through a link", c.Dir)
	}
	if err := makeFolders(c); err != nil {
		return nil, fmt.Errorf("private folder: %w", err)
	}
	b, err := s.enter(c)
	if err != nil {
		return nil, err
	}
	host := s.host()
	env := slices.Concat(host.env, host.goEnv, b.view.own.env(), s.PassedEnv())
	c.Dir, c.Env = b.view.Workspace, slices.Concat(env, pathWith(b.view.Home, env), s.networkEnv(b, env), resolveEnv(c.Env))
	p, err := s.launch(ctx, c, b)
	if err != nil {
		b.leave()
	}
	return p, err
}

// StartTrusted starts a program that the operator chose, unconfined and with the real
// home folder. Its environment is still filtered, and it still dies with the node.
func (s *Sandbox) StartTrusted(ctx context.Context, c Command) (*Process, error) {
	c.Env = slices.Concat(s.host().env, resolveEnv([]string{"HOME", "TMPDIR"}), resolveEnv(c.Env))
	return s.launch(ctx, c, nil)
}
