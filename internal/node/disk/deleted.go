package disk

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

// OpenDeleted is a file that has no name any more, and takes up room for as long as a process has it open.
type OpenDeleted struct {
	Bytes int64
	// places are where the file was, as its process saw that, and what the process has mounted.
	places string
}

// Under reports whether the file was in a folder of that name, or its process is in a sandbox that is made of one.
func (f OpenDeleted) Under(folder string) bool { return strings.Contains(f.places, "/"+folder+"/") }

// FindOpenDeleted lists such files on the disk that has this usage, if they have changed since a time. It finds none except on Linux.
func FindOpenDeleted(on Usage, since time.Time) (found []OpenDeleted) {
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*") // it fails only for a bad pattern
	seen := map[string]bool{}
	for _, link := range links {
		was, _ := os.Readlink(link)
		if !strings.HasSuffix(was, " (deleted)") {
			continue
		}
		taken, changed, err := roomTaken(link, true)
		if its, _ := Measure(link); err != nil || its.Total != on.Total || changed.Before(since) {
			continue
		}
		mounts, _ := os.ReadFile(filepath.Join(link, "..", "..", "mountinfo"))
		if places := was + "\n" + string(mounts); !seen[places] { // child processes have the same file
			seen[places], found = true, append(found, OpenDeleted{taken, places})
		}
	}
	return found
}
