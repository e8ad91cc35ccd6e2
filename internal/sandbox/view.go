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
)

// View is the file system as a command sees it. A jail is built from it, and the file tools
// resolve their paths in it, so the two cannot disagree. Without a jail nothing changes place.
type View struct {
	// Workspace, Home and Temp are the paths that a command knows these folders by.
	Workspace, Home, Temp string

	own    folders
	mounts []jail.Mount
	rules  jail.Rules
}

// View returns what a command would see. It starts nothing and makes no folder.
func (s *Sandbox) View(c Command) *View {
	host, source := s.host(), foldersOf(c)
	source = folders{resolved(source.home), resolved(source.tmp), resolved(source.cache)}
	v := &View{Workspace: c.Dir, own: source}
	v.rules = jail.Rules{Read: slices.Concat(host.read, c.Read, []string{"/proc"}), Network: s.config.network()}
	var own []jail.Mount
	if s.config.Mode == ModeOn {
		v.Workspace, v.own = cmp.Or(c.At, c.Dir), inJail
		own = append(slices.Clone(kernelMounts), jail.Mount{Kind: jail.Writable, Path: "/var/tmp", Source: source.tmp})
		v.rules.Read, v.rules.Write = append(v.rules.Read, "/etc/passwd"), []string{"/dev", "/proc"}
		v.rules.Network = !s.config.ownNetwork() || c.NodeNetwork && s.config.network()
	} else {
		v.rules.Write = slices.Clone(devices)
	}
	v.Home, v.Temp = v.own.home, v.own.tmp
	for _, pair := range [][2]string{{v.Home, source.home}, {v.Temp, source.tmp}, {v.own.cache, source.cache}, {v.Workspace, resolved(c.Dir)}} {
		own = append(own, jail.Mount{Kind: jail.Writable, Path: pair[0], Source: pair[1], Required: true})
	}
	offered := slices.Concat(host.mounts, binds(jail.ReadOnly, c.Read...), binds(jail.Writable, slices.Concat(host.write, c.Write)...))
	v.mounts = mountTable(offered, own, v.Workspace)
	for _, m := range v.mounts {
		if m.Kind == jail.Writable {
			v.rules.Write = append(v.rules.Write, m.Path)
		}
	}
	return v
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	real, err := follow(path, func(path string) (string, bool) {
		target, err := os.Readlink(path)
		return target, err == nil
	})
	if err != nil {
		return path
	}
	return real
}

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// follow resolves an absolute path as the kernel would, where readLink says what is a link.
func follow(path string, readLink func(path string) (target string, isLink bool)) (string, error) {
	const separator = string(filepath.Separator)
	at, rest := "", filepath.FromSlash(path)
	for links := 0; rest != ""; {
		if filepath.IsAbs(rest) {
			at = filepath.VolumeName(rest) + separator
			rest = rest[len(at):]
		}
		name, after, _ := strings.Cut(rest, separator)
		next, after := filepath.Join(at, name), strings.TrimLeft(after, separator)
		if target, isLink := readLink(next); !isLink {
			at, rest = next, after
		} else if links++; links > maxLinks {
			return "", errors.New("too many links")
		} else {
			rest = strings.TrimSuffix(target, separator) + separator + after
		}
	}
	return at, nil
}

// mountOf returns the mount that decides what is at a resolved path, and the rest of the path.
func (v *View) mountOf(path string) (jail.Mount, string) {
	for _, m := range slices.Backward(v.mounts) {
		if within(path, m.Path) {
			name, _ := filepath.Rel(m.Path, path)
			return m, name
		}
	}
	return jail.Mount{Kind: jail.Empty}, ""
}

func (v *View) readLink(path string) (string, bool) {
	switch m, name := v.mountOf(path); m.Kind {
	case jail.Link:
		return m.Source, true
	case jail.ReadOnly, jail.Writable:
		target, err := os.Readlink(filepath.Join(m.Source, name))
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
	path, err = follow(path, v.readLink)
	m, name = v.mountOf(path)
	return m, name, err
}

// Open returns the host's folder in which a command's path lies, and the path's name in it. The
// name led through no link when it was found, and the root keeps any later one from leading out.
func (v *View) Open(path string, write bool) (root *os.Root, name string, err error) {
	m, name, err := v.locate(path)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, err)
	} else if cause := v.whyClosed(m, write); cause != "" {
		return nil, "", fmt.Errorf("%s %s", path, cause)
	}
	dir := m.Source
	if m.Kind == jail.Text {
		dir = m.Path // the host's own file, which differs in no way that matters to a reader
	}
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		dir, name = filepath.Split(filepath.Join(dir, name))
	} else if errors.Is(err, fs.ErrNotExist) && write && m.Path != v.Workspace {
		_ = os.MkdirAll(dir, 0o700) // opening it says what is wrong
	}
	if root, err = os.OpenRoot(dir); err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if !isAt(root, filepath.Clean(dir)) {
		root.Close()
		return nil, "", fmt.Errorf("%s %s", path, absent)
	}
	if strings.HasSuffix(path, "/") {
		name += "/"
	}
	return root, name, nil
}

// isAt reports whether root was opened through no link, as the source of a mount has to be.
func isAt(root *os.Root, dir string) bool {
	opened, err := root.Stat(".")
	if err != nil || resolved(dir) != dir {
		return false
	}
	now, err := os.Lstat(dir)
	return err == nil && os.SameFile(opened, now)
}

const absent = "is outside the workspace and all that the sandbox shows; the operator can add it to sandbox.read or sandbox.write"

// whyClosed completes a sentence about a path that cannot be used, and is empty for one that can.
func (v *View) whyClosed(m jail.Mount, write bool) string {
	switch {
	case m.Kind == jail.Writable:
		return ""
	case m.Kind == jail.Empty:
		return absent
	case m.Kind != jail.ReadOnly && m.Kind != jail.Text:
		return "exists only for commands; use bash"
	case write:
		return "is outside the workspace, and read-only in the sandbox; the operator can add it to sandbox.write"
	}
	return ""
}
