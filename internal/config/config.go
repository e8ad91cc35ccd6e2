// Package config reads the operator's configuration and a project's settings,
// and keeps what a node makes for itself: its token, address and name.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"harness-node/events"
	"harness-node/internal/approval"
	"harness-node/internal/node/natsd"
	"harness-node/internal/node/webhooks"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/realpath"
	"harness-node/internal/sandbox/tools"
	"harness-node/internal/sandbox/workspace"
	"harness-node/providers/registry"
)

// FileVariable names the configuration file, in place of ~/.harness/config.json.
const FileVariable = "HARNESS_CONFIG"

// The values of journal_sync.
const (
	SyncAlways   = "always"
	SyncInterval = "interval"
)

// Two packages' Config types stand at the top level of the file, and need names apart to be embedded.
type (
	// Registry holds providers and models.
	Registry = registry.Config
	// Tools holds skill_dirs and mcp_servers.
	Tools = tools.Config
)

// Config is the operator's configuration. Once loaded, its paths are absolute.
type Config struct {
	events.Settings
	Registry
	Tools
	ReasoningEffort string            `json:"reasoning_effort"`
	Sandbox         sandbox.Config    `json:"sandbox"`
	Approvals       []approval.Rule   `json:"approvals"`
	Webhooks        []webhooks.Config `json:"webhooks"`
	Workspace       workspace.Limits  `json:"workspace"`
	Git             workspace.Git     `json:"git"`

	SessionDir     string       `json:"session_dir"`
	WorkdirRoots   []string     `json:"workdir_roots"`
	SharedWorkdirs bool         `json:"shared_workdirs"`
	JournalSync    string       `json:"journal_sync"`
	NATS           natsd.Config `json:"nats"`

	MaxActiveSessions int `json:"max_active_sessions"`
	// MaxSubgoals is how many descendants a root session may have.
	MaxSubgoals int `json:"max_subgoals"`
	// RetentionDays is how long a finished session is kept. Zero is for ever.
	RetentionDays int `json:"retention_days"`
	DrainGraceS   int `json:"drain_grace_s"`

	// File is where the configuration is read from, whether or not anything is there.
	// It is empty if a program gave the configuration as text.
	File string `json:"-"`
}

// Default is the configuration of an empty file, before its paths are resolved.
func Default() Config {
	return Config{
		SessionDir:        "~/.harness/data",
		JournalSync:       SyncAlways,
		MaxActiveSessions: 10_000,
		MaxSubgoals:       16,
		DrainGraceS:       25,
	}
}

// Load reads the file that $HARNESS_CONFIG names, or else ~/.harness/config.json if it is there.
func Load() (Config, error) {
	if path := os.Getenv(FileVariable); path != "" {
		return Read(path)
	}
	return read("~/.harness/config.json", true)
}

// Read reads the configuration at path. An error names the file and the key.
func Read(path string) (Config, error) { return read(path, false) }

func read(path string, optional bool) (c Config, err error) {
	c = Default()
	if c.File, err = absolute("", path); err != nil {
		return c, fmt.Errorf("%s: %w; set %s", path, err, FileVariable)
	}
	if err = c.decodeFile(); optional && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	err = cmp.Or(err, c.Validate(), c.resolvePaths())
	return c, c.wrapError(err)
}

// Source names the configuration in an error.
func (c Config) Source() string { return cmp.Or(c.File, "configuration") }

// wrapError says which configuration err, if it is not nil, is about.
func (c Config) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", c.Source(), err)
}

