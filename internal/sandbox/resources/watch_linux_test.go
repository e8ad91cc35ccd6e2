package resources

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// begin starts a script as a group of its own, and lets it go once join has added it.
func begin(t *testing.T, g *Group, script string, join func(pid int) func()) (wait func() Outcome) {
	cmd := exec.Command("sh", "-c", "read _; "+script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	gate, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	forget := join(cmd.Process.Pid)
	end := g.Watch()
	gate.Close()
	bufio.NewScanner(output).Scan()
	return func() Outcome {
		_ = cmd.Wait() // the outcome says what matters
		forget()
		return end()
	}
}

func TestWhenTheNodeRunsOutOfTasksTheLargestSessionGoes(t *testing.T) {
	k, service := New(Limits{}), t.TempDir()
	if write(service, "pids.max", "400") != nil || write(service, "pids.current", "10") != nil {
		t.Fatal("cannot write")
	}
	k.machine.tasks = []string{service}
	small, large := k.NewGroup(), k.NewGroup()
	bystander := begin(t, small, "echo; until [ -e "+service+"/over ]; do sleep 0.05; done", small.AddCommand)
	culprit := begin(t, large, "for i in $(seq 30); do sleep 60 & done; echo; wait", large.AddCommand)
	_ = write(service, "pids.current", "399")
	if got := culprit(); got.Excess != nodeTaskExcess {
		t.Errorf("the largest: %+v", got)
	}
	_ = write(service, "over", "")
	if got := bystander(); got.Excess != "" {
		t.Errorf("the other: %+v", got)
	}
}

func TestADelegatedCgroupHoldsASessionToItsMemory(t *testing.T) {
	k := New(Limits{MemoryMB: 32})
	if k.cgroups() == "" {
		t.Skip("needs a cgroup of its own, as from: systemd-run --user --scope -p Delegate=yes go test")
	}
	g := k.NewGroup()
	wait := begin(t, g, "head -c 200000000 /dev/zero | tail -n 1 >/dev/null", g.AddJail)
	if got := wait(); !strings.Contains(got.Excess, "sandbox.memory_mb") || g.kills > 0 {
		t.Errorf("got %+v, after %d kills by the watch", got, g.kills)
	}
	for field(read(string(g.cgroup), "cgroup.events"), "populated") > 0 { // a real jail's end waits for that
		time.Sleep(time.Millisecond)
	}
	g.Close()
	if _, err := os.Stat(string(g.cgroup)); g.cgroup == "" || err == nil {
		t.Errorf("the cgroup %q is left", g.cgroup)
	}
}
