package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/realpath"
)

// devices work on a read-only mount too, which keeps root from changing their modes.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// kernelMounts are the same in every jail.
var kernelMounts = append(binds(jail.ReadOnly, devices...),
	jail.Mount{Kind: jail.Processes, Path: "/proc"},
	jail.Mount{Kind: jail.Memory, Path: "/dev/shm"},
	jail.Mount{Kind: jail.Terminals, Path: "/dev/pts"},
	jail.Mount{Kind: jail.Link, Path: "/dev/ptmx", Source: "pts/ptmx"},
	jail.Mount{Kind: jail.Link, Path: "/dev/fd", Source: "/proc/self/fd"},
	jail.Mount{Kind: jail.Link, Path: "/dev/stdin", Source: "/proc/self/fd/0"},
	jail.Mount{Kind: jail.Link, Path: "/dev/stdout", Source: "/proc/self/fd/1"},
	jail.Mount{Kind: jail.Link, Path: "/dev/stderr", Source: "/proc/self/fd/2"},
)

// binds show paths of the host in their own places.
func binds(kind jail.Kind, paths ...string) []jail.Mount {
	mounts := make([]jail.Mount, len(paths))
	for i, path := range paths {
		mounts[i] = jail.Mount{Kind: kind, Path: path, Source: path}
	}
	return mounts
}

// readOnlyMounts shows whole folders and covers the private paths in them, so that /etc takes
// a few mounts and not one for each entry. What is open inside a private path is shown again.
func readOnlyMounts(folders, private, open []string) []jail.Mount {
	folders = outermost(folders)
	covered := outermost(slices.DeleteFunc(slices.Clone(private), func(path string) bool {
		return !insideAny(path, folders) || realpath.Within(path, open...)
	}))
	mounts := binds(jail.ReadOnly, folders...)
	for _, path := range covered {
		mounts = append(mounts, jail.Mount{Kind: jail.Empty, Path: path})
	}
	for _, path := range open {
		if insideAny(path, covered) {
			mounts = append(mounts, binds(jail.ReadOnly, path)...)
		}
	}
	return mounts
}

// linksOnTheWay returns the links that paths lead through, such as /bin, so that they work by the same names.
func linksOnTheWay(paths []string) (links []jail.Mount) {
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) }) {
		_, targets := realpath.Trace(path)
		for path, target := range targets {
			if link := (jail.Mount{Kind: jail.Link, Path: path, Source: target}); !slices.Contains(links, link) {
				links = append(links, link)
			}
		}
	}
	return links
}

// accounts is /etc/passwd with the private home as the user's, since Java and ssh look there
// and not in $HOME. It also gives a name to a user who has none, as is common in containers.
func accounts() []jail.Mount {
	text, err := os.ReadFile("/etc/passwd")
	if err != nil {
		return nil
	}
	name, others := cmp.Or(os.Getenv("USER"), "agent"), ""
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[2] == fmt.Sprint(os.Geteuid()) {
			name = fields[0]
		} else {
			others += line
		}
	}
	own := fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", name, os.Geteuid(), os.Getegid(), inJail.home)
	return []jail.Mount{textAt("/etc/passwd", own+others)}
}

// textAt shows text in place of the file that path leads to, if there is one.
func textAt(path, text string) jail.Mount {
	return jail.Mount{Kind: jail.Text, Path: realPaths([]string{path})[0], Source: text}
}

// mountTable puts together what a command sees, each mount after the one that it lies in.
// What the host offers gives way wherever the session has something of its own.
func mountTable(offered, own []jail.Mount, workspace string) []jail.Mount {
	var writable, bound []string
	for _, m := range offered {
		if m.Kind == jail.Writable {
			writable = append(writable, m.Path)
		}
		if m.Kind == jail.Writable || m.Kind == jail.ReadOnly {
			bound = append(bound, m.Path)
		}
	}
	offered = slices.DeleteFunc(offered, func(m jail.Mount) bool {
		return realpath.Within(m.Path, workspace) || slices.ContainsFunc(own, func(o jail.Mount) bool { return o.Path == m.Path }) ||
			m.Kind == jail.ReadOnly && realpath.Within(m.Path, writable...) || m.Kind == jail.Link && realpath.Within(m.Path, bound...)
	})
	mounts := slices.Concat(offered, own)
	slices.SortStableFunc(mounts, func(a, b jail.Mount) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	return mounts
}

func insideAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return inside(path, dir) })
}
