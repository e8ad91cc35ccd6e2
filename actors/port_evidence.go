package actors

import (
	"context"
	"io/fs"

	"harness-node/events"
	"harness-node/goal/checkfiles"
	"harness-node/tool"
)

// Evidence is what a workspace can tell of the work that was done in it. All of it comes
// from the files, and nothing from the model.
type Evidence interface {
	// Baseline puts a goal's input files into the workspace, and names the workspace as it
	// then is. For a managed workspace the name is a checkpoint, which the caller has to record.
	// A workdir is not read until something is about to change it.
	Baseline(ctx context.Context, files []events.File) (id string, err error)
	// Compare says how the files differ from a baseline or, given none, what the session has
	// changed since it began. The files that reread accepts are read whatever their times
	// say. It may be nil.
	Compare(ctx context.Context, baseline string, reread func(path string) bool) (Comparison, error)
	// Try runs a check on a copy of the workspace, with copies of the session's home and temp
	// folders, and throws them all away. The error means that it could not be started.
	Try(ctx context.Context, trial Trial) (output tool.Result, passed bool, err error)
}

// Comparison is a workspace beside its baseline. It can be used until Compare's context ends.
type Comparison struct {
	// Files are those that differ, by path. Nothing in a .git folder is among them.
	Files []Change
	// Unknown, if set, says why the files cannot be compared. The other fields are then zero.
	Unknown string
	// Before and After are the two sides. They follow no link: one reads as its target's name.
	// Both are empty for a workdir in which nothing has run since the baseline.
	Before, After fs.FS
	// Outside is the session's home folder, and those above the workspace, as they are now.
	Outside checkfiles.Outside
	// Diff shows the changes to some of the Files, in the given order, for a reader. It
	// begins no further file once it has limit bytes.
	Diff func(paths []string, limit int) (string, error)
}

// Change is a file or link that differs from the baseline.
type Change struct {
	events.FileChange
	// Sum stands for the present content and mode. It is empty for a file that was deleted.
	Sum string
	// Ignored says that git ignores the file. Its lines are not counted.
	Ignored bool
	// Unsaved says that one side is too large or unreadable, so that its content is not known.
	Unsaved bool
}

// Trial is a check, and how the copy on which it runs differs from the workspace.
type Trial struct {
	Command  string
	Baseline string
	// Reset are files that are as in the baseline, or absent if it lacks them. A path that
	// begins with "~/" is left out of the home folder, and an absolute one out of a folder above the workspace.
	Reset []string
	// Files are laid in last.
	Files []events.File
	// Sealed cuts the copy off from what the agent could read afterwards, such as its own
	// servers, shared folders and code hosts.
	Sealed bool
}
