package cli

import (
	"fmt"
	"strings"

	"harness-node/events"
	"harness-node/internal/api/cli/term"
)

// maxShownChanges keeps a large change from pushing the result off the screen.
const maxShownChanges = 20

// describeResult says what the work came to, what it changed, and on what evidence.
func describeResult(s events.Session) (lines []term.Field) {
	add := func(name, value string, style term.Style) {
		lines = append(lines, term.Field{Name: name, Value: value, Style: style})
	}
	if r := s.Result; r != nil {
		add("Result", strings.Join(term.OutputLines(r.Text), "\n"), term.Plain)
		add("JSON", term.CleanJSON(r.JSON), term.Plain)
		add("Branch", r.Branch, term.Plain)
		add("Commit", r.Commit, term.Plain)
	}
	if s.Changes != nil {
		add("Changed", describeChanges(*s.Changes), term.Plain)
	}
	if g := s.Goal; g != nil && g.Checked {
		add("Evidence", term.Line(g.Evidence), term.Green)
	} else if g != nil {
		add("Evidence", term.Line(g.Evidence), term.Yellow)
	}
	var jobs []string
	for _, command := range s.StoppedJobs {
		jobs = append(jobs, term.Line(command))
	}
	add("Stopped jobs", strings.Join(jobs, "\n"), term.Plain)
	return lines
}

var changeMarks = map[events.ChangeKind]string{events.FileAdded: "A", events.FileModified: "M", events.FileDeleted: "D"}

func describeChanges(changes events.Changes) string {
	if changes.Files == 0 {
		return "no file"
	}
	lines := []string{events.DescribeChanges(changes)}
	shown := changes.List[:min(len(changes.List), maxShownChanges)]
	for _, file := range shown {
		line := fmt.Sprintf("%s %s  +%d -%d", changeMarks[file.Kind], term.Line(file.Path), file.Added, file.Removed)
		if file.Check {
			line += "  (check file)"
		}
		lines = append(lines, line)
	}
	if more := changes.Files - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// conclude ends a transcript with the result. That of a plain prompt has just been shown.
func (a *app) conclude(s events.Session) {
	if s.Goal == nil {
		s.Result = nil
	}
	if a.json || s.Goal == nil && len(s.StoppedJobs) == 0 && (s.Changes == nil || s.Changes.Files == 0) {
		return
	}
	a.out.Printf("\n")
	a.out.Fields(describeResult(s))
}