func (c *Config) decodeFile() error {
	file, err := os.Open(c.File)
	if err != nil {
		return errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	return c.decodeFrom(file)
}

func (c *Config) decodeFrom(file io.Reader) error {
	// JSON has no NaN, so this tells a threshold of 0, which is refused, from none.
	c.CompactionThreshold = math.NaN()
	switch err := decode(file, c); {
	case err != nil:
		return err
	case c.CompactionThreshold == 0:
		return errThreshold
	case math.IsNaN(c.CompactionThreshold):
		c.CompactionThreshold = 0
	}
	return nil
}

// resolvePaths reads relative paths from the file's folder, so that they mean the same wherever the node starts.
func (c *Config) resolvePaths() (err error) {
	base := filepath.Dir(c.File)
	if c.SessionDir, err = absolute(base, c.SessionDir); err != nil {
		return fmt.Errorf("session_dir: %w", err)
	}
	for _, file := range c.NATS.Files() {
		if *file == "" {
			continue
		}
		if *file, err = absolute(base, *file); err != nil {
			return fmt.Errorf("nats: %w", err)
		}
	}
	for name, provider := range c.Providers {
		if provider.APIKeyFile == "" {
			continue
		}
		if provider.APIKeyFile, err = absolute(base, provider.APIKeyFile); err != nil {
			return fmt.Errorf("providers.%s.api_key_file: %w", name, err)
		}
		c.Providers[name] = provider
	}
	for i, hook := range c.Webhooks {
		if hook.SecretFile == "" {
			continue
		}
		if c.Webhooks[i].SecretFile, err = absolute(base, hook.SecretFile); err != nil {
			return fmt.Errorf("webhooks[%d].secret_file: %w", i, err)
		}
	}
	for i, credential := range c.Git.Credentials {
		if credential.TokenFile == "" {
			continue
		}
		if c.Git.Credentials[i].TokenFile, err = absolute(base, credential.TokenFile); err != nil {
			return fmt.Errorf("git.credentials[%d].token_file: %w", i, err)
		}
	}
	if c.WorkdirRoots == nil {
		base, c.WorkdirRoots = "", []string{"."}
	}
	for i, root := range c.WorkdirRoots {
		if c.WorkdirRoots[i], err = absolute(base, root); err != nil {
			return fmt.Errorf("workdir_roots[%d]: %w", i, err)
		}
	}
	return nil
}

// absolute resolves "~", and a relative path against base or else the working folder.
func absolute(base, path string) (string, error) {
	path, err := realpath.ExpandHome(path)
	switch {
	case err != nil:
		return "", err
	case path == "":
		return "", errors.New("must not be empty")
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Abs(filepath.Join(base, path))
}

// SecretFiles lists every file that the configuration names and no agent may read.
func (c Config) SecretFiles() []string {
	files := slices.Concat(c.KeyFiles(), webhooks.SecretFiles(c.Webhooks), c.Git.TokenFiles(), []string{c.NATS.CredentialsFile, c.NATS.TLS.KeyFile})
	return slices.DeleteFunc(files, func(file string) bool { return file == "" })
}

// DrainGrace is how long running tools may take to finish when the node stops.
func (c Config) DrainGrace() time.Duration { return time.Duration(c.DrainGraceS) * time.Second }

const maxCount = 1 << 30

var effortName = regexp.MustCompile(`^(none|minimal|low|medium|high|xhigh|max)?$`)

// Validate names the first bad key. Providers and model names are checked when a
// node starts, since it may bring providers of its own.
func (c Config) Validate() error {
	if c.JournalSync != SyncAlways && c.JournalSync != SyncInterval {
		return fmt.Errorf("journal_sync: must be %q or %q, not %q", SyncAlways, SyncInterval, c.JournalSync)
	}
	if !effortName.MatchString(c.ReasoningEffort) {
		return fmt.Errorf("reasoning_effort: must be none, minimal, low, medium, high, xhigh or max, not %q", c.ReasoningEffort)
	}
	_, rulesErr := approval.Compile(c.Approvals)
	return cmp.Or(
		validateSettings(c.Settings),
		within("max_active_sessions", c.MaxActiveSessions, 1, maxCount),
		within("max_subgoals", c.MaxSubgoals, 0, 10_000),
		within("retention_days", c.RetentionDays, 0, 36_500),
		within("drain_grace_s", c.DrainGraceS, 0, 86_400),
		within("workspace.max_bytes", c.Workspace.MaxBytes, 0, 1<<50),
		within("workspace.max_file_bytes", c.Workspace.MaxFileBytes, 0, 1<<50),
		c.NATS.Validate(),
		c.Sandbox.Validate(),
		c.Git.Validate(),
		c.Tools.Validate(),
		rulesErr,
		webhooks.Validate(c.Webhooks),
	)
}

func within[N int | int64](key string, value, least, most N) error {
	switch {
	case value < least:
		return fmt.Errorf("%s: must be at least %d, not %d", key, least, value)
	case value > most:
		return fmt.Errorf("%s: must be at most %d, not %d", key, most, value)
	}
	return nil
}
