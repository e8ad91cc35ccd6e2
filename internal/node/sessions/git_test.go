package sessions_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/workspace"
	"harness-node/internal/util/gittest"
	"harness-node/internal/util/must"
)

// gitLab is a node with the login for a git server, which has the repository team/app.
type gitLab struct {
	*nodetest.Lab
	git             *gittest.Server
	repo, tokenFile string
}

const app = "team/app"

func startWithGit(t *testing.T) *gitLab {
	t.Parallel()
	l := &gitLab{Lab: nodetest.New(t, nodetest.Obey), git: gittest.New(t), tokenFile: filepath.Join(t.TempDir(), "token")}
	l.repo = l.git.Add(app, `echo main >a; echo old >old; echo file >turns; echo deps/ >.gitignore; echo '*.bat eol=crlf' >.gitattributes; commit first
		git checkout -qb release; echo release >a; commit second; git tag v1
		echo pull >a; commit third; git update-ref refs/pull/7/head HEAD; git reset -q --hard v1; git checkout -q main`)
	l.OK(os.WriteFile(l.tokenFile, []byte("\ufeff"+gittest.Password+"\r\n"), 0o600))
	l.Config.Git.Credentials = []workspace.Credential{{URL: l.git.URL + "/team", Username: gittest.User, TokenFile: l.tokenFile}}
	l.Config.Sandbox.Mode = sandbox.Strongest()
	l.Start()
	return l
}

func runs(command string) string { return `TOOL bash {"command":` + strconv.Quote(command) + "}" }

func (l *gitLab) submit(command string, s client.Submission) string {
	s.Condition, s.Repo = "Change it\n"+runs(command), cmp.Or(s.Repo, l.repo)
	return must.Get(l.Submit(l.Ctx, s)).SessionID
}

func (l *gitLab) achieved(id string) events.Session {
	l.Helper()
	return l.AwaitStatus(id, events.StatusAchieved, events.StatusPaused)
}

func (l *gitLab) pausesWith(id, words string) {
	l.Helper()
	if detail := l.AwaitStatus(id, events.StatusPaused, events.StatusAchieved).Goal.PauseDetail; !strings.Contains(detail, words) {
		l.Errorf("it paused with %q, not %q", detail, words)
	}
}

func (l *gitLab) serverShows(script, want string) {
	l.Helper()
	if got := l.git.In(app, script); got != want {
		l.Errorf("%s:\n%s\nwant:\n%s", script, got, want)
	}
}

func TestThePushHoldsTheAgentsChangesAndNothingElse(t *testing.T) {
	l := startWithGit(t)
	hooked := filepath.Join(t.TempDir(), "hooked")
	id := l.submit(`cat deps/lib >>a; rm old turns; mkdir turns; echo x >turns/in; ln -s a link; printf 'x\r\n' >run.bat; chmod +x run.bat
		git -c user.name=a -c user.email=a@b commit -qam mine; git remote set-url origin /nowhere; git config core.fsmonitor "touch `+hooked+`"
		printf '#!/bin/sh\ntouch `+hooked+`\nexit 1' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push; env; cat .git/config ~/.gitconfig `+l.tokenFile,
		client.Submission{Ref: "release", Setup: "mkdir deps; echo installed >deps/lib; echo by setup >made", Push: "agent/fix"})
	result := l.achieved(id).Result
	if result.Branch != "agent/fix" {
		t.Errorf("the result is %+v", result)
	}
	l.serverShows("git rev-parse agent/fix", result.Commit)
	l.serverShows("git log --format=%s agent/fix; git show agent/fix:a; git cat-file -s agent/fix:run.bat", "Change it\nsecond\nfirst\nrelease\ninstalled\n2")
	l.serverShows("git diff --no-renames --summary release agent/fix",
		"create mode 120000 link\n delete mode 100644 old\n create mode 100755 run.bat\n delete mode 100644 turns\n create mode 100644 turns/in")
	if _, stored := l.Raw(http.MethodGet, "/event?follow=false", ""); strings.Contains(stored, gittest.Password) || strings.Contains(stored, "REPO_PASSWORD") {
		t.Error("an event holds the token")
	}
	if _, err := os.Stat(hooked); err == nil {
		t.Error("the node ran what the agent left in .git")
	}

	// A later goal adds to the session's own branch, and a fork has none.
	must.Get(l.SetGoal(l.Ctx, id, events.Goal{Condition: "More\n" + runs("echo more >more")}))
	l.achieved(id)
	fork := must.Get(l.Fork(l.Ctx, id, client.Fork{Goal: &events.Goal{Condition: runs("echo fork >fork")}}))
	if result := l.achieved(fork.ID).Result; result.Branch != "" {
		t.Errorf("the fork's result is %+v", result)
	}
	l.serverShows("git rev-parse agent/fix^; git diff --name-only agent/fix^ agent/fix", result.Commit+"\nmore")
}

