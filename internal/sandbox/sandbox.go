// Package sandbox runs commands that are confined to a workspace and that never
// outlive the node.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// ErrUnavailable means that this machine cannot confine commands, so none is run.
var ErrUnavailable = errors.New("commands are refused")

// Sandbox runs a node's commands. It is safe for concurrent use.
type Sandbox struct {
	config Config
	jail   jail
	// host is surveyed when the first command runs, which keeps start-up quick.
	host   func() host
	reaper *reaper
}

// New returns a sandbox. No folder that it opens to commands by default exposes
// the home folder or a protected path, such as the configuration or session_dir.
func New(config Config, protected ...string) (*Sandbox, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	config.Mode = cmp.Or(config.Mode, ModeOn)
	return &Sandbox{
		config: config,
		jail:   newJail(config),
		host:   sync.OnceValue(func() host { return survey(config, protected) }),
		reaper: newReaper(),
	}, nil
}

// Close kills whatever is still running.
func (s *Sandbox) Close() { s.reaper.close() }

// Status says how well commands are confined.
type Status struct {
	Mode Mode `json:"mode"`
	// Landlock is the kernel's Landlock ABI version, or 0.
	Landlock int  `json:"landlock_abi"`
	Network  bool `json:"network"`
	// Refusal is why no command will run. It is empty if they do.
	Refusal string `json:"refusal,omitzero"`
	// Gaps lists what commands can do here that a full sandbox would stop.
	Gaps []string `json:"gaps,omitempty"`
}

// Status reports what the configuration comes to on this machine.
func (s *Sandbox) Status() Status {
	status := Status{Mode: s.config.Mode, Landlock: s.jail.abi, Network: s.config.network()}
	if s.config.Mode == ModeOff {
		status.Gaps = []string{"commands can do all that the node's user can"}
	} else if err := s.jail.usable(); err != nil {
		status.Refusal = err.Error()
	} else {
		status.Gaps = s.jail.gaps()
	}
	return status
}

// Command is a program to run, and the files that it may use.
type Command struct {
	// Argv[0] is looked up in PATH. If it is not found, the exit code is 127.
	Argv []string
	// Dir is the workspace: the working folder, and writable. Like Read and Write, it holds no link.
	Dir string
	// Private holds the command's home and temp folders. It is made if need be.
	Private string
	// Cache, if set, is a writable folder for build caches, in place of one under Private.
	Cache string
	// Read and Write are further paths, for this command only.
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
	if s.config.Mode != ModeOff {
		if err := s.jail.usable(); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	if _, err := os.Stat(c.Dir); err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	own, err := makeFolders(c)
	if err != nil {
		return nil, fmt.Errorf("private folder: %w", err)
	}
	host := s.host()
	c.Env = slices.Concat(host.env, host.goEnv, own.env(), resolveEnv(s.config.Env), resolveEnv(c.Env))
	if s.config.Mode == ModeOff {
		return s.launch(ctx, c, (*exec.Cmd).Start)
	}
	if real, _ := filepath.EvalSymlinks(c.Dir); real != c.Dir {
		return nil, fmt.Errorf("workspace: %s now leads through a link", c.Dir)
	}
	read := slices.Concat(host.read, c.Read)
	write := slices.Concat(host.write, c.Write, []string{c.Dir}, realPaths([]string{own.home, own.tmp, own.cache}))
	return s.launch(ctx, c, func(cmd *exec.Cmd) error { return s.jail.start(cmd, read, write) })
}

// StartTrusted starts a program that the operator chose, unconfined and with the real
// home folder. Its environment is still filtered, and it still dies with the node.
func (s *Sandbox) StartTrusted(ctx context.Context, c Command) (*Process, error) {
	c.Env = slices.Concat(s.host().env, resolveEnv([]string{"HOME", "TMPDIR"}), resolveEnv(c.Env))
	return s.launch(ctx, c, (*exec.Cmd).Start)
}

// folders are a command's own. It can write in them, but cannot replace them.
type folders struct{ home, tmp, cache string }

// HomeDir is the home folder of commands whose Private folder is private.
func HomeDir(private string) string { return filepath.Join(private, "home") }

// TempDir is the temp folder of commands whose Private folder is private.
func TempDir(private string) string { return filepath.Join(private, "tmp") }

// CacheDir is the cache folder of commands whose Private folder is private, and that have no other.
func CacheDir(private string) string { return filepath.Join(private, "cache") }

// gitConfig keeps housekeeping in the foreground: a detached git would be killed with its locks held.
const gitConfig = `[user]
	name = harness-node agent
	email = agent@harness-node.invalid
[gc]
	autoDetach = false
[maintenance]
	autoDetach = false
`

func makeFolders(c Command) (folders, error) {
	if !filepath.IsAbs(c.Private) {
		return folders{}, fmt.Errorf("%q is not an absolute path", c.Private)
	}
	f := folders{HomeDir(c.Private), TempDir(c.Private), cmp.Or(c.Cache, CacheDir(c.Private))}
	for _, dir := range []string{f.home, f.tmp, f.cache} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return f, err
		}
	}
	// O_EXCL follows no link that an earlier command may have left in the file's place.
	file, err := os.OpenFile(filepath.Join(f.home, ".gitconfig"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return f, nil
	} else if err != nil {
		return f, err
	}
	_, err = file.WriteString(gitConfig)
	return f, errors.Join(err, file.Close())
}

func (f folders) env() []string {
	return []string{
		"HOME=" + f.home,
		"TMPDIR=" + f.tmp,
		"XDG_CACHE_HOME=" + f.cache,
		"GOCACHE=" + filepath.Join(f.cache, "go-build"),
		"GOMODCACHE=" + filepath.Join(f.cache, "go-mod"),
		"npm_config_cache=" + filepath.Join(f.cache, "npm"),
	}
}
