package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"harness-node/internal/sandbox/jail"
)

// overlayLinger is how long overlays stay mounted with nothing holding them. It spans
// the gaps between the stages of a session's start.
const overlayLinger = 500 * time.Millisecond

// overlays are those of a node, by the Private folders of their commands.
//
// An overlay is mounted when it is first needed, and only once at a time: the node reaches it
// through the mounter, and each jail has a copy of that same mount. So a box can end at any
// moment, and no file that the node has open is any the worse.
type overlays struct {
	// mu is taken after a stack's.
	mu      sync.Mutex
	stacks  map[string]*stack
	mounter *jail.Mounter
	// mounts counts the overlays that are mounted. The mounter ends with the last.
	mounts int
	closed bool
}

// stack has the overlays of one Private folder.
type stack struct {
	// holds and idle belong to the lock of overlays.
	holds int
	idle  *time.Timer

	mu       sync.Mutex
	overlays []jail.Overlay
	// mounted is by an overlay's Dir.
	mounted map[string]mounted
	// box is the last one that was given copies of the mounts.
	box *box
}

type mounted struct {
	jail.Overlay
	by   *jail.Mounter
	path string
}

// SetOverlays says which folders are overlays for the commands of a Private folder, and for Reach.
// One that is no longer among them is unmounted on return. Any change ends the box and its commands.
func (s *Sandbox) SetOverlays(private string, overlays []jail.Overlay) {
	st, release := s.overlays.hold(private)
	defer release()
	st.mu.Lock()
	if slices.EqualFunc(st.overlays, overlays, sameOverlay) {
		st.mu.Unlock()
		return
	}
	st.overlays = overlays
	s.overlays.unmount(st, func(m mounted) bool {
		return !slices.ContainsFunc(overlays, func(o jail.Overlay) bool { return sameOverlay(o, m.Overlay) })
	})
	st.mu.Unlock()
	s.End(private)
}

func sameOverlay(a, b jail.Overlay) bool {
	return a.Dir == b.Dir && slices.Equal(a.Layers(), b.Layers())
}

// Hold keeps the paths that Reach gives for a Private folder good until release.
func (s *Sandbox) Hold(private string) (release func()) {
	_, release = s.overlays.hold(private)
	return release
}

// Reach returns the path at which the node sees a folder as the commands of a Private folder do.
// That is dir itself, unless it is an overlay. Ask again for each use.
func (s *Sandbox) Reach(private, dir string) (string, error) {
	st := s.overlays.acquire(private)
	defer s.overlays.release(private, st)
	st.mu.Lock()
	defer st.mu.Unlock()
	if _, layered := st.find(dir); !layered {
		return dir, nil
	}
	err := s.overlays.mount(st)
	return st.mounted[dir].path, err
}

// Layers returns the folders that make up what the commands of a Private folder see as dir, from the top down.
func (s *Sandbox) Layers(private, dir string) []string {
	st, release := s.overlays.hold(private)
	defer release()
	st.mu.Lock()
	defer st.mu.Unlock()
	if o, layered := st.find(dir); layered {
		return o.Layers()
	}
	return []string{dir}
}

func (st *stack) find(dir string) (jail.Overlay, bool) {
	if i := slices.IndexFunc(st.overlays, func(o jail.Overlay) bool { return o.Dir == dir }); i >= 0 {
		return st.overlays[i], true
	}
	return jail.Overlay{}, false
}

// buildJail gives a box its jail, with the overlays of its Private folder.
func (s *Sandbox) buildJail(b *box, plan jail.Plan) (err error) {
	st, release := s.overlays.hold(b.private)
	b.onClose(release)
	st.mu.Lock()
	defer st.mu.Unlock()
	st.endBox()
	if err := s.overlays.mount(st); err != nil {
		return err
	}
	var mounter *jail.Mounter
	for _, m := range st.mounted {
		mounter = m.by
	}
	plan.Overlays = st.overlays
	if b.jail, err = s.newJail(plan, mounter); err == nil && mounter != nil {
		st.box = b
	}
	return err
}

// endBox returns once no jail has a copy of the mounts.
func (st *stack) endBox() {
	if st.box != nil {
		st.box.close()
		st.box = nil
	}
}

func (all *overlays) hold(private string) (st *stack, release func()) {
	st = all.acquire(private)
	return st, sync.OnceFunc(func() { all.release(private, st) })
}

func (all *overlays) acquire(private string) *stack {
	all.mu.Lock()
	defer all.mu.Unlock()
	st := all.stacks[private]
	if st == nil {
		st = &stack{}
		all.stacks[private] = st
	}
	st.holds++
	return st
}

func (all *overlays) release(private string, st *stack) {
	all.mu.Lock()
	defer all.mu.Unlock()
	switch st.holds--; {
	case st.holds > 0:
	case len(st.overlays) == 0: // which only a holder changes
		delete(all.stacks, private)
	case st.idle == nil:
		st.idle = time.AfterFunc(overlayLinger, func() { all.rest(st) })
	default:
		st.idle.Reset(overlayLinger)
	}
}

// rest unmounts a stack, unless it is held again.
func (all *overlays) rest(st *stack) {
	st.mu.Lock()
	defer st.mu.Unlock()
	all.mu.Lock()
	held := st.holds > 0
	all.mu.Unlock()
	if !held {
		all.unmount(st, func(mounted) bool { return true })
	}
}

// mount mounts all of a stack's overlays, from one mounter. The caller holds the stack's lock.
func (all *overlays) mount(st *stack) error {
	all.unmount(st, func(m mounted) bool { return !m.by.Alive() })
	for _, o := range st.overlays {
		if _, done := st.mounted[o.Dir]; done {
			continue
		}
		mounter, err := all.useMounter()
		if err != nil {
			return fmt.Errorf("mounting an overlay: %w", err)
		}
		path, err := mounter.Mount(o)
		if err != nil {
			all.leaveMounter()
			return err
		}
		if st.mounted == nil {
			st.mounted = map[string]mounted{}
		}
		st.mounted[o.Dir] = mounted{o, mounter, path}
	}
	return nil
}

// unmount is for a caller that holds the stack's lock.
func (all *overlays) unmount(st *stack, which func(mounted) bool) {
	for dir, m := range st.mounted {
		if which(m) {
			st.endBox()
			jail.Unmount(m.Overlay)
			delete(st.mounted, dir)
			all.leaveMounter()
		}
	}
}

func (all *overlays) useMounter() (_ *jail.Mounter, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.closed {
		return nil, errShuttingDown
	}
	if all.mounter == nil || !all.mounter.Alive() {
		all.endMounter()
		if all.mounter, err = jail.NewMounter(); err != nil {
			return nil, err
		}
	}
	all.mounts++
	return all.mounter, nil
}

func (all *overlays) leaveMounter() {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.mounts--; all.mounts == 0 {
		all.endMounter()
	}
}

func (all *overlays) endMounter() {
	if all.mounter != nil {
		all.mounter.Close()
		all.mounter = nil
	}
}

func (all *overlays) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.closed = true
	all.endMounter()
}

var errShuttingDown = errors.New("the node is shutting down")
