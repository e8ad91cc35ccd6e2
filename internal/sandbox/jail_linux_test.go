package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"harness-node/internal/sandbox/jail"
)

func TestOnlyTheWorkspaceAndPrivateFoldersAreOpen(t *testing.T) {
	t.Parallel()
	inModes(t, func(t *testing.T, mode Mode) {
		l := newLab(t, Config{Mode: mode})
		outside := write(t, filepath.Join(t.TempDir(), "notes"), "mine")
		l.can(`mkdir d && echo a > d/f && mv d/f ~/f && ln ~/f ~/g && mv ~/g "$TMPDIR/f" && cat <(echo b) /etc/passwd > /dev/null && echo c > /dev/stderr`)
		for _, script := range []string{
			"cat FILE", "echo x >> FILE", "rm FILE", "touch FILE.new", "ls $(dirname FILE)", "truncate -s0 FILE",
			"ln -s FILE link; cat link", "mv ~ ~/../moved",
		} {
			l.cannot(strings.ReplaceAll(script, "FILE", outside))
		}
	}, ModeOn, ModePartial)
}

func TestSettingsThatOnlyTheirModeProtectsAreClosed(t *testing.T) {
	inModes(t, func(t *testing.T, mode Mode) {
		dir := t.TempDir()
		open, secret := write(t, dir+"/ssl/roots", "a"), write(t, dir+"/ssl/key", "b")
		if err := errors.Join(os.Chmod(dir, 0o755), os.Chmod(secret, 0o640), os.Symlink(secret, dir+"/link")); err != nil {
			t.Fatal(err)
		}
		defer func(system, settings []string) { systemPaths, settingsDirs = system, settings }(systemPaths, settingsDirs)
		systemPaths, settingsDirs = append(systemPaths, dir), append(settingsDirs, dir)
		l := newLab(t, Config{Mode: mode})
		l.can("cat " + open)
		l.can("! grep b " + secret + " " + dir + "/link")
		for _, path := range l.host().read {
			if path == "/etc/shadow" || (inside("/etc/shadow", path) && exists("/etc/shadow")) {
				t.Errorf("%s is readable", path)
			}
		}
	}, ModeOn, ModePartial)
}

func TestToolchainsInTheHomeAreOpenAndCredentialsAreNot(t *testing.T) {
	inModes(t, func(t *testing.T, mode Mode) {
		home := t.TempDir()
		t.Setenv("HOME", home)
		t.Setenv("PATH", strings.Join([]string{home, home + "/bin", home + "/.local/bin", home + "/.cargo/bin", home + "/.nvm/v1/bin", os.Getenv("PATH")}, ":"))
		for _, program := range []string{"bin/ruby", ".local/bin/php", ".cargo/bin/rustc"} {
			write(t, filepath.Join(home, program), "#!/bin/sh\n")
		}
		write(t, home+"/.nvm/v1/bin/node", "#!/bin/sh\ncat "+write(t, home+"/.nvm/v1/lib/module", "x"))
		secrets := strings.Fields(".npmrc .ssh/id .cargo/credentials.toml .nvm/v1/etc/npmrc .local/share/keyring lib/notes .harness/config.json")
		for _, secret := range secrets {
			write(t, filepath.Join(home, secret), "secret")
		}
		l := newLab(t, Config{Mode: mode})
		l.can("ruby && php && rustc && node")
		for _, secret := range secrets {
			l.cannot("cat " + filepath.Join(home, secret))
		}
	}, ModeOn, ModePartial)
}

func TestExtraPathsAreGrantedAroundProtectedOnes(t *testing.T) {
	t.Parallel()
	inModes(t, func(t *testing.T, mode Mode) {
		readable, writable := t.TempDir(), t.TempDir()
		data, config := write(t, readable+"/app/data", "a"), write(t, readable+"/app/config.json", "b")
		l := newLab(t, Config{Mode: mode, Read: []string{readable}, Write: []string{writable}}, config)
		l.can("cp " + data + " " + writable)
		l.can("! grep b " + config)
		l.cannot("echo x > " + data)
	}, ModeOn, ModePartial)
}

func TestTheEnvironmentIsAnAllowList(t *testing.T) {
	t.Setenv("SOME_API_KEY", "secret")
	t.Setenv("HTTPS_PROXY", "http://me:secret@127.0.0.1:3128")
	t.Setenv("PASSED", "on")
	for _, mode := range []Mode{ModeOff, ModeOn} {
		env := strings.Split(newLab(t, Config{Mode: mode, Network: new(true), Env: []string{"PASSED", "SET=here"}}).can("env"), "\n")
		for _, want := range []string{"PASSED=on", "SET=here", "HTTPS_PROXY=http://127.0.0.1:3128"} {
			if !slices.Contains(env, want) {
				t.Errorf("%s: %s is missing", mode, want)
			}
		}
		if strings.Contains(strings.Join(env, " "), "secret") {
			t.Errorf("%s: a secret was passed on", mode)
		}
	}
}

