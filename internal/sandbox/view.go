package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/realpath"
	"harness-node/internal/sandbox/usergit"
)

// View is the file system as a command sees it. A jail is built from it, and the file tools
// resolve their paths in it, so the two cannot disagree. Without a jail nothing changes place.
type View struct {
	// Workspace, Home and Temp are the paths that a command knows these folders by.
	Workspace, Home, Temp string

	own    folders
	mounts []jail.Mount
	rules  jail.Rules
	// reach is Sandbox.Reach, for the source of a writable mount.
	reach func(dir string) (string, error)
	// confined is false in mode off.
	confined bool
	// workdir says that the workspace is the user's folder, and repo is the repository that it belongs to.
	workdir bool
	repo    usergit.Repository
	home    string
	// jailRoot returns the root of the session's jail, if a command is running in it.
	jailRoot func() string
}

// View returns what a command would see. It starts nothing and makes no folder.
func (s *Sandbox) View(c Command) *View {
	host, source := s.host(), foldersOf(c)
	source = folders{realpath.Of(source.home), realpath.Of(source.tmp), realpath.Of(source.cache)}
	repo, checkout := repositoryOf(c, host)
	v := &View{Workspace: s.WorkspacePath(c.Dir, c.At), own: source, confined: s.config.Mode != ModeOff, workdir: c.Workdir, repo: repo, home: host.home}
	v.jailRoot = func() string { return s.boxes.busyRoot(c.Private) }
	v.reach = func(dir string) (string, error) { return s.Reach(c.Private, dir) }
	v.rules = jail.Rules{Read: slices.Concat(host.read, c.Read, []string{"/proc"}), Network: s.config.network()}
	if repo.Common != "" {
		v.rules.Read = slices.Concat(v.rules.Read, around([]string{repo.Checkout}, host.hidden), []string{repo.Common})
	}
	var own []jail.Mount
	if s.config.Mode == ModeOn {
		v.own = inJail
		own = append(slices.Clone(kernelMounts), jail.Mount{Kind: jail.Writable, Path: "/var/tmp", Source: source.tmp})
		v.rules.Read, v.rules.Write = append(v.rules.Read, "/etc/passwd"), []string{"/dev", "/proc"}
		v.rules.Network = !s.config.ownNetwork() || c.NodeNetwork && s.config.network()
		if !v.rules.Network {
			own, v.rules.Read = append(own, host.networkFiles...), append(v.rules.Read, "/etc/hosts", "/etc/resolv.conf")
		}
	} else {
		v.rules.Write = slices.Clone(devices)
	}
	v.Home, v.Temp = v.own.home, v.own.tmp
	for _, pair := range [][2]string{{v.Home, source.home}, {v.Temp, source.tmp}, {v.own.cache, source.cache}, {v.Workspace, realpath.Of(c.Dir)}} {
		own = append(own, jail.Mount{Kind: jail.Writable, Path: pair[0], Source: pair[1], Required: true})
	}
	shared := binds(jail.Writable, host.write...)
	for i, m := range shared {
		if c.Sealed && len(s.Layers(c.Private, m.Source)) == 1 {
			shared[i].Kind, v.rules.Read = jail.ReadOnly, append(v.rules.Read, m.Path)
		}
	}
	offered := slices.Concat(host.mounts, checkout, binds(jail.ReadOnly, c.Read...), shared, binds(jail.Writable, c.Write...))
	v.mounts = mountTable(offered, own, v.Workspace)
	for _, m := range v.mounts {
		if m.Kind == jail.Writable {
			v.rules.Write = append(v.rules.Write, m.Path)
		}
	}
	return v
}

// mountOf returns the mount that decides what is at a resolved path, and the rest of the path.
func (v *View) mountOf(path string) (jail.Mount, string) {
	for _, m := range slices.Backward(v.mounts) {
		if realpath.Within(path, m.Path) {
			return m, realpath.Rel(m.Path, path)
		}
	}
	return jail.Mount{Kind: jail.Empty}, path
}

// onHost returns the path at which the node sees what is at a name in a mount.
func (v *View) onHost(m jail.Mount, name string) (string, error) {
	if m.Kind != jail.Writable {
		return filepath.Join(m.Source, name), nil
	}
	dir, err := v.reach(m.Source)
	return filepath.Join(dir, name), err
}

