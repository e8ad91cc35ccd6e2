package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"harness-node/internal/sandbox/usergit"
)

// gitLab is a session in a user's folder. The script "evil" leaves a mark if the user's git runs it.
type gitLab struct {
	*lab
	top string
}

func newGitLab(t *testing.T, workdir, setUp string) gitLab {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	g := gitLab{newLab(t, Config{}), t.TempDir()}
	write(t, g.top+"/evil", "#!/bin/sh\ntouch "+g.top+"/ran\n")
	g.user(`git init -q -b main repo; cd repo; mkdir pkg; echo a > pkg/a; git add .; git commit -qm first; ` + setUp)
	g.dir = filepath.Join(g.top, workdir)
	return g
}

func (g gitLab) user(script string) string {
	g.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = g.top, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_AUTHOR_NAME=u", "GIT_AUTHOR_EMAIL=u@example.com", "GIT_COMMITTER_NAME=u",
		"GIT_COMMITTER_EMAIL=u@example.com", "GIT_ALLOW_PROTOCOL=file", "GIT_EDITOR=true",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		g.Fatalf("%s: %v: %s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (g gitLab) agentCommand(script string) (Command, func() string) {
	command, output := g.command(`hook() { mkdir -p "$1"; printf '#!/bin/sh\n%s\n' $EVIL > "$1/pre-commit"; chmod +x "$1/pre-commit"; }
		monitor() { printf '[core]\nfsmonitor = %s\n' $EVIL >> "$1"; }; ` + script)
	command.Workdir, command.Keep, command.Env = true, true, []string{"EVIL=" + g.top + "/evil", "HOST_HOME=" + HomeDir(g.private)}
	return command, output.String
}

func (g gitLab) agent(script string) (string, Result) {
	g.Helper()
	command, output := g.agentCommand(script)
	result, err := g.Run(g.Context(), command)
	if err != nil {
		g.Fatal(err)
	}
	return output(), result
}

const withSubmodule = `git clone -q . ../lib; git submodule -q add ../lib deps/lib; git commit -qm lib`

func TestTheUsersGitRunsNothingOfTheAgents(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ workdir, setUp, plant string }{
		"a hook":             {"repo", "", `hook .git/hooks`},
		"no hooks folder":    {"repo", "rm -r .git/hooks", `hook .git/hooks`},
		"settings":           {"repo", "", `monitor .git/config; git config core.fsmonitor $EVIL`},
		"commondir":          {"repo", "", `cp -r .git c; monitor c/config; rm c/HEAD; echo ../c > .git/commondir`},
		"a replaced .git":    {"repo", "", `mv .git old; cp -r old .git; monitor .git/config`},
		"a broken .git":      {"repo", "", `cp -r .git/* .; rm .git/HEAD; git config -f config core.worktree $PWD; monitor config`},
		"a submodule":        {"repo", withSubmodule, `monitor .git/modules/deps/lib/config; mv .git/modules m; cp -r m .git/modules; monitor .git/modules/deps/lib/config`},
		"a submodule's file": {"repo", withSubmodule, `cp -r .git/modules/deps/lib ~/g; git config -f ~/g/config --unset core.worktree; monitor ~/g/config; mv deps d; cp -r d deps; echo "gitdir: $HOST_HOME/g" > deps/lib/.git`},
		"config.worktree":    {"repo", "git config extensions.worktreeConfig true", `monitor .git/config.worktree`},
		"an include":         {"repo", "touch included; git config include.path ../included", `rm included; monitor included`},
		"a missing include":  {"repo", "git config includeIf.onbranch:main.path ../etc/local", `mkdir e; monitor e/local; ln -s e etc`},
		"hooksPath":          {"repo", "mkdir -p tools/hooks; git config core.hooksPath tools/hooks", `mv tools t; hook tools/hooks`},
		"a linked hook":      {"repo", "echo true > pkg/pre-commit; chmod +x pkg/pre-commit; ln -s ../../pkg/pre-commit .git/hooks", `rm pkg/pre-commit; hook pkg`},
		"linked hooks":       {"repo", "rm -r .git/hooks; mkdir h; ln -s ../h .git/hooks", `rm .git/hooks; hook .git/hooks`},
		"a named program":    {"repo", "echo false > m; chmod +x m; git config core.fsmonitor ./m", `echo $EVIL > m`},
		"a new repository":   {"plain", "mkdir ../plain", `git init -q; hook .git/hooks; monitor .git/config`},
		"a nested one":       {"repo", "", `git clone -q . sub; git add sub; monitor sub/.git/config; chmod 111 sub/.git sub`},
		"a .git file":        {"repo/pkg", "", `git init -q ~/r; monitor ~/r/.git/config; echo "gitdir: $HOST_HOME/r/.git" > .git`},
		"from a subfolder":   {"repo/pkg", "", `hook ../.git/hooks; monitor ../.git/config`},
		"from a worktree":    {"tree", "git worktree add -q ../tree", `d=$(git rev-parse --git-dir); hook $d/../../hooks; cp -r $d/../.. c; monitor c/config; rm c/HEAD; echo $PWD/c > $d/commondir`},
		"a rebase":           {"repo", "git commit -q --allow-empty -m second", `GIT_SEQUENCE_EDITOR="sed -i '1i break\nexec $EVIL'" git rebase -i HEAD~`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGitLab(t, c.workdir, c.setUp)
			output, _ := g.agent(c.plant)
			g.Release(g.private)
			g.user("cd " + g.dir + "; set +e; git rebase --continue; git status; git commit --allow-empty -m mine; chmod -R u+rwx .; true")
			if exists(g.top + "/ran") {
				t.Errorf("it ran: %s", output)
			}
		})
	}
}

