package events

// Checkout relates a session's first files to its repository.
type Checkout struct {
	// Ref is the branch, tag or commit that they came from. Empty means the default branch.
	Ref string `json:"ref,omitzero"`
	// Commit is the one on top of which its changes are pushed. A repository without commits has none.
	Commit string `json:"commit,omitzero"`
	// Carried holds the paths that earlier goals changed and did not push, each ended by a NUL.
	Carried []byte `json:"carried,omitempty"`
}

// ChangesPushed says that the session's branch holds its changes. [GoalAchieved] follows.
type ChangesPushed struct {
	// Branch is empty if there was no change to push.
	Branch string `json:"branch,omitzero"`
	// Commit is the one that holds the changes.
	Commit string `json:"commit,omitzero"`
	// Checkpoint is the one whose files were pushed.
	Checkpoint string `json:"checkpoint,omitzero"`
}

// TypeChangesPushed names [ChangesPushed].
const TypeChangesPushed Type = "changes.pushed"

func (*ChangesPushed) Type() Type { return TypeChangesPushed }

var _ = declare(func(e *ChangesPushed, _ Event) []Note {
	if e.Branch == "" {
		return []Note{{Kind: NoteInfo, Title: "Nothing to push", Detail: "no file has changed"}}
	}
	return []Note{{Kind: NoteGoal, Title: "Pushed", Detail: e.Commit + " to " + e.Branch}}
})
