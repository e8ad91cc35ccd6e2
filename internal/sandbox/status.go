package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"harness-node/internal/sandbox/jail"
)

// ErrUnavailable means that this machine cannot confine commands, so none is run.
var ErrUnavailable = errors.New("commands are refused")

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

// Status reports what the configuration comes to on this machine. To find out, it makes a jail.
func (s *Sandbox) Status() Status {
	status := Status{Mode: s.config.Mode, Landlock: int(s.landlock), Network: s.config.network()}
	err := s.usable()
	if err == nil && s.config.Mode == ModeOn {
		var trial *jail.Jail
		if trial, err = s.newJail(jail.Plan{Mounts: kernelMounts, Rules: jail.Rules{Network: !s.config.ownNetwork()}}, nil); err == nil {
			trial.Close()
		}
	}
	switch {
	case err != nil:
		status.Refusal = strings.TrimPrefix(err.Error(), ErrUnavailable.Error()+": ")
	case s.config.Mode == ModeOff:
		status.Gaps = []string{"commands can do all that the node's user can"}
	case s.config.Mode == ModePartial:
		status.Gaps = append(s.landlock.Gaps(), "commands can change the modes and times of the user's files")
		if status.Network {
			status.Gaps = append(status.Gaps, "commands share the node's network")
		}
	}
	return status
}

// Strongest returns the strongest mode that this machine allows.
func Strongest() Mode {
	for _, mode := range []Mode{ModeOn, ModePartial} {
		s := Sandbox{config: Config{Mode: mode}, landlock: jail.KernelLandlock()}
		if s.Status().Refusal == "" {
			return mode
		}
	}
	return ModeOff
}

const orOff = "pass --sandbox off to run commands unconfined"

// usable refuses what is known not to work without trying it.
func (s *Sandbox) usable() error {
	switch {
	case s.config.Mode == ModeOff:
	case !jail.Supported():
		return fmt.Errorf("%w: there is no sandbox for %s/%s; %s", ErrUnavailable, runtime.GOOS, runtime.GOARCH, orOff)
	case s.config.Mode == ModePartial && !s.landlock.Usable():
		return fmt.Errorf("%w: a partial sandbox needs Linux 5.19 or later with Landlock enabled; %s", ErrUnavailable, orOff)
	}
	return nil
}

// newJail adds the remedy when the host refuses.
func (s *Sandbox) newJail(plan jail.Plan, mounter *jail.Mounter) (*jail.Jail, error) {
	j, err := jail.New(plan, mounter)
	if !errors.Is(err, jail.ErrDenied) {
		return j, err
	}
	otherwise := orOff
	if s.landlock.Usable() {
		otherwise = `pass --sandbox partial (or set sandbox.mode to "partial") to confine commands with Landlock alone`
	}
	return nil, fmt.Errorf("%w: %w. %s. Or %s", ErrUnavailable, err, remedy(os.ReadFile), otherwise)
}

// remedy says how to allow namespaces on the host whose files read gives.
func remedy(read func(path string) ([]byte, error)) string {
	holds := func(path, text string) bool {
		data, err := read(path)
		return err == nil && strings.Contains("\n"+string(data), "\n"+text)
	}
	switch {
	case holds("/proc/sys/user/max_user_namespaces", "0"):
		return "To allow them, run: sysctl -w user.max_user_namespaces=15000"
	case holds("/proc/sys/kernel/unprivileged_userns_clone", "0"):
		return "To allow them, run: sysctl -w kernel.unprivileged_userns_clone=1"
	case holds("/var/run/secrets/kubernetes.io/serviceaccount/namespace", "") || holds("/etc/hosts", "# Kubernetes"):
		return "To allow them, give the pod hostUsers: false, procMount: Unmasked and Unconfined seccomp and AppArmor profiles, as deploy/kubernetes.yaml does"
	case holds("/run/.containerenv", ""):
		return "To allow them, start the container with --security-opt unmask=ALL"
	case holds("/.dockerenv", ""):
		return "To allow them, start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	case holds("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts them: copy deploy/harness-node.apparmor to /etc/apparmor.d/harness-node, put this program's path in it, and run: systemctl reload apparmor"
	}
	return "They need Linux 5.15 or later, and neither a container nor a service that restricts namespaces (RestrictNamespaces) " +
		"or covers parts of /proc (Podman needs --security-opt unmask=ALL); see docs/sandbox.md"
}
