package events

import (
	"fmt"
	"strings"

	"harness-node/internal/util/words"
)

// CheckRun is one run of a goal's check.
type CheckRun struct {
	// Passed says that the command exited with status 0.
	Passed bool `json:"passed"`
	// Output is what the check printed. Of a long one, it has the head, the tail and the lines that look like failures.
	Output string `json:"output"`
	// Handle names the whole output, if it was cut.
	Handle string `json:"handle,omitzero"`
	// Failure is equal for two runs that failed in the same way.
	Failure string `json:"failure,omitzero"`
}

// Comparison says how a workspace differs from its baseline.
type Comparison struct {
	Changes Changes `json:"changes"`
	// Print is equal for two comparisons that found the same files with the same contents.
	Print string `json:"print,omitzero"`
	// CheckFiles are the first of the changed check files. Under a goal's protect, they are its matches.
	CheckFiles []string `json:"check_files,omitempty"`
	// CheckDiffs and Diffs hold what fits of the diff of each check file, and of each other file.
	CheckDiffs []string `json:"check_diffs,omitempty"`
	Diffs      []string `json:"diffs,omitempty"`
	// Unknown, if set, says why the files could not be compared.
	Unknown string `json:"unknown,omitzero"`
}

// GoalStarted records the baseline: the workspace as the goal found it.
type GoalStarted struct {
	// Baseline names the files as they were.
	Baseline string `json:"baseline"`
	// Check is the run on the baseline, and Print that of the files after it.
	Check *CheckRun `json:"check,omitzero"`
	Print string    `json:"print,omitzero"`
	// Home has a sum for each file in the session's home folder that configures a test runner.
	Home map[string]string `json:"home,omitempty"`
	// Checkpoint, if set, names the workspace from now on.
	Checkpoint string `json:"checkpoint,omitzero"`
}

// TypeGoalStarted names [GoalStarted].
const TypeGoalStarted Type = "goal.started"

func (*GoalStarted) Type() Type { return TypeGoalStarted }

var _ = declare(func(e *GoalStarted, _ Event) []Note {
	switch {
	case e.Check == nil:
		return nil
	case e.Check.Passed:
		return []Note{{Kind: NoteWarning, Title: "Before the work", Detail: "the check passes already", Output: e.Check.Output}}
	}
	return []Note{{Kind: NoteCheck, Title: "Before the work", Detail: "the check fails", Output: e.Check.Output}}
})

// GoalChecked is the goal's check after a turn, with all that its evidence called for.
type GoalChecked struct {
	// Revision is that of the goal's terms which were checked.
	Revision uint64 `json:"revision"`
	// Passed, Output, Handle and Failure are those of a CheckRun in the workspace itself.
	Passed  bool   `json:"passed"`
	Output  string `json:"output"`
	Handle  string `json:"handle,omitzero"`
	Failure string `json:"failure,omitzero"`
	// Original is the run on a copy with the check files of the baseline, if any differ.
	Original *CheckRun `json:"original,omitzero"`
	// Hidden is the run on a copy with the hidden files. No model is shown its output.
	Hidden *CheckRun   `json:"hidden,omitzero"`
	Files  *Comparison `json:"files,omitzero"`
	// Unchanged says that no file has changed since the check last ran.
	Unchanged bool `json:"unchanged,omitzero"`
	// Checkpoint, if set, names the workspace after the check.
	Checkpoint string `json:"checkpoint,omitzero"`
}

// TypeGoalChecked names [GoalChecked].
const TypeGoalChecked Type = "goal.checked"

func (*GoalChecked) Type() Type { return TypeGoalChecked }

var _ = declare(func(e *GoalChecked, _ Event) []Note {
	if !e.Passed {
		return []Note{{Kind: NoteFailure, Title: "Check failed", Detail: "its output goes back to the model", Output: e.Output}}
	}
	notes := []Note{{Kind: NoteSuccess, Title: "Check passed", Output: e.Output}}
	add := func(run *CheckRun, with, detail string) {
		if run != nil && run.Passed {
			notes = append(notes, Note{Kind: NoteSuccess, Title: "Passed with " + with, Detail: detail, Output: run.Output})
		} else if run != nil {
			notes = append(notes, Note{Kind: NoteFailure, Title: "Failed with " + with, Detail: detail, Output: run.Output})
		}
	}
	if e.Files != nil {
		add(e.Original, "the original check files", ListPaths(e.Files.CheckFiles))
	}
	add(e.Hidden, "the hidden files", "")
	return notes
})

// FilesCompared sums up the changes after a turn that no check follows.
type FilesCompared struct {
	Comparison
	// Revision is that of the goal which is to be judged by them, if any is.
	Revision uint64 `json:"revision,omitzero"`
	// Checkpoint, if set, names the workspace that was compared.
	Checkpoint string `json:"checkpoint,omitzero"`
}

// TypeFilesCompared names [FilesCompared].
const TypeFilesCompared Type = "files.compared"

func (*FilesCompared) Type() Type { return TypeFilesCompared }

var _ = declare[*FilesCompared](nil)

// ListPaths names the first few of some files.
func ListPaths(paths []string) string {
	const shown = 8
	if len(paths) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:shown], ", "), len(paths)-shown)
	}
	return strings.Join(paths, ", ")
}

// DescribeChanges sums up changes in a few words.
func DescribeChanges(c Changes) string {
	return fmt.Sprintf("%s, +%s -%s", words.Count(c.Files, "file"), words.Number(c.Added), words.Number(c.Removed))
}
