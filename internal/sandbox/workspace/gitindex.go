package workspace

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"strings"
)

// splitRepository cuts a path in a .git folder into that folder and the rest. Nested
// repositories count too.
func splitRepository(p name) (repository name, rest string, ok bool) {
	above, below, ok := strings.Cut("/"+string(p)+"/", "/.git/")
	return name((above + "/.git")[1:]), strings.TrimSuffix(below, "/"), ok
}

func inRepository(p name) bool {
	_, _, ok := splitRepository(p)
	return ok
}

// onlyRefreshed reports whether now is a git index that stages the same as the last one.
// Even git status rewrites the index, and that is no change of the user's.
func (h *history) onlyRefreshed(ctx context.Context, p name, now entry) bool {
	if _, rest, _ := splitRepository(p); rest != "index" {
		return false
	}
	old, oldErr := content(ctx, h.tracker.blobs, h.files()[p])
	fresh, freshErr := content(ctx, h.tracker.blobs, now)
	was := staged(old)
	return oldErr == nil && freshErr == nil && was != nil && maps.Equal(was, staged(fresh))
}

// staged reads the paths in a git index, each with its mode, object and flags. It is nil
// for anything but versions 2 to 4 with SHA-1. The format is in gitformat-index(5).
func staged(index []byte) map[name]string {
	const header, modeAt, objectAt, flagsAt, pathAt, extended = 12, 24, 40, 60, 62, 0x40
	if len(index) < header || string(index[:7]) != "DIRC\x00\x00\x00" || index[7] < 2 || index[7] > 4 {
		return nil
	}
	paths, rest, last := map[name]string{}, index[header:], ""
	for range binary.BigEndian.Uint32(index[8:]) {
		if len(rest) < pathAt+4 {
			return nil
		}
		at, shared := pathAt, ""
		if rest[flagsAt]&extended != 0 {
			at += 2
		}
		state := string(rest[modeAt:modeAt+4]) + string(rest[objectAt:at])
		if index[7] == 4 { // the path begins like the last one, less a number of bytes
			drop := int(rest[at] & 0x7f)
			if at++; rest[at-1] >= 0x80 {
				drop, at = (drop+1)<<7|int(rest[at]), at+1
			}
			if drop > len(last) {
				return nil
			}
			shared = last[:len(last)-drop]
		}
		own, _, ok := bytes.Cut(rest[at:], []byte{0})
		end := at + len(own) + 1
		if index[7] < 4 {
			end = (end + 7) &^ 7
		}
		if last = shared + string(own); !ok || end > len(rest) || len(last) > 4*maxPath {
			return nil
		}
		paths[name(last)] += state
		rest = rest[end:]
	}
	return paths
}