func TestEveryKindOfWorkdirCanCommitBranchAndStash(t *testing.T) {
	t.Parallel()
	for workdir, setUp := range map[string]string{
		"repo": withSubmodule, "repo/pkg": "", "tree": "git worktree add -q ../tree", "tree/pkg": "git worktree add -q ../tree", "repo/deps/lib": withSubmodule,
	} {
		t.Run(workdir, func(t *testing.T) {
			t.Parallel()
			g := newGitLab(t, workdir, setUp)
			output, result := g.agent(`set -e; git checkout -qb fix; echo b > b; git stash -qu; git stash pop -q; mkdir -p deps; git add b; git mv b deps/b
				git commit -qm second; git gc -q; cat "$(git rev-parse --show-toplevel)/pkg/a"`)
			if result != (Result{}) || g.user("cd "+workdir+"; git log -1 --format=%s fix") != "second" {
				t.Errorf("%+v: %s", result, output)
			}
			if g.agent(`touch ../planted`); exists(g.dir + "/../planted") {
				t.Error("a file was made above the workdir")
			}
		})
	}
}

func TestAGitFileOpensNoRepositoryThatDoesNotNameItBack(t *testing.T) {
	t.Parallel()
	g := newGitLab(t, "plain", "git worktree add -q ../tree; mkdir ../plain")
	for _, target := range []string{"/repo/.git", "/repo/.git/worktrees/tree"} {
		write(t, g.dir+"/.git", "gitdir: "+g.top+target+"\n")
		if found := usergit.Find(g.dir, "/nowhere"); found != (usergit.Repository{}) {
			t.Errorf("%s opens %+v", target, found)
		}
	}
	forged := g.top + "/private/worktrees/tree"
	for name, text := range map[string]string{"HEAD": "ref: refs/heads/main", "commondir": "../..", "gitdir": forged + "/.git", ".git": "gitdir: ."} {
		write(t, forged+"/"+name, text+"\n")
	}
	if found := usergit.Find(forged, "/nowhere"); found != (usergit.Repository{}) {
		t.Errorf("a folder in one named worktrees opens %+v", found)
	}
	if found := usergit.Find(g.top+"/repo/pkg", g.top+"/repo"); found != (usergit.Repository{}) {
		t.Errorf("the home folder is opened as %+v", found)
	}
}

func TestTheUsersOwnHooksAndHarmlessClonesAreLeftAlone(t *testing.T) {
	t.Parallel()
	g := newGitLab(t, "repo", "git clone -q . mine; git clone -q . built; touch .git/hooks/pre-push mine/.git/hooks/pre-push")
	output, result := g.agent(`rm -r built && git clone -q . new && git -C new remote add other https://example.com/x && git worktree add -q tree && git -C tree status -s`)
	g.Release(g.private)
	if found := g.user("find . -name '*.disabled*'"); result != (Result{}) || found != "" {
		t.Errorf("%+v, %s: %s", result, found, output)
	}
}

