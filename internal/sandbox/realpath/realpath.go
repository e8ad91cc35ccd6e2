// Package realpath follows symbolic links as the kernel does, in paths that need not exist.
package realpath

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// Follow resolves an absolute path, where readLink says what is a link.
func Follow(path string, readLink func(path string) (target string, isLink bool)) (string, error) {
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

// Trace resolves an absolute path of this machine, and returns the targets of the links on the
// way by their paths. A loop of links resolves to itself.
func Trace(path string) (real string, links map[string]string) {
	links = map[string]string{}
	real, err := Follow(path, func(path string) (string, bool) {
		target, err := os.Readlink(path)
		if err == nil {
			links[path] = target
		}
		return target, err == nil
	})
	if err != nil {
		return path, links
	}
	return real, links
}

// Of is Trace without the links.
func Of(path string) string {
	real, _ := Trace(path)
	return real
}

// Within reports whether path is one of dirs or lies under one. All are clean.
func Within(path string, dirs ...string) bool {
	for _, dir := range dirs {
		if rest, found := strings.CutPrefix(path, dir); found && dir != "" && (rest == "" || os.IsPathSeparator(rest[0]) || dir == "/") {
			return true
		}
	}
	return false
}

// Rel is the name in dir of a path that is Within it.
func Rel(dir, path string) string {
	return cmp.Or(strings.TrimPrefix(path[len(dir):], string(filepath.Separator)), ".")
}

// ExpandHome reads a leading "~" as the user's home folder, as a shell would have.
func ExpandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path, err
	}
	return filepath.Join(home, path[1:]), nil
}
