package sandbox

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"harness-node/internal/sandbox/jail"
)

var (
	// complaint is how programs report a path that the sandbox may have closed.
	complaint = regexp.MustCompile(`(?i)read-only file system|no such file|not found|permission denied|resource busy|does not exist|NoSuchFile|ENOENT|EROFS`)
	pathWord  = regexp.MustCompile(`[\pL\pN_.~@+-]*(?:/[\pL\pN_.@+-]+)+`)
)

// maxExplained is how much of the end of an output is searched.
const maxExplained = 16 << 10

// Explain returns a note on the last path in a failed command's output that the sandbox closed, if any.
func (v *View) Explain(output string) string {
	if !v.confined {
		return ""
	}
	for _, line := range slices.Backward(strings.Split(output[max(0, len(output)-maxExplained):], "\n")) {
		cause := strings.ToLower(complaint.FindString(line))
		if cause == "" {
			continue
		}
		writing := slices.Contains([]string{"read-only file system", "erofs", "resource busy"}, cause)
		// A program's own path comes before the path that it complains of.
		for _, path := range slices.Backward(pathWord.FindAllString(line, 20)) {
			if why := v.explainPath(path, writing); why != "" {
				return path + " " + why
			}
		}
		if strings.HasPrefix(cause, "read-only") {
			return "only the workspace, the home folder and /tmp can be written; the operator can add others to sandbox.write"
		}
	}
	return ""
}

func (v *View) explainPath(path string, writing bool) string {
	m, name, err := v.locate(path)
	own, _ := v.onHost(m, name) // then it counts as absent
	switch real := filepath.Join(m.Path, name); {
	case err != nil:
		return ""
	case writing && m.Kind == jail.Writable && v.decidesForGit(m, name):
		return usersGit
	case writing && m.Kind == jail.Empty:
		return absent
	case writing && m.Kind == jail.ReadOnly:
		return readOnly
	case !writing && exists(real) && (m.Kind == jail.Empty || m.Path == v.Temp && !exists(own)):
		return absent
	}
	return ""
}