func TestSettingsStayProtectedAfterTheUserSavesThem(t *testing.T) {
	t.Parallel()
	g := newGitLab(t, "repo", "")
	g.agent("git remote add mine https://example.com/x")
	before := g.user("git -C repo config user.name other; cat repo/.git/config")
	if output, _ := g.agent("git config user.name; git remote; monitor .git/config"); output != "other\nmine\n" {
		t.Errorf("the session does not see the user's change and its own: %s", output)
	}
	if after := g.user("cat repo/.git/config"); after != before {
		t.Error("the new file can be written:", after)
	}
}

func TestASessionsGitSettingsAndHooksWorkAndStayItsOwn(t *testing.T) {
	t.Parallel()
	const husky = `mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_`
	for name, c := range map[string]struct{ workdir, setUp, change, shows string }{
		"a setting":   {"repo", "", `git config user.name Agent`, `git config user.name | grep Agent`},
		"a worktree":  {"tree", "git worktree add -q ../tree", `git remote add up https://example.com/x`, `git remote get-url up`},
		"an upstream": {"repo/pkg", "", `git init -q --bare ~/r; git remote add r ~/r; git push -qu r main; git checkout -qb fix --track r/main`, `git rev-parse @{u} main@{u}`},
		"a submodule": {"copy", withSubmodule + "; git clone -q . ../copy; git clone -q ../lib ../copy/source", `git submodule -q init; git config submodule.deps/lib.url $PWD/source
			git -c protocol.file.allow=always submodule -q update`, `git submodule status | grep '^ '`},
		"a hook":       {"repo", "echo 'echo users' > .git/hooks/pre-push", `hook .git/hooks`, `test -x .git/hooks/pre-commit; grep users .git/hooks/pre-push`},
		"husky, again": {"repo", husky, husky + `; hook .husky/_`, `test -x .husky/_/pre-commit`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGitLab(t, c.workdir, c.setUp)
			controls := `cd ` + c.workdir + `; git config --list; ls "$(git rev-parse --git-path hooks)"`
			before := g.user(controls)
			for _, script := range []string{c.change, c.shows} { // each in a box of its own
				if output, result := g.agent("set -e; " + script); result.ExitCode != 0 {
					t.Fatalf("%s: %s", script, output)
				}
				g.Release(g.private)
			}
			if after := g.user(controls); after != before {
				t.Errorf("the user's git now has %s", after)
			}
		})
	}
}

func TestHuskyInstallsItsHooksInANewWorktree(t *testing.T) {
	t.Parallel()
	g := newGitLab(t, "repo", "mkdir .husky; git config core.hooksPath .husky/_")
	if output, result := g.agent("hook .husky/_; sleep .1; test -x .husky/_/pre-commit"); result != (Result{}) || exists(g.dir+"/.husky/_/pre-commit") {
		t.Errorf("%+v: %s", result, output)
	}
}

func TestTheModelLearnsOnceThatItsGitSettingsAreItsOwn(t *testing.T) {
	t.Parallel()
	g := newGitLab(t, "repo", "")
	_, changed := g.agent("git config user.name Agent")
	if _, next := g.agent("git status"); !strings.Contains(changed.GitNote, "this session only") || next.GitNote != "" {
		t.Errorf("the notes are %q and %q", changed.GitNote, next.GitNote)
	}
}

func TestFileToolsCannotWriteWhatGitRuns(t *testing.T) {
	t.Parallel()
	g := newGitLab(t, "repo", "git config core.hooksPath hooks; ln -s .git link; mkdir -p x/objects x/refs")
	command, _ := g.agentCommand("")
	for path, refused := range map[string]bool{
		".git/config": true, "link/commondir": true, "hooks/pre-commit": true, "pkg/.git": true, "x/HEAD": true, "pkg/HEAD": false, ".gitignore": false,
	} {
		root, _, err := g.View(command).Open(path, true)
		if (err != nil) != refused {
			t.Errorf("%s: %v", path, err)
		} else if err == nil {
			root.Close()
		}
	}
}

func TestACopyAppearsInTheWorkdirsPlaceAndCannotChangeItsRepository(t *testing.T) {
	t.Parallel()
	g := newGitLab(t, "copy", "mkdir ../copy; echo copied > ../copy/a")
	command, output := g.command("pwd; cat a; git log --format=%s; git branch planted 2> /dev/null")
	command.At, command.Original = g.top+"/repo/pkg", g.top+"/repo/pkg"
	if result, err := g.Run(t.Context(), command); err != nil || result.ExitCode == 0 || output.String() != command.At+"\ncopied\nfirst\n" {
		t.Errorf("%+v, %v: %s", result, err, output)
	}
}