func TestNoThreadOfTheNodeCanBeSignalledOrRead(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{Mode: ModePartial})
	if len(l.landlock.Gaps()) > 0 {
		t.Skip("this kernel's Landlock does not stop signals")
	}
	// The thread that forked the command shared its confinement, so look at once, and often.
	script := fmt.Sprintf(`for task in /proc/%d/task/*; do
		kill -0 "${task##*/}" && echo signalled; : < $task/environ && echo read; : < $task/mem && echo traced
	done 2> /dev/null; grep -E '^Cap(Prm|Eff|Amb)' /proc/self/status | grep -v 0000000000000000; echo ran`, os.Getpid())
	for range 30 {
		if output := l.can(script); output != "ran\n" {
			t.Fatal(output)
		}
	}
}

func TestSocketsOfOthersAreClosedAndTheNetworkIsOptional(t *testing.T) {
	t.Parallel()
	inModes(t, func(t *testing.T, mode Mode) {
		online, offline := newLab(t, Config{Mode: mode, Network: new(true)}), newLab(t, Config{Mode: mode, Network: new(false)})
		tcp, named := listen(t, "tcp", "127.0.0.1:0"), listen(t, "unix", t.TempDir()+"/s")
		abstract := listen(t, "unix", fmt.Sprint("@sandbox-test-", os.Getpid()))
		if !online.connects(tcp) || offline.connects(tcp) {
			t.Error("sandbox.network does not decide whether TCP works")
		}
		if online.connects(named) || offline.connects(abstract) {
			t.Error("a command reached another process's Unix socket")
		}
		if mode == ModeOn && !offline.connects(listen(t, "unix", offline.dir+"/s")) {
			t.Error("a socket in the workspace is closed")
		}
	}, ModeOn, ModePartial)
}

func TestPartialNeedsLandlockAndSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		abi     jail.Landlock
		mode    Mode
		refusal string
	}{{0, ModePartial, "--sandbox off"}, {1, ModePartial, "--sandbox off"}, {2, ModePartial, ""}, {0, ModeOff, ""}} {
		l := newLab(t, Config{Mode: c.mode})
		l.landlock = c.abi
		command, _ := l.command("true")
		_, err := l.Run(t.Context(), command)
		status := l.Status()
		if c.refusal == "" && (err != nil || len(status.Gaps) == 0) {
			t.Errorf("%+v: got %v, %+v", c, err, status)
		} else if c.refusal != "" && (!errors.Is(err, ErrUnavailable) || !strings.Contains(status.Refusal, c.refusal)) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestEverydayToolsNeedNoSetUp(t *testing.T) {
	t.Parallel()
	for program, script := range map[string]string{
		"git": "git init -q && touch f && git add f && git commit -qm first",
		"npm": `echo '{"scripts":{"test":"node -e 0"}}' > package.json && npm test`,
		// With no network, the module can only come from the user's cache, where building this test put it.
		"go": `v=$(ls -d "$(go env GOPROXY | sed 's|^file://||;s|,.*||')"/golang.org/x/sys/@v/*.zip | tail -1 | xargs basename -s .zip)
			go mod init example.com/m && GONOSUMDB=* go mod download golang.org/x/sys@$v &&
			echo 'package m; func F() {}' > m.go && go build ./...`,
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(program); err != nil {
				t.Skip(err)
			}
			newLab(t, Config{Network: new(false)}).can(script)
		})
	}
}

func TestALinkInPlaceOfAFolderOnPathOpensNothing(t *testing.T) {
	inModes(t, func(t *testing.T, mode Mode) {
		project, outside := t.TempDir(), t.TempDir()
		secret := write(t, outside+"/keys/id", "secret")
		write(t, project+"/.venv/bin/python", "#!/bin/sh\n")
		t.Setenv("PATH", project+"/.venv/bin:"+project+"/bin:"+os.Getenv("PATH"))
		start := func() *lab {
			l := newLab(t, Config{Mode: mode})
			l.dir = project
			return l
		}
		l := start()
		for _, change := range []string{
			"ln -s " + secret + " .venv/bin/go",
			"ln -s " + outside + "/keys .venv/lib",
			"ln -s " + outside + "/keys bin",
			"rm -r .venv/bin && ln -s " + outside + "/keys .venv/bin",
		} {
			l.can(change)
			l.cannot("cat " + secret)
			start().cannot("cat " + secret) // the next run finds the link already there
		}
	}, ModeOn, ModePartial)
}

func TestAWorkspaceThatBecameALinkIsRefused(t *testing.T) {
	t.Parallel()
	outer, inner, outside := newLab(t, Config{}), newLab(t, Config{}), t.TempDir()
	inner.dir = outer.dir + "/inner"
	outer.can("ln -s " + outside + " inner")
	command, _ := inner.command("touch made")
	if _, err := inner.Run(t.Context(), command); err == nil || exists(outside+"/made") {
		t.Errorf("the command ran outside its workspace: %v", err)
	}
}
