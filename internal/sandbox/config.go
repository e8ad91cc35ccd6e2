package sandbox

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"

	"harness-node/internal/sandbox/network"
	"harness-node/internal/sandbox/realpath"
)

// Mode says how much confinement commands must have.
type Mode string

// The modes.
const (
	// ModeOn, the default, refuses commands unless they can be fully confined.
	ModeOn Mode = "on"
	// ModePartial confines commands with Landlock alone, for hosts that deny user namespaces.
	ModePartial Mode = "partial"
	// ModeOff confines nothing. Commands still get a private home and a filtered environment.
	ModeOff Mode = "off"
)

// Config is the "sandbox" section of the operator's configuration.
type Config struct {
	Mode Mode `json:"mode,omitzero"`
	// Read and Write are further paths that commands may use: absolute, or beginning "~/".
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	// Env holds further variables: NAME passes on the node's value, NAME=VALUE sets one.
	Env []string `json:"env,omitempty"`
	// Network is true for the node's own network, and false for none. When it is
	// absent, commands reach public registries and code hosts, the user's registries, and Hosts.
	Network *bool `json:"network,omitzero"`
	// Hosts holds names and addresses, with or without ":PORT", "*.name" and "*".
	Hosts []string `json:"hosts,omitempty"`
	// MemoryMB and Processes bound all of a session's commands together. Zero is the default.
	MemoryMB  int `json:"memory_mb,omitzero"`
	Processes int `json:"processes,omitzero"`
}

// Below the least limits not even a shell would run.
const (
	minMemoryMB, maxMemoryMB   = 16, 1 << 30
	minProcesses, maxProcesses = 8, 1 << 20
)

var envEntry = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*(=[^\x00]*)?$`)

// Validate returns an error that names the first bad key.
func (c Config) Validate() error {
	switch c.Mode {
	case "", ModeOn, ModePartial:
	case ModeOff:
		if !c.network() {
			return fmt.Errorf("sandbox.network: false cannot be enforced when sandbox.mode is %q", ModeOff)
		}
	default:
		return fmt.Errorf("sandbox.mode: must be %q, %q or %q, not %q", ModeOn, ModePartial, ModeOff, c.Mode)
	}
	if c.MemoryMB != 0 && (c.MemoryMB < minMemoryMB || c.MemoryMB > maxMemoryMB) {
		return fmt.Errorf("sandbox.memory_mb: must be between %d and %d, not %d", minMemoryMB, maxMemoryMB, c.MemoryMB)
	}
	if c.Processes != 0 && (c.Processes < minProcesses || c.Processes > maxProcesses) {
		return fmt.Errorf("sandbox.processes: must be between %d and %d, not %d", minProcesses, maxProcesses, c.Processes)
	}
	if _, err := ExpandPaths("sandbox.read", c.Read); err != nil {
		return err
	}
	if _, err := ExpandPaths("sandbox.write", c.Write); err != nil {
		return err
	}
	for i, entry := range c.Env {
		if !envEntry.MatchString(entry) {
			return fmt.Errorf("sandbox.env[%d]: must be NAME or NAME=VALUE", i)
		}
	}
	if len(c.Hosts) > 0 && c.Network == nil && cmp.Or(c.Mode, ModeOn) != ModeOn {
		return fmt.Errorf("sandbox.hosts: cannot be enforced when sandbox.mode is %q; remove it, or set sandbox.network to true or false", c.Mode)
	}
	return network.CheckHosts(c.Hosts)
}

func (c Config) network() bool { return c.Network == nil || *c.Network }

// ownNetwork reports whether a jail has a network of its own, in place of the node's.
func (c Config) ownNetwork() bool { return c.Network == nil || !*c.Network }

// ExpandPaths resolves "~" in the paths of the setting named key, and refuses relative ones.
func ExpandPaths(key string, paths []string) ([]string, error) {
	expanded := make([]string, len(paths))
	for i, path := range paths {
		path, err := realpath.ExpandHome(path)
		if err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", key, i, err)
		}
		if !filepath.IsAbs(path) {
			return nil, fmt.Errorf(`%s[%d]: must be absolute or begin with "~/", not %q`, key, i, path)
		}
		expanded[i] = filepath.Clean(path)
	}
	return expanded, nil
}
