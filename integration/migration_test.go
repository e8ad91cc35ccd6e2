//go:build linux

package integration

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/gittest"
)

const migrated = 20

func (n *node) cli(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(n.t.Context(), binary(), args...)
	cmd.Env = []string{"HOME=" + n.home, "HARNESS_URL=" + n.URL, "HARNESS_RUN_TOKEN=" + token}
	return cmd
}

// One change goes to 20 repositories. The first cap is too low for all of them, and a node
// is killed while the git server takes a push, so that it never learns how that went.
func TestAMigrationIsOneCommandAndOneReport(t *testing.T) {
	for store, size := range map[store]int{lone: 1, embedded: 3} {
		t.Run(string(store), func(t *testing.T) {
			slow(t)
			migrate(t, store, size)
		})
	}
}

func migrate(t *testing.T, store store, size int) {
	const limit = 0.1
	var mu sync.Mutex
	calls, peak, pushes := 0, 0, map[string]int{}
	work := inOrder(bash("cat deps/version > version"))
	f := newFleet(t, store, size, func(f *fleet, r request) reply {
		mu.Lock()
		calls++
		peak = max(peak, calls)
		mu.Unlock()
		time.Sleep(50 * time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		calls--
		return work(f, r)
	})
	git, dir := gittest.New(t), t.TempDir()
	tokenFile, goalsFile, goals := filepath.Join(dir, "token"), filepath.Join(dir, "goals.yaml"), ""
	for i := range migrated {
		repo := git.Add(fmt.Sprint(i), "echo 1.25 > version; echo deps/ > .gitignore; commit first")
		goals += fmt.Sprintf("- {id: %d, repo: %q, condition: It uses Go 1.26}\n", i, repo)
	}
	ok(t, os.WriteFile(goalsFile, []byte(goals), 0o600))
	ok(t, os.WriteFile(tokenFile, []byte(gittest.Password), 0o600))
	f.settings["git"] = settings{"credentials": []settings{{"url": git.URL, "username": gittest.User, "token_file": tokenFile}}}
	f.settings["models"] = settings{"test/model": settings{"price": settings{"input": 4, "output": 4, "cache_read": 4, "cache_write": 4}}}
	pushing, killed := make(chan string, 1), make(chan struct{})
	git.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if gittest.IsPush(r) {
			name, _, _ := strings.Cut(r.URL.Path[1:], ".")
			mu.Lock()
			pushes[name]++
			third := len(pushes) == 3 && pushes[name] == 1
			mu.Unlock()
			if third {
				serve.ServeHTTP(httptest.NewRecorder(), r)
				pushing <- name
				<-killed
				return
			}
		}
		serve.ServeHTTP(w, r)
	})
	n := f.start().nodes[0]

	var output bytes.Buffer
	submit := n.cli("submit", "--file", goalsFile, "--batch", "go", "--batch-cost-usd", fmt.Sprint(limit), "--concurrency", "4", "--wait",
		"--ref", "main", "--setup", "mkdir deps && echo 1.26 > deps/version", "--check", "grep -q 1.26 version", "--push", "go-1.26")
	submit.Stdout, submit.Stderr = &output, &output
	ok(t, submit.Start())
	ended := make(chan error, 1)
	go func() { ended <- submit.Wait() }()
	select {
	case name := <-pushing:
		defer close(killed)
		for s, err := range n.Sessions(t.Context(), client.Filter{Batch: "go"}) {
			if ok(t, err); s.GoalID == name {
				victim := n
				if size > 1 {
					victim, _ = f.owner(s.ID)
				}
				victim.kill()
				victim.start()
				break
			}
		}
	case err := <-ended:
		t.Fatalf("it ended early with %v:\n%s", err, &output)
	}
	t.Log("submit ended with", <-ended)
	batch := try(n.Batch(t.Context(), "go")).in(t)
	t.Logf("$%.4f spent under a cap of $%v", batch.CostUSD, limit)
	if submit.ProcessState.ExitCode() != 3 || batch.Status != client.BatchPaused || batch.CostUSD < 0.9*limit || batch.CostUSD > 1.1*limit {
		t.Errorf("at the cap, the batch is %+v, and the command said:\n%s", batch, &output)
	}

	try(n.cli("resume", "--batch", "go", "--batch-cost-usd", "10").Output()).in(t)
	eventually(t, "the batch is done", func() bool { return try(n.Batch(t.Context(), "go")).in(t).Status == client.BatchDone })
	var report struct {
		Goals []struct {
			ID      string        `json:"id"`
			Checked bool          `json:"checked"`
			Result  events.Result `json:"result"`
		} `json:"goals"`
	}
	ok(t, json.Unmarshal(try(n.cli("report", "--json").Output()).in(t), &report))
	t.Logf("%s", try(n.cli("report").Output()).in(t))
	equal(t, "goals", len(report.Goals), migrated)
	mu.Lock()
	defer mu.Unlock()
	for _, g := range report.Goals {
		equal(t, "checked", g.Checked, true)
		equal(t, "pushes to "+g.ID, pushes[g.ID], 1)
		equal(t, "repository "+g.ID, git.In(g.ID, "git rev-list main..go-1.26; git diff --name-only main go-1.26; git show go-1.26:version"), g.Result.Commit+"\nversion\n1.26")
	}
	if peak > 4 {
		t.Errorf("%d model calls were made at once", peak)
	}
}
