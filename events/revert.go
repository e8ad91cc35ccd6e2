package events

import (
	"fmt"

	"harness-node/internal/util/words"
)

// Reverted is what came of undoing a session's changes to its workdir.
type Reverted struct {
	// Restored and Removed count files and links outside .git.
	Restored int `json:"restored"`
	Removed  int `json:"removed"`
	// Git says that something in a .git folder was put back, such as a branch, the index or a stash.
	Git bool `json:"git,omitzero"`
	// Kept are the first MaxKeptFiles paths that are not as the session found them, and MoreKept counts the rest.
	Kept     []KeptFile `json:"kept"`
	MoreKept int        `json:"more_kept,omitzero"`
	// Backup is a folder on the node. It has the files that the revert replaced or removed
	// under "undone", and the kept files as the session found them under "original".
	Backup string `json:"backup,omitzero"`
}

// MaxKeptFiles bounds Reverted.Kept.
const MaxKeptFiles = 200

// KeptFile is a path that a revert did not put back, such as one that both the session and the user changed.
type KeptFile struct {
	// Path starts at the workspace's root.
	Path string `json:"path"`
	// Reason says why it was left as it is.
	Reason string `json:"reason"`
}

// Summary gives the counts in words.
func (r Reverted) Summary() string {
	summary := fmt.Sprintf("%s restored, %s removed", words.Count(r.Restored, "file"), words.Number(r.Removed))
	if kept := len(r.Kept) + r.MoreKept; kept > 0 {
		summary += ", " + words.Number(kept) + " kept"
	}
	if r.Git {
		summary += "; git's own state is put back"
	}
	return summary
}

// RevertRequested is the operator's request to undo the session's changes to its workdir.
// It stands until a FilesReverted, so a revert that a crash cut short is finished afterwards.
type RevertRequested struct{}

// TypeRevertRequested names [RevertRequested].
const TypeRevertRequested Type = "revert.requested"

func (*RevertRequested) Type() Type { return TypeRevertRequested }

var _ = declare(func(*RevertRequested, Event) []Note {
	return []Note{{Kind: NoteInfo, Title: "Revert requested", Minor: true}}
})

// FilesReverted ends a revert.
type FilesReverted struct {
	Reverted
	// Error, if set, says why the revert is not complete.
	Error string `json:"error,omitzero"`
	// Checkpoint is the workdir afterwards. It is empty if the revert could not begin.
	Checkpoint string `json:"checkpoint,omitzero"`
}

// TypeFilesReverted names [FilesReverted].
const TypeFilesReverted Type = "files.reverted"

func (*FilesReverted) Type() Type { return TypeFilesReverted }

var _ = declare(func(e *FilesReverted, _ Event) []Note {
	if e.Error != "" {
		return []Note{{Kind: NoteRetry, Title: "Revert failed", Detail: e.Error}}
	}
	return []Note{{Kind: NoteInfo, Title: "Reverted", Detail: e.Summary()}}
})
