package main

import (
	"fmt"
	"os"

	"harness-node/client"
	"harness-node/providers/providertest"
)

var editing = script{call: func(left int) providertest.Call {
	return providertest.Call{Name: "bash", Arguments: fmt.Sprintf(`{"command":"echo %d | tee -a log.txt"}`, left)}
}}

// tools compares a workdir, which is never checkpointed, with clones, which are after each command.
// The first step includes the clone.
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
	for _, files := range []int{sized(5000), sized(50_000)} {
		clone := client.NewSession{Repo: generatedRepository(files)}
		measure(fmt.Sprintf("One node, checkpoints of %s files", count(files)), alone, clone)
		measure(fmt.Sprintf("Three nodes, checkpoints of %s files", count(files)), cluster[0], clone)
	}
}
