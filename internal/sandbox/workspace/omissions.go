package workspace

import (
	"fmt"
	"strings"
)

// maxNoted bounds the paths that a note names.
const maxNoted = 10

// size prints a number of bytes.
type size int64

func (s size) String() string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if scale := size(1) << (30 - 10*i); s >= scale {
			return fmt.Sprintf("%.4g %s", float64(s)/float64(scale), unit)
		}
	}
	return fmt.Sprintf("%d bytes", int64(s))
}

func (l Limits) explain(why omission) string {
	switch why {
	case omitOversized:
		return fmt.Sprintf("larger than the limit of %s for one file", size(l.MaxFileBytes))
	case omitOverflow:
		return fmt.Sprintf("the workspace would exceed its limit of %s", size(l.MaxBytes))
	case omitLongPath:
		return fmt.Sprintf("a path of more than %d bytes", maxPath)
	case omitSpecial:
		return "a socket, pipe or device"
	}
	return "not readable"
}

// omissions lists the paths that have been left out for a new reason.
func (l Limits) omissions(last *checkpoint, changes tree) []string {
	var lines []string
	for _, p := range changes.paths() {
		if why := changes[p].Omitted; why != "" && why != last.at(p).Omitted {
			lines = append(lines, fmt.Sprintf("%.200q: %s", p, l.explain(why)))
		}
	}
	return abridge(lines)
}

// lacking is the part of a tree whose content was not saved.
func (t tree) lacking() tree {
	lacking := tree{}
	for p, e := range t {
		if e.Omitted != "" && e.Omitted != omitSpecial {
			lacking[p] = e
		}
	}
	return lacking
}

func abridge(lines []string) []string {
	if len(lines) > maxNoted {
		lines = append(lines[:maxNoted], fmt.Sprintf("and %d more", len(lines)-maxNoted))
	}
	return lines
}

func omissionNote(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "These paths were left out of the workspace's checkpoint. What they hold now will be missing " +
		"from the result, and lost if the session moves or its machine restarts:\n- " + strings.Join(lines, "\n- ")
}

func unsavedNote(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "The runtime has no copy of these paths, so a change to them cannot be undone:\n- " + strings.Join(lines, "\n- ")
}
