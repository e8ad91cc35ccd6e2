package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"harness-node/internal/sandbox/resources"
)

const (
	// A folder hears of a write only under the name that it was made by. A file may have others, even
	// one that is made and removed between two walks, so each file has a watch of its own.
	fileEvents   = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
	nameEvents   = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MOVE_SELF
	folderEvents = nameEvents | unix.IN_ATTRIB | unix.IN_ONLYDIR

	// watchBytes is the kernel's memory that a watch holds, mostly for the inode.
	watchBytes = 1 << 10
	// drainEvery lets events gather. The kernel's queue holds 16,384 by default.
	drainEvery = time.Millisecond
	// backOffTime is how long the node makes do with fewer watches after the user's have run out.
	backOffTime = 10 * time.Minute
)

// localSystems are the file systems in which every change passes through this kernel.
var localSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC,
	unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
}

const zfsMagic = 0x2fc12fc1

var errNotLocal = errors.New("the file system may change unseen")

// notifier is the process's one inotify instance, since a user has few.
type notifier struct {
	fd int

	mu sync.Mutex
	// marks has several for a file that has several names, or lies in several Sets.
	marks  map[int32][]*mark
	budget int
	// removed counts the watches that were removed, each of which queues an event.
	removed int
	buffer  [64 << 10]byte
}

// kernel is nil if the process gets no instance.
var kernel = sync.OnceValue(func() *notifier {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	n := &notifier{fd: fd, marks: map[int32][]*mark{}, budget: budget()}
	go n.keepDraining()
	return n
})

// budget leaves half of the user's watches to other programs, such as an editor.
func budget() int {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches") // without it, nothing is watched
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return int(min(int64(limit/2), resources.Memory()/16/watchBytes))
}

// keepDraining keeps the queue from overflowing between walks.
func (n *notifier) keepDraining() {
	for {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(n.fd), Events: unix.POLLIN}}, -1) // if it fails, the drain finds nothing
		n.mu.Lock()
		n.drain()
		n.mu.Unlock()
		time.Sleep(drainEvery)
	}
}

// drain hands out the events that are queued now. It does not chase a program that keeps writing.
func (n *notifier) drain() {
	queued, err := unix.IoctlGetInt(n.fd, unix.TIOCINQ)
	for size := 0; err == nil && queued > 0; queued -= size {
		size, err = unix.Read(n.fd, n.buffer[:])
		for rest := n.buffer[:max(size, 0)]; len(rest) > 0; {
			id, events := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			n.deliver(id, events, string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")))
			rest = rest[end:]
		}
	}
	if err != nil {
		n.deliver(0, unix.IN_Q_OVERFLOW, "")
	}
}

func (n *notifier) deliver(id int32, events uint32, name string) {
	if events&unix.IN_Q_OVERFLOW != 0 {
		for _, marks := range n.marks {
			for _, m := range marks {
				m.set.lost = true
			}
		}
	}
	for _, m := range n.marks[id] {
		m.set.note(path.Join(m.path, name), events&(nameEvents|unix.IN_IGNORED) != 0)
		select {
		case m.set.bell <- struct{}{}:
		default:
		}
	}
	if events&unix.IN_IGNORED != 0 { // the file is gone
		delete(n.marks, id)
	}
}

func (s *Set) note(p string, replaced bool) {
	if s.changed == nil {
		s.changed = map[string]bool{}
	}
	if s.lost = s.lost || len(s.changed) == maxChanged; !s.lost {
		s.changed[p] = s.changed[p] || replaced
	}
}

func (n *notifier) report(s *Set, p string, replaced bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	s.note(p, replaced)
}

// take returns what has happened in a Set until now, and whether some of that is not known.
func (n *notifier) take(s *Set) (changed map[string]bool, lost bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.drain()
	changed, lost, s.changed, s.lost = s.changed, s.lost, nil, false
	return changed, lost
}

func (n *notifier) hasRoom(watches int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.marks)+watches <= n.budget
}

// add fails with ENOSPC if there is no room.
func (n *notifier) add(m *mark, file string, isFolder bool) error {
	events := uint32(fileEvents)
	if isFolder {
		var system unix.Statfs_t
		if err := unix.Statfs(file, &system); err != nil {
			return err
		} else if !slices.Contains(localSystems, uint32(system.Type)) {
			return errNotLocal
		}
		// An overlay may give a file with several names a new inode each time that it is looked up.
		if events = folderEvents; system.Type == unix.OVERLAYFS_SUPER_MAGIC {
			events |= fileEvents
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.marks) >= n.budget {
		return unix.ENOSPC
	}
	id, err := unix.InotifyAddWatch(n.fd, file, events|unix.IN_DONT_FOLLOW|unix.IN_MASK_ADD)
	if errors.Is(err, unix.ENOSPC) {
		n.backOff()
	} else if err == nil {
		m.id = int32(id)
		n.marks[m.id] = append(n.marks[m.id], m)
	}
	return err
}

func (n *notifier) backOff() {
	n.budget = len(n.marks) / 2
	time.AfterFunc(backOffTime, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.budget = budget()
	})
}

func (n *notifier) remove(m *mark) {
	n.mu.Lock()
	defer n.mu.Unlock()
	marks, watched := n.marks[m.id]
	if marks = slices.DeleteFunc(marks, func(other *mark) bool { return other == m }); len(marks) > 0 {
		n.marks[m.id] = marks
	} else if watched {
		delete(n.marks, m.id)
		_, _ = unix.InotifyRmWatch(n.fd, uint32(m.id)) // fails if the file has just gone
		if n.removed++; n.removed%1000 == 0 {
			n.drain()
		}
	}
}
