package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"harness-node/internal/sandbox/jail"
)

func (l *lab) keep(script string) string {
	l.Helper()
	command, output := l.command(script)
	command.Keep = true
	if result, err := l.Run(l.Context(), command); err != nil || result.ExitCode != 0 {
		l.Fatalf("%s: %+v, %v: %s", script, result, err, output)
	}
	return output.String()
}

func (l *lab) jailPID() int { return l.boxes.find(l.private).jail.PID() }

func TestASessionsCommandsShareAJailThatEndsWhenItRests(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{})
	other := &lab{t, l.Sandbox, t.TempDir(), t.TempDir()}
	l.keep("touch /dev/shm/a /tmp/a ~/a")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	command, _ := l.command("echo $$ > job; exec sleep 120")
	job, err := l.Start(ctx, command)
	if err != nil {
		t.Fatal(err)
	}
	other.can("! ls /dev/shm/a && ! ls /tmp/a && ! ls ~/a && ! grep -s '^sleep' /proc/[0-9]*/comm")
	first := l.jailPID()
	l.Release(l.private)
	l.can("ls /dev/shm/a; until [ -s job ]; do sleep 0.01; done; kill $(cat job)")
	if result, _ := job.Wait(); result.ExitCode != 128+int(syscall.SIGTERM) {
		t.Errorf("the job ended with %+v", result)
	}
	if l.boxes.find(l.private) != nil || exists(fmt.Sprint("/proc/", first)) {
		t.Error("a resting session holds a process")
	}
	l.can("ls /tmp/a ~/a")
}

func TestCommandsCannotHarmTheJailAndALostOneIsReplaced(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{})
	l.keep("for signal in $(seq 64); do kill -$signal 1; done; ! cat /proc/1/environ && ! ls /proc/1/fd/3/ && [ ! -e /proc/$$/fd/3 ]")
	first := l.jailPID()
	if l.keep("true"); l.jailPID() != first {
		t.Error("a signal ended the jail")
	}
	if err := syscall.Kill(first, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the jail's end", func() bool { return !l.boxes.find(l.private).jail.Alive() })
	l.keep("true")
}

func TestModesTimesAndTheKernelsSettingsCannotBeChanged(t *testing.T) {
	t.Parallel()
	data := write(t, t.TempDir()+"/data", "a")
	l := newLab(t, Config{Read: []string{data}})
	for _, script := range []string{"chmod 777 " + data, "touch " + data, "mkdir /new", "touch -c /dev/null /proc/cpuinfo", ": >> /proc/sys/kernel/core_pattern"} {
		l.cannot(script)
	}
}

func TestAManagedWorkspaceAndTheHomeHaveTheSamePathsEverywhere(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{})
	command, output := l.command(`echo $PWD $HOME $TMPDIR $(eval echo "~$(id -un)"); echo made > /tmp/f; ln -s /tmp/f link`)
	command.At = ManagedPath
	if _, err := l.Run(t.Context(), command); err != nil || output.String() != "/workspace /home/agent /tmp /home/agent\n" {
		t.Errorf("%v: %s", err, output)
	}
	for path, want := range map[string]string{"/workspace/link": "made", "/var/tmp/f": "made", "/bin/sh": "ELF", "/proc/self/environ": "use bash", "/var/log": "sandbox.read"} {
		var got []byte
		root, name, err := l.View(command).Open(path, false)
		if err == nil {
			got, err = root.ReadFile(name)
			root.Close()
		}
		if !strings.Contains(string(got)+fmt.Sprint(err), want) {
			t.Errorf("%s: got %.40q, %v", path, got, err)
		}
	}
}

func TestALinkInThePrivateFoldersMovesNoMount(t *testing.T) {
	t.Parallel()
	l, outside := newLab(t, Config{}), t.TempDir()
	if err := errors.Join(os.MkdirAll(HomeDir(l.private), 0o700), os.Symlink(outside, HomeDir(l.private)+"/.cache")); err != nil {
		t.Fatal(err)
	}
	l.can("touch ~/.cache/f")
	if !exists(CacheDir(l.private)+"/f") || exists(outside+"/f") {
		t.Error("the cache is not in its place")
	}
}

func TestAnOverlayLeavesItsBaseAlone(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{})
	o := jail.Overlay{Dir: l.dir, Lower: []string{t.TempDir()}, Upper: t.TempDir(), Work: t.TempDir()}
	defer func() { _ = os.Chmod(o.Work+"/work", 0o700) }() // so that it can be removed
	write(t, o.Lower[0]+"/f", "base ")
	command, _ := l.command("printf changed >> f")
	l.SetOverlays(l.private, []jail.Overlay{o})
	if _, err := l.Run(t.Context(), command); err != nil {
		if strings.Contains(err.Error(), syscall.EINVAL.Error()) || strings.Contains(err.Error(), syscall.ENODEV.Error()) {
			t.Skip("the kernel has no overlays, or the temp folder's file system cannot hold one:", err)
		}
		t.Fatal(err)
	}
	base, _ := os.ReadFile(o.Lower[0] + "/f")
	if layer, err := os.ReadFile(o.Upper + "/f"); string(base) != "base " || string(layer) != "base changed" {
		t.Errorf("got %q and %q, %v", base, layer, err)
	}
}

func TestAFailureThatTheSandboxCausedNamesTheSetting(t *testing.T) {
	t.Parallel()
	outside := write(t, t.TempDir()+"/data", "a")
	l := newLab(t, Config{})
	for script, want := range map[string]string{
		"cat " + outside: outside + " " + absent, "touch /usr/new": "/usr/new " + readOnly, "mkdir /data": "/data " + absent,
		"cd /usr; touch new": "sandbox.write", "cat /no/such/file src/missing": "", "/bin/ls /usr/missing": "",
	} {
		command, output := l.command("LC_ALL=C; export LC_ALL; " + script)
		_, err := l.Run(t.Context(), command)
		if got := l.View(command).Explain(output.String()); err != nil || !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, %v, for %s", script, got, err, output)
		}
	}
}

func TestAHostThatDeniesNamespacesIsToldTheRemedy(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{})
	// The limit belongs to the new user namespace, so the machine's own is untouched.
	node := exec.Command("sh", "-c", `echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"`, "sh", os.Args[0], l.dir, l.private, "true", "on")
	node.Env = append(os.Environ(), "SANDBOX_TEST_ROLE=node")
	node.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	output, err := node.Output()
	if err != nil {
		t.Skip("this host's settings are read-only:", err)
	}
	if !strings.HasPrefix(string(output), ErrUnavailable.Error()) || !strings.Contains(string(output), "user.max_user_namespaces") {
		t.Errorf("got %s", output)
	}
}

func TestTheRemedyFitsTheHost(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"apparmor.d":         {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n", "/proc/sys/user/max_user_namespaces": "1024\n"},
		"systempaths":        {"/.dockerenv": "", "/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"},
		"hostUsers":          {"/etc/hosts": "# Kubernetes-managed hosts file.\n"},
		"unmask":             {"/run/.containerenv": ""},
		"userns_clone":       {"/proc/sys/kernel/unprivileged_userns_clone": "0\n"},
		"RestrictNamespaces": {},
	} {
		got := remedy(func(path string) ([]byte, error) {
			if text, found := files[path]; found {
				return []byte(text), nil
			}
			return nil, fs.ErrNotExist
		})
		if !strings.Contains(got, want) {
			t.Errorf("%v: got %s", files, got)
		}
	}
}
