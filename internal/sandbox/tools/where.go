package tools

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

	"harness-node/internal/sandbox"
	"harness-node/internal/util/excerpt"
	"harness-node/providers"
)

const whereHeading = "\n\n" + providers.SessionHeading + "\n"

// WithWhere ends a system prompt with what Where returned, in place of any earlier such section.
//
// Providers cache a prompt from its start, so what differs between sessions comes last, and
// the most changeable part last of all. The section holds no ID, commit, count or time of day,
// so the goals of a batch on one repository have the very same prompt.
func WithWhere(system, where string) string {
	if at := strings.LastIndex(system, whereHeading+systemLabel); at >= 0 {
		system = system[:at]
	}
	return system + whereHeading + where
}

const systemLabel = "System: "

// GitState is the line that follows Where, or "" if git has nothing to say of the workspace.
func (r *Runner) GitState(ctx context.Context) string {
	status, _ := r.gitStatus(ctx)
	return describeGit(status)
}

// Where tells the model where it works. workdir is empty for a managed workspace.
func (t *Toolbox) Where(workdir string) string {
	dir := fmt.Sprintf("%q", workdir)
	switch {
	case workdir != "":
	case t.sandbox.Mode() == sandbox.ModeOn:
		dir = sandbox.ManagedPath
	default: // its path differs for each session, and from node to node
		dir = "where commands start"
	}
	return fmt.Sprintf("%s%s\n%s\nStarted: %s\nWorkspace: %s", systemLabel, systemName(), t.sandbox.Describe(), time.Now().Format(time.DateOnly), dir)
}

var prettyName = regexp.MustCompile(`(?m)^PRETTY_NAME="?([^"(\n]+)`)

var systemName = sync.OnceValue(func() string {
	release, _ := os.ReadFile("/etc/os-release") // only Linux has it
	name := runtime.GOOS
	if match := prettyName.FindSubmatch(release); match != nil {
		name = strings.TrimSpace(string(match[1]))
	}
	return name + ", " + runtime.GOARCH
})

// describeGit words the output of gitStatus. It says nothing if git did not.
func describeGit(status string) string {
	branch, state := "", "clean"
	for line := range strings.Lines(status) {
		if name, ok := strings.CutPrefix(line, "# branch.head "); ok {
			branch = "branch " + excerpt.Head(strings.TrimSpace(name), 100)
		} else if line[0] != '#' {
			state = "uncommitted changes"
		}
	}
	if branch == "" {
		return ""
	}
	return fmt.Sprintf("\nGit at the start: %s, %s", strings.Replace(branch, "branch (detached)", "detached HEAD", 1), state)
}
