package sandbox

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/network"
	"harness-node/internal/sandbox/resources"
)

// idleTime is how long a box that was kept waits for the next command.
const idleTime = time.Minute

// box is what the commands of one session share while it works: a view of the files and,
// in mode on, a jail. It holds nothing that has to last, so a resting session has none.
type box struct {
	set     *boxes
	private string

	// ready is closed once the fields below it are set.
	ready chan struct{}
	err   error
	view  *View
	// dir and cache are the folders that the box was built on.
	dir, cache os.FileInfo
	jail       *jail.Jail
	group      *resources.Group
	git        *gitGuard
	// gateway is set if the jail has a network of its own.
	gateway *network.Gateway
	closers []func()

	// These belong to set.mu.
	users int
	kept  bool
	// retired says that it shows a file which has since been hidden, and so is not kept.
	retired bool
	idle    *time.Timer

	closing sync.Once
}

// boxes are those of a node, by their Private folders.
type boxes struct {
	mu     sync.Mutex
	open   map[string]*box
	closed bool
}

// enter returns the box for a command, which must leave it again.
func (s *Sandbox) enter(c Command) (*box, error) {
	b, isNew, err := s.boxes.join(c)
	if err != nil {
		return nil, err
	}
	if isNew {
		b.err = s.build(b, c)
		close(b.ready)
	}
	<-b.ready
	if b.err == nil && (isNew || b.fits(c) && (b.git == nil || b.git.fits())) {
		return b, nil
	}
	b.close()
	if b.err != nil {
		return nil, b.err
	}
	return s.enter(c)
}

// fits is false once the workspace has been replaced, or the jail's first process killed. A jail
// would also go on writing in a cache that has been moved, and others may be sharing that by now.
func (b *box) fits(c Command) bool {
	return isStill(c.Dir, b.dir) && (b.jail == nil || b.jail.Alive() && isStill(foldersOf(c).cache, b.cache))
}

func isStill(path string, was os.FileInfo) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(now, was)
}

func (s *Sandbox) build(b *box, c Command) (err error) {
	if b.dir, err = os.Stat(c.Dir); err != nil {
		return fmt.Errorf("workspace: %w", err)
	}
	if b.cache, err = os.Stat(foldersOf(c).cache); err != nil {
		return fmt.Errorf("private folder: %w", err)
	}
	if err := s.furnish(c.Private); err != nil {
		return fmt.Errorf("private folder: %w", err)
	}
	b.group = s.keeper.NewGroup()
	b.onClose(b.group.Close)
	if b.view = s.View(c); s.config.Mode != ModeOn {
		return nil
	}
	plan := jail.Plan{Mounts: b.view.mounts, Rules: b.view.rules}
	if c.Workdir {
		if err := s.guardGit(b, c); err != nil {
			return err
		}
		plan.Pins = b.git.guard.Fixed()
	}
	if err := s.buildJail(b, plan); err != nil {
		return err
	}
	b.onClose(b.jail.Close)
	b.onClose(b.group.AddJail(b.jail.PID()))
	if c.Workdir {
		if err := b.jail.Guard(b.git.guard.Record()); err != nil {
			return err
		}
	}
	if !b.view.rules.Network {
		return s.connect(b, c)
	}
	return nil
}

func (b *box) readyJail() *jail.Jail {
	select {
	case <-b.ready:
		return b.jail
	default:
		return nil
	}
}

func (bs *boxes) join(c Command) (b *box, isNew bool, err error) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if bs.closed {
		return nil, false, errShuttingDown
	}
	if b = bs.open[c.Private]; b == nil {
		b, isNew = &box{set: bs, private: c.Private, ready: make(chan struct{})}, true
		bs.open[c.Private] = b
	}
	b.users++
	b.kept = b.kept || c.Keep
	return b, isNew, nil
}

func (b *box) leave() { b.change(func() { b.users-- }) }

// Release ends the box of a Private folder as soon as no command runs in it.
func (s *Sandbox) Release(private string) {
	if b := s.boxes.find(private); b != nil {
		b.change(func() { b.kept = false })
	} else {
		s.Recover(private)
	}
}

// End kills the commands of a Private folder, and returns once their box is gone.
func (s *Sandbox) End(private string) {
	if b := s.boxes.find(private); b != nil {
		b.close()
	}
}

// change closes the box if, after edit, nothing holds it.
func (b *box) change(edit func()) {
	b.set.mu.Lock()
	edit()
	if b.idle != nil {
		b.idle.Stop()
	}
	unused := b.users == 0 && (!b.kept || b.retired)
	if unused {
		b.unlist()
	} else if b.users == 0 {
		b.idle = time.AfterFunc(idleTime, func() { b.change(func() { b.kept = b.kept && b.users > 0 }) })
	}
	b.set.mu.Unlock()
	if unused {
		b.close()
	}
}

func (b *box) unlist() {
	if b.set.open[b.private] == b {
		delete(b.set.open, b.private)
	}
}

// onClose adds to what is undone, last first, when the box ends. Call it while the box is built.
func (b *box) onClose(undo func()) { b.closers = append(b.closers, undo) }

func (b *box) close() {
	b.set.mu.Lock()
	b.unlist()
	b.set.mu.Unlock()
	<-b.ready
	b.closing.Do(func() {
		for _, undo := range slices.Backward(b.closers) {
			undo()
		}
	})
}

func (bs *boxes) find(private string) *box {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	return bs.open[private]
}

// busyRoot returns the root of a jail in which a command is running, or "".
func (bs *boxes) busyRoot(private string) string {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if b := bs.open[private]; b != nil && b.users > 0 && b.readyJail() != nil {
		return fmt.Sprintf("/proc/%d/root", b.jail.PID())
	}
	return ""
}

func (bs *boxes) closeAll() {
	bs.mu.Lock()
	bs.closed = true
	all := slices.Collect(maps.Values(bs.open))
	bs.mu.Unlock()
	for _, b := range all {
		b.close()
	}
}

// listen opens a port on the jail's own loopback, whose connections the node accepts.
func (b *box) listen(address netip.AddrPort) (net.Listener, error) {
	file, err := b.jail.Listen(address.Addr().AsSlice(), int(address.Port()))
	if err != nil {
		return nil, fmt.Errorf("listening on %s in the sandbox: %w", address, err)
	}
	defer file.Close()
	return net.FileListener(file)
}
