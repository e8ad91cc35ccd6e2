package watch

import (
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// mounts are those below a folder. A new one changes what is there, and inotify says nothing of it.
type mounts struct {
	version int
	lines   string
}

// mountTable is the process's, as it was last read.
var mountTable struct {
	sync.Mutex
	version int
	text    string
}

const mountInfo = "/proc/self/mountinfo"

// mountNews has an exceptional condition once after each change. It is kept from Go's poller, which would use that up.
var mountNews = sync.OnceValue(func() int32 {
	fd, _ := unix.Open(mountInfo, unix.O_RDONLY|unix.O_CLOEXEC, 0) // poll passes over -1
	return int32(fd)
})

var escapeMount = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)

// update reports whether the mounts below dir have changed since it was last called.
func (m *mounts) update(dir string) (changed bool) {
	mountTable.Lock()
	defer mountTable.Unlock()
	if n, _ := unix.Poll([]unix.PollFd{{Fd: mountNews(), Events: unix.POLLPRI}}, 0); n != 0 || mountTable.version == 0 {
		text, _ := os.ReadFile(mountInfo) // a table that is missing differs too
		mountTable.version, mountTable.text = mountTable.version+1, string(text)
	}
	if m.version == mountTable.version {
		return false
	}
	lines, below := "", " "+escapeMount.Replace(dir)+"/"
	for line := range strings.Lines(mountTable.text) {
		if strings.Contains(line, below) {
			lines += line
		}
	}
	changed, *m = lines != m.lines, mounts{mountTable.version, lines}
	return changed
}