func (v *View) readLink(path string) (string, bool) {
	if realpath.Within(v.Workspace, path) { // no link lies on the way to the workspace
		return "", false
	}
	switch m, name := v.mountOf(path); m.Kind {
	case jail.Link:
		return m.Source, true
	case jail.ReadOnly, jail.Writable:
		path, err := v.onHost(m, name)
		if err != nil {
			return "", false
		}
		target, err := os.Readlink(path)
		return target, err == nil
	default:
		return "", false
	}
}

// locate resolves a path, which may be relative to the workspace or begin "~/" or "$TMPDIR/".
func (v *View) locate(path string) (m jail.Mount, name string, err error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = v.Home + "/" + rest
	} else if rest, ok := strings.CutPrefix(path, "$TMPDIR/"); ok {
		path = v.Temp + "/" + rest
	} else if !filepath.IsAbs(path) {
		path = v.Workspace + "/" + path
	}
	resolved, err := realpath.Follow(path, v.readLink)
	m, name = v.mountOf(resolved)
	if strings.HasSuffix(path, "/") {
		name += "/"
	}
	return m, name, err
}

// WorkspacePath is the path that a command knows its workspace by, given its Dir and At.
func (s *Sandbox) WorkspacePath(dir, at string) string {
	if s.config.Mode == ModeOn {
		return cmp.Or(at, dir)
	}
	return dir
}

// Open returns the host's folder in which a command's path lies, and the path's name in it. The
// name led through no link when it was found, and the root keeps any later one from leading out.
func (v *View) Open(path string, write bool) (root *os.Root, name string, err error) {
	m, name, err := v.locate(path)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, err)
	} else if cause := v.whyClosed(m, name, write); cause != "" {
		return nil, "", fmt.Errorf("%s %s", path, cause)
	}
	// A running command could put a link on the way, so the write has to meet the jail's own mounts.
	if inJail := v.jailRoot(); write && inJail != "" {
		if root, err := os.OpenRoot(inJail + m.Path); err == nil {
			return root, name, nil
		}
	}
	dir, err := v.onHost(m, ".")
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, err)
	}
	overlay := m.Kind == jail.Writable && dir != m.Source // whose path is the sandbox's own, and begins with a link
	if m.Kind == jail.Text {
		dir = m.Path // the host's own file, which differs in no way that matters to a reader
	}
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		dir, name = filepath.Split(filepath.Join(dir, name))
	} else if errors.Is(err, fs.ErrNotExist) && write && !overlay && m.Path != v.Workspace {
		_ = os.MkdirAll(dir, 0o700) // opening it says what is wrong
	}
	if root, err = os.OpenRoot(dir); err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if !overlay && !isAt(root, filepath.Clean(dir)) {
		root.Close()
		return nil, "", fmt.Errorf("%s %s", path, absent)
	}
	return root, name, nil
}

// isAt reports whether root was opened through no link, as the source of a mount has to be.
func isAt(root *os.Root, dir string) bool {
	opened, err := root.Stat(".")
	if err != nil || realpath.Of(dir) != dir {
		return false
	}
	now, err := os.Lstat(dir)
	return err == nil && os.SameFile(opened, now)
}

// These complete a sentence about a path.
const (
	absent   = "is outside the workspace and all that the sandbox shows; the operator can add it to sandbox.read or sandbox.write"
	readOnly = "is outside the workspace, and read-only in the sandbox; the operator can add it to sandbox.write"
	usersGit = "is protected, because it decides what the user's git runs; commits, branches and stashes work, and git config changes a setting for this session"
)

// whyClosed is empty for a path that can be used.
func (v *View) whyClosed(m jail.Mount, name string, write bool) string {
	switch {
	case m.Kind == jail.Writable && write && v.decidesForGit(m, name):
		return usersGit
	case m.Kind == jail.Writable:
		return ""
	case m.Kind == jail.Empty:
		return absent
	case m.Kind != jail.ReadOnly && m.Kind != jail.Text:
		return "exists only for commands; use bash"
	case write:
		return readOnly
	}
	return ""
}

// decidesForGit covers all of a git folder, since only git has reason to write there.
func (v *View) decidesForGit(m jail.Mount, name string) bool {
	if !v.workdir || m.Path != v.Workspace && m.Path != v.repo.Common {
		return false
	}
	controls := slices.DeleteFunc(v.repo.Controls(v.home), func(path string) bool { return realpath.Within(m.Source, path) })
	return usergit.InGitDir(m.Source, name) || realpath.Within(filepath.Join(m.Source, name), controls...)
}
