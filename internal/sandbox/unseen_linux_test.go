package sandbox

import (
	"bufio"
	"context"
	"os"
	"testing"

	"harness-node/internal/util/must"
)

func TestOnlyAJobThatCanMapAFileOfTheWorkspaceMayWriteUnseen(t *testing.T) {
	t.Parallel()
	// Python's own mmap would keep a descriptor open.
	const mapping = `exec python3 -c 'import ctypes, os, time
f = os.open("file", os.O_RDWR); ctypes.CDLL(None).mmap(None, 1, 3, 1, f, None); os.close(f); print(flush=True); time.sleep(60)'`
	for name, c := range map[string]struct {
		script string
		may    bool
	}{
		"reads and logs":   {"exec 3<file 4>>log 5<>/tmp/other; echo; sleep 60", false},
		"has it open":      {"(exec 3<>file; echo; sleep 60) & wait", true},
		"has it in memory": {mapping, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, Config{})
			if c.script == mapping {
				need(t, "python3")
			}
			write(t, l.dir+"/file", "text")
			ready, output, err := os.Pipe()
			must.Do(err)
			defer ready.Close()
			command, _ := l.command(c.script)
			command.At, command.Stdout = ManagedPath, output
			ctx, stop := context.WithCancel(t.Context())
			job := must.Get(l.Start(ctx, command))
			output.Close()
			must.Get(bufio.NewReader(ready).ReadString('\n'))
			if l.MayWriteUnseen(l.private) != c.may {
				t.Error("it is not", c.may)
			}
			stop()
			_, _ = job.Wait() // it was stopped
		})
	}
}