func TestThePushHoldsWhatACommandWroteBeforeItWasAborted(t *testing.T) {
	l := startWithGit(t)
	id := l.submit("echo half >half; sleep 100", client.Submission{Push: "fix"})
	must.Eventually(l, "the file is written", func() bool {
		return nodetest.ErrOf(os.Stat(filepath.Join(l.Config.SessionDir, "workspaces", id, "files", "half"))) == nil
	})
	l.OK(l.Abort(l.Ctx, id))
	l.AwaitStatus(id, events.StatusPaused)
	must.Get(l.SetGoal(l.Ctx, id, events.Goal{Condition: "That will do"}))
	l.achieved(id)
	l.serverShows("git diff --name-only main fix", "half")
}

func TestARefIsABranchATagOrACommit(t *testing.T) {
	l := startWithGit(t)
	for ref, want := range map[string]string{"": "main", "v1": "release", l.git.In(app, "git rev-parse --short release"): "release", "refs/pull/7/head": "pull"} {
		if got := l.achieved(l.submit("cat a", client.Submission{Ref: ref, Push: "unchanged"})).Result; !strings.Contains(got.Text, want) || got.Branch != "" {
			t.Errorf("ref %q gave %+v", ref, got)
		}
	}
	l.serverShows("git branch --list unchanged", "")
}

func TestWhatGitOrTheSetupRefusesPausesTheGoalAndAResumeTriesAgain(t *testing.T) {
	l := startWithGit(t)
	id := l.submit("echo new >new", client.Submission{Ref: "later", Setup: "echo connection refused " + gittest.Password[:8] + "''" + gittest.Password[8:] + "; test -e ready", Push: "fix"})
	mend := func(script string) {
		l.git.In(app, script)
		must.Get(l.ResumeGoal(l.Ctx, id, events.Limits{}))
	}
	l.pausesWith(id, "couldn't find remote ref later")
	mend("git branch later main")
	l.pausesWith(id, "setup: the command failed: connection refused")
	mend(`export GIT_INDEX_FILE=$PWD/i; git read-tree main; git update-index --add --cacheinfo 100644,$(git rev-parse main:a),ready
		git branch -f later $(git commit-tree -m ready -p main $(git write-tree)); git branch fix later`)
	l.pausesWith(id, "this session did not make it")
	l.serverShows("git rev-list --count later..fix", "0")
	mend(`git branch -qD fix; printf '#!/bin/sh\necho frozen until Monday; exit 1' >hooks/pre-receive; chmod +x hooks/pre-receive`)
	l.pausesWith(id, "frozen until Monday")
	mend("rm hooks/pre-receive")
	l.achieved(id)
	l.serverShows("git diff --name-only later fix", "new")
	if _, stored := l.Raw(http.MethodGet, "/event?follow=false", ""); strings.Contains(stored, gittest.Password) {
		t.Error("an event holds the token")
	}
}

func TestAPushWhoseAnswerIsLostIsNotMadeTwice(t *testing.T) {
	l := startWithGit(t)
	var down atomic.Bool
	l.git.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if gittest.IsPush(r) {
			serve.ServeHTTP(httptest.NewRecorder(), r)
			down.Store(true)
		}
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			serve.ServeHTTP(w, r)
		}
	})
	id := l.submit("echo new >new", client.Submission{Push: "fix"})
	if s := l.AwaitStatus(id, events.StatusWaiting, events.StatusPaused, events.StatusAchieved); s.Waiting.For != events.WaitPush {
		t.Errorf("it waits for %+v", s.Waiting)
	}
	pushed := l.git.In(app, "git rev-parse fix; git branch -f fix $(git commit-tree -m 'by a person' -p fix main^{tree})")
	l.Stop()
	down.Store(false)
	l.Start()
	if got := l.achieved(id).Result.Commit; got != pushed {
		t.Errorf("the result names %s, not %s", got, pushed)
	}
	l.serverShows("git log --format=%s main..fix", "by a person\nChange it")
}

