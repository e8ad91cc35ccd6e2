package events

// Lineage places a sub-goal's session in its tree. It is zero for a root.
type Lineage struct {
	// Parent is the session that delegated the sub-goal.
	Parent string `json:"parent,omitzero"`
	// Depth counts the sessions above it.
	Depth int `json:"depth,omitzero"`
	// Allowance is how many descendants the session may have.
	Allowance int `json:"allowance,omitzero"`
}

// Child is a sub-goal, with its share of the parent's limits.
type Child struct {
	// SessionID is the session that pursues it.
	SessionID string  `json:"session_id"`
	Goal      Goal    `json:"goal"`
	Lineage   Lineage `json:"lineage"`
}

// ChildrenPlanned names the sessions of sub-goals before they exist, so that a
// crash starts none twice.
type ChildrenPlanned struct {
	// CallID is the tool call that asked for them.
	CallID   string  `json:"call_id"`
	Children []Child `json:"children"`
	Parked
}

// TypeChildrenPlanned names [ChildrenPlanned].
const TypeChildrenPlanned Type = "children.planned"

func (*ChildrenPlanned) Type() Type { return TypeChildrenPlanned }

var _ = declare(func(e *ChildrenPlanned, _ Event) []Note {
	var notes []Note
	for _, child := range e.Children {
		notes = append(notes, Note{Kind: NoteGoal, Title: "Sub-goal", Detail: child.SessionID + "\n" + child.Goal.Condition, Session: child.SessionID})
	}
	return notes
})

// ChildrenAborted says that every running sub-goal has been told to stop.
type ChildrenAborted struct{}

// TypeChildrenAborted names [ChildrenAborted].
const TypeChildrenAborted Type = "children.aborted"

func (*ChildrenAborted) Type() Type { return TypeChildrenAborted }

var _ = declare(func(_ *ChildrenAborted, _ Event) []Note {
	return []Note{{Kind: NoteInfo, Title: "Sub-goals aborted", Minor: true}}
})

// ChildrenPaused says that every running sub-goal has been told to pause with its parent.
type ChildrenPaused struct{}

// TypeChildrenPaused names [ChildrenPaused].
const TypeChildrenPaused Type = "children.paused"

func (*ChildrenPaused) Type() Type { return TypeChildrenPaused }

var _ = declare(func(_ *ChildrenPaused, _ Event) []Note {
	return []Note{{Kind: NoteInfo, Title: "Sub-goals paused"}}
})

// ChildrenResumed says that the paused sub-goals go on, and that the goal waits for their reports.
type ChildrenResumed struct{}

// TypeChildrenResumed names [ChildrenResumed].
const TypeChildrenResumed Type = "children.resumed"

func (*ChildrenResumed) Type() Type { return TypeChildrenResumed }

var _ = declare(func(_ *ChildrenResumed, _ Event) []Note {
	return []Note{{Kind: NoteWait, Title: "Waiting", Detail: "for the resumed sub-goals"}}
})

// ChildReported is how a sub-goal ended. Its spend is charged to the parent.
type ChildReported struct {
	// Child is the sub-goal's session.
	Child string `json:"child"`
	// Achieved says whether its goal was achieved.
	Achieved bool `json:"achieved"`
	// Report is what the parent's model is told.
	Report string `json:"report"`
	// Steps counts its model calls.
	Steps int `json:"steps"`
	// Descendants is how many sub-goals the child's own tree started.
	Descendants int   `json:"descendants,omitzero"`
	Usage       Usage `json:"usage"`
}

// TypeChildReported names [ChildReported].
const TypeChildReported Type = "child.reported"

func (*ChildReported) Type() Type { return TypeChildReported }

var _ = declare(func(e *ChildReported, _ Event) []Note {
	outcome := Note{Kind: NoteSuccess, Title: "Sub-goal achieved", Detail: e.Child, Session: e.Child}
	if !e.Achieved {
		outcome.Kind, outcome.Title = NoteFailure, "Sub-goal not achieved"
	}
	return []Note{outcome, {Kind: NoteInfo, Title: "Report", Output: e.Report, Minor: true}}
})

// ChildSpent is what a sub-goal has spent since it reported, as when it was resumed. It is charged to the parent.
type ChildSpent struct {
	// Child is the sub-goal's session.
	Child string `json:"child"`
	// Steps counts its further model calls.
	Steps int   `json:"steps"`
	Usage Usage `json:"usage"`
}

// TypeChildSpent names [ChildSpent].
const TypeChildSpent Type = "child.spent"

func (*ChildSpent) Type() Type { return TypeChildSpent }

var _ = declare[*ChildSpent](nil)

// ParentNotified says that the parent has stored this session's report.
type ParentNotified struct {
	// Through is the last event whose spend the report covers. Zero means all before this one.
	Through uint64 `json:"through_seq,omitzero"`
}

// TypeParentNotified names [ParentNotified].
const TypeParentNotified Type = "parent.notified"

func (*ParentNotified) Type() Type { return TypeParentNotified }

var _ = declare[*ParentNotified](nil)
