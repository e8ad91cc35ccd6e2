package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"harness-node/client"
	"harness-node/providers/providertest"
)

var editing = script{call: func(left int) providertest.Call {
	return providertest.Call{Name: "bash", Arguments: fmt.Sprintf(`{"command":"echo %d | tee -a log.txt"}`, left)}
}}

// tools compares a workdir, which is never checkpointed, with clones, which a cluster checkpoints after each command.
func tools() {
	m := editing.serve()
	defer m.Close()
	alone, cluster := startNode(m, settings{}), startCluster(m, always)
	defer discard(append(cluster, alone)...)
	workdir := client.NewSession{Workdir: must(os.MkdirTemp(scratch, "workdir"))}

	header("A step whose `bash` command changes a file", "First step", "Each later step")
	measure := func(label string, n *node, place client.NewSession) {
		const steps = 50
		var id string
		first := timed(func() {
			id = must(n.Create(ctx, place)).ID
			n.work(id, 2)
		})
		later := medianTime(func() { n.work(id, 1+steps) }) / steps
		n.audit(id)
		row(label, millis(first), millis(later))
	}
	measure("One node", alone, workdir)
	measure("Three nodes, no checkpoint", cluster[0], workdir)
	for _, part := range []string{"net", "cmd"} {
		repo, files := goRepository(part)
		measure(fmt.Sprintf("Three nodes, checkpoints of %s files", count(files)), cluster[0], client.NewSession{Repo: repo})
	}
}

// goRepository commits a part of Go's own source, which is the one large project that is sure to be at hand.
func goRepository(part string) (repo string, files int) {
	root := strings.TrimSpace(string(must(exec.CommandContext(ctx, "go", "env", "GOROOT").Output())))
	repo = must(os.MkdirTemp(scratch, "repo"))
	git := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"}, args...)...)
		cmd.Dir, cmd.Env = repo, []string{"GIT_CONFIG_NOSYSTEM=1"}
		return cmd
	}
	execute(git("init"))
	source := "--work-tree=" + filepath.Join(root, "src", part)
	execute(git(source, "add", "--all"))
	execute(git(source, "commit", "--quiet", "--message", "Import"))
	return repo, strings.Count(string(must(git("ls-files").Output())), "\n")
}
