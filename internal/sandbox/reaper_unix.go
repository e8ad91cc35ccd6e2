//go:build unix

package sandbox

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// sweepDelay batches the search for processes that left their group, which reads all of /proc.
const sweepDelay = 500 * time.Millisecond

// watchdog reads "+ GROUP" and "- GROUP" lines. Its input ends when the node does, however
// that happens; it then kills the groups that remain, and each process with a tag that begins $1.
const watchdog = `
live=' '
while read -r change group; do
	case $change in
	+) live="$live$group " ;;
	-) live="${live%% $group *} ${live#* $group }" ;;
	esac
done
for group in $live; do kill -s KILL -- "-$group"; done
for file in $(grep -lsF "$1" /proc/[0-9]*/environ); do
	pid=${file#/proc/}
	kill -s KILL "${pid%/environ}"
done`

// reaper sees to it that no process outlives its command or the node. Each command has a
// process group, and a tag in its environment that marks those that leave the group.
type reaper struct {
	prefix string // of this node's tags
	count  atomic.Uint64

	mu       sync.Mutex
	groups   map[string]int // of running commands, by tag
	ended    map[string]bool
	watchdog io.WriteCloser
	exited   chan struct{} // closed when the watchdog has
	closed   bool
}

func newReaper() *reaper {
	return &reaper{prefix: "HARNESS_COMMAND=" + rand.Text() + "-", groups: map[string]int{}}
}

func (r *reaper) newTag() string { return r.prefix + strconv.FormatUint(r.count.Add(1), 10) }

func (r *reaper) watch(tag string, group int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return errors.New("the node is shutting down")
	}
	r.groups[tag] = group
	if r.tell("+", group) {
		return nil
	}
	return r.startWatchdog()
}

func (r *reaper) forget(tag string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if group, watched := r.groups[tag]; watched {
		r.tell("-", group)
		delete(r.groups, tag)
	}
	if r.ended == nil {
		r.ended = map[string]bool{}
		time.AfterFunc(sweepDelay, r.sweep)
	}
	r.ended[tag] = true
}

// tell reports whether there is a watchdog to hear.
func (r *reaper) tell(change string, group int) bool {
	if r.watchdog == nil {
		return false
	}
	_, err := fmt.Fprintln(r.watchdog, change, group)
	return err == nil
}

func (r *reaper) startWatchdog() error {
	cmd := exec.Command("/bin/sh", "-c", watchdog, "harness-watchdog", r.prefix)
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin:/run/current-system/sw/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // a signal to the node's group must miss it
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("starting the watchdog: %w", err)
	}
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	r.watchdog, r.exited = input, exited
	for _, group := range r.groups {
		r.tell("+", group)
	}
	return nil
}

// sweep kills the processes that carry the tag of a command that has ended.
func (r *reaper) sweep() {
	r.mu.Lock()
	ended := r.ended
	r.ended = nil
	r.mu.Unlock()

	processes, _ := os.ReadDir("/proc") // only Linux has it
	for _, process := range processes {
		pid, err := strconv.Atoi(process.Name())
		if err != nil {
			continue
		}
		environ, _ := os.ReadFile(filepath.Join("/proc", process.Name(), "environ"))
		if at := bytes.Index(environ, []byte(r.prefix)); at >= 0 {
			if tag, _, _ := bytes.Cut(environ[at:], []byte{0}); ended[string(tag)] {
				_ = syscall.Kill(pid, syscall.SIGKILL)
				r.forget(string(tag)) // look again, in case it forked meanwhile
			}
		}
	}
}

func (r *reaper) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	if r.watchdog != nil {
		r.watchdog.Close()
		<-r.exited
	}
}
