package events

// Lineage places a sub-goal's session in its tree. It is zero for a root.
type Lineage struct {
	Parent string `json:"parent,omitzero"`
	Depth  int    `json:"depth,omitzero"`
	// Allowance is how many descendants the session may have.
	Allowance int `json:"allowance,omitzero"`
}

// Child is a sub-goal, with its share of the parent's limits.
type Child struct {
	SessionID string  `json:"session_id"`
	Goal      Goal    `json:"goal"`
	Lineage   Lineage `json:"lineage"`
}

// ChildrenPlanned names the sessions of sub-goals before they exist, so that a
// crash starts none twice.
type ChildrenPlanned struct {
	CallID   string  `json:"call_id"`
	Children []Child `json:"children"`
}

// ChildrenAborted says that every running sub-goal has been told to stop.
type ChildrenAborted struct{}

// ChildReported is how a sub-goal ended. Its spend is charged to the parent.
type ChildReported struct {
	Child    string `json:"child"`
	Achieved bool   `json:"achieved"`
	Report   string `json:"report"`
	Steps    int    `json:"steps"`
	// Descendants is how many sub-goals the child's own tree started.
	Descendants int   `json:"descendants,omitzero"`
	Usage       Usage `json:"usage"`
}

// ParentNotified says that the parent has stored this session's report.
type ParentNotified struct{}