func TestABranchThatAppearsDuringThePushIsNotMoved(t *testing.T) {
	l := startWithGit(t)
	l.git.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if r.URL.Query().Get("service") == "git-receive-pack" {
			l.git.In(app, "git branch -f fix main")
		}
		serve.ServeHTTP(w, r)
	})
	l.pausesWith(l.submit("echo new >new", client.Submission{Push: "fix"}), "rejected")
	l.serverShows("git rev-list --count main..fix", "0")
}

func TestAGoalPushesTheWorkOfThoseThatItComesAfter(t *testing.T) {
	l := startWithGit(t)
	const setup = "mkdir deps && echo tool >~/tool && touch made"
	l.submit("echo 1 >one", client.Submission{ID: "one", Ref: "release", Setup: setup, Push: "one"})
	l.submit("cp ~/tool two; rm old", client.Submission{ID: "two", Setup: setup, After: []string{"one"}})
	l.submit("echo 3 >side", client.Submission{ID: "side", NewSession: client.NewSession{Repo: strings.TrimSuffix(l.repo, ".git") + "/"}, After: []string{"one"}})
	last := l.submit("echo 4 >last", client.Submission{After: []string{"two", "side"}, Setup: "touch other", Push: "last"})
	apart := l.submit("echo 5 >apart", client.Submission{After: []string{"one"}, Ref: "main", Push: "apart"})
	l.achieved(last)
	l.achieved(apart)
	l.serverShows("git rev-list --count one..last release..one; git diff --name-status one last", "1\nA\tlast\nD\told\nA\tside\nA\ttwo")
	l.serverShows("git diff --name-only main apart", "apart")
}

func TestALoginServesOnlyItsOwnRepositories(t *testing.T) {
	l := startWithGit(t)
	other := l.git.Add("team-b/app", "true")
	l.pausesWith(l.submit("true", client.Submission{NewSession: client.NewSession{Repo: other}}), "no entry of git.credentials covers it")
	l.pausesWith(l.submit("true", client.Submission{NewSession: client.NewSession{Repo: l.git.URL + "/team/../team-b/app.git"}}), "could not read Username")

	withLogin := strings.Replace(other, "//", "//"+gittest.User+":"+gittest.Password+"@", 1)
	l.achieved(l.submit("echo 1 >first", client.Submission{NewSession: client.NewSession{Repo: withLogin}, Push: "main"}))
	if got := l.git.In("team-b/app", "git ls-tree --name-only main"); got != "first" {
		t.Errorf("the repository that was empty holds %q", got)
	}
}

func TestASetupIsNoPartOfTheChangesWithoutARepositoryEither(t *testing.T) {
	l := startWithGit(t)
	for _, workdir := range []string{"", l.Folder()} {
		s := client.Submission{Goal: events.Goal{Condition: runs("cp made mine"), Check: "test -e mine"}, Setup: "echo 1 >made"}
		s.Workdir = workdir
		if changes := l.achieved(must.Get(l.Submit(l.Ctx, s)).SessionID).Changes; changes.Files != 1 {
			t.Errorf("in %q the changes are %+v", workdir, changes)
		}
	}
}

func TestGitTermsThatCannotWorkAreRefused(t *testing.T) {
	l := startWithGit(t)
	for terms, words := range map[string]string{
		`"ref": "main"`:                            "ref: needs a repo",
		`"push": "fix"`:                            "push: needs a repo",
		`"setup": " "`:                             "setup: must be",
		`"repo": "R", "ref": "--orphan=x"`:         "ref: ",
		`"repo": "R", "push": "+main"`:             "push: ",
		`"repo": "R", "push": "a:main"`:            "push: ",
		`"repo": "R", "push": "my fix"`:            "push: ",
		`"repo": "R", "push": "refs/tags/v1"`:      "push: ",
		`"repo": "R", "push": "dev", "ref": "dev"`: "push: must be a new branch",
	} {
		status, reply := l.Raw(http.MethodPost, "/goal", `{"condition": "x", `+strings.Replace(terms, "R", l.repo, 1)+"}")
		if status != http.StatusBadRequest || !strings.Contains(reply, words) {
			t.Errorf("%s: %d %s", terms, status, reply)
		}
	}
}
