package session

import (
	"cmp"
	"slices"

	"harness-node/events"
)

// Tree is a session's dealings with its parent and children.
type Tree struct {
	// Children are those whose reports are still to come or to be read.
	Children []Child `json:"children,omitempty"`
	// Granted is how much of the allowance of descendants is used or lent.
	Granted int `json:"granted,omitzero"`

	// GoalEnded says that the goal is achieved, paused or cleared. The parent is told
	// that once, which Reported records, but not while the goal is PausedWithParent.
	GoalEnded        bool `json:"goal_ended,omitzero"`
	Reported         bool `json:"reported,omitzero"`
	PausedWithParent bool `json:"paused_with_parent,omitzero"`
	// SpentAt is the last event that cost something, and ReportedAt the last that the parent has been charged for.
	SpentAt    uint64 `json:"spent_at,omitzero"`
	ReportedAt uint64 `json:"reported_at,omitzero"`
	// Billed is what each child that has reported has been charged for.
	Billed map[string]Billed `json:"billed,omitempty"`
}

// Billed is a number of model calls, and what they used.
type Billed struct {
	Steps int          `json:"steps"`
	Usage events.Usage `json:"usage"`
}

// Child is a sub-goal, as its parent knows it.
type Child struct {
	events.Child
	// CallID is the call that started it.
	CallID string                `json:"call_id"`
	Status ChildStatus           `json:"status"`
	Report *events.ChildReported `json:"report,omitzero"`
}

// ChildStatus says who will read a child's report.
type ChildStatus string

// A child begins as ChildAwaited. A pause has to end the turn, and so closes the call that
// waits for it; from then on the goal holds the child, as ChildPaused or ChildResumed,
// and gives the worker its report with the first instruction after the pause.
const (
	ChildAwaited ChildStatus = "awaited"
	ChildPaused  ChildStatus = "paused"
	ChildResumed ChildStatus = "resumed"
	// ChildAbandoned has a report that nobody will read, though its spend is still charged.
	ChildAbandoned ChildStatus = "abandoned"
)

func (c Child) held() bool { return c.Status == ChildPaused || c.Status == ChildResumed }

func (t *Tree) where(matches func(Child) bool) (children []Child) {
	for _, child := range t.Children {
		if matches(child) {
			children = append(children, child)
		}
	}
	return children
}

// awaited lists the children of the open call.
func (t *Tree) awaited() []Child {
	return t.where(func(c Child) bool { return c.Status == ChildAwaited })
}

// held lists the children that the goal has kept through a pause.
func (t *Tree) held() []Child { return t.where(Child.held) }

// running lists the children that are still wanted and have not reported.
func (t *Tree) running() []Child {
	return t.where(func(c Child) bool { return c.Status != ChildAbandoned && c.Report == nil })
}

func (t *Tree) holdsFor(callID string) bool {
	return slices.ContainsFunc(t.Children, func(c Child) bool { return c.CallID == callID && c.held() })
}

func (t *Tree) child(sessionID string) *Child {
	if i := slices.IndexFunc(t.Children, func(c Child) bool { return c.SessionID == sessionID }); i >= 0 {
		return &t.Children[i]
	}
	return nil
}

// move gives the status to to every child that has one of the statuses in from.
func (t *Tree) move(to ChildStatus, from ...ChildStatus) {
	for i, child := range t.Children {
		if slices.Contains(from, child.Status) {
			t.Children[i].Status = to
		}
	}
}

func (t *Tree) releaseHeld() { t.move(ChildAbandoned, ChildPaused, ChildResumed) }

func (t *Tree) plan(planned *events.ChildrenPlanned) {
	for _, child := range planned.Children {
		t.Children = append(t.Children, Child{Child: child, CallID: planned.CallID, Status: ChildAwaited})
		t.Granted += 1 + child.Lineage.Allowance
	}
}

func (s *State) applyTree(e events.Event) {
	switch body := e.Body.(type) {
	case *events.ChildrenPaused:
		s.Tree.move(ChildPaused, ChildAwaited, ChildResumed)
		s.childrenStopped(true)
	case *events.ChildrenAborted:
		s.Tree.move(ChildAbandoned, ChildAwaited)
		s.Tree.move(ChildPaused, ChildResumed)
		s.childrenStopped(false)
	case *events.ChildrenResumed:
		s.Tree.move(ChildResumed, ChildPaused)
	case *events.ChildReported:
		s.childReported(body)
	case *events.ChildSpent:
		s.chargeChild(body.Child, body.Steps, body.Usage)
	case *events.ParentNotified:
		s.Tree.Reported, s.Tree.ReportedAt = true, cmp.Or(body.Through, e.Seq)
	}
}

// childrenStopped ends a step of the stop. If an abort has replaced a pause
// meanwhile, the children have only been paused, and have to be told again.
func (s *State) childrenStopped(gently bool) {
	if s.Stop != nil && (s.Stop.Gentle || !gently) {
		s.Stop.ChildrenStopped = true
	}
}

func (s *State) childReported(report *events.ChildReported) {
	child := s.Tree.child(report.Child)
	if child != nil {
		child.Report = report
		s.Tree.Granted -= child.Lineage.Allowance - report.Descendants
	}
	s.chargeChild(report.Child, report.Steps, report.Usage)
}

func (s *State) chargeChild(id string, steps int, usage events.Usage) {
	if s.Tree.Billed == nil {
		s.Tree.Billed = map[string]Billed{}
	}
	s.Tree.Billed[id] = Billed{s.Tree.Billed[id].Steps + steps, s.Tree.Billed[id].Usage.Add(usage)}
	if child := s.Tree.child(id); child != nil && child.held() && s.Goal.Open() { // not a plain turn that runs during the pause
		s.chargeSession(steps, usage)
		s.Goal.Charge(steps, usage)
	} else {
		s.chargeWork(steps, usage)
	}
}

// forgetChildren drops those that nothing depends on any more. The held children of
// a goal that is gone are kept until the stop has reached them.
func (s *State) forgetChildren() {
	if !s.Goal.Open() && s.Stop == nil {
		s.Tree.releaseHeld()
	}
	s.Tree.Children = slices.DeleteFunc(s.Tree.Children, func(c Child) bool { return c.Status == ChildAbandoned && c.Report != nil })
}

// reportDue reports whether the parent has yet to hear of the goal's end. After that, it is told
// again whenever the session comes to rest having spent more: it may have been resumed or
// prompted, or its own sub-goals may have reported late.
func (s *State) reportDue() bool {
	t := &s.Tree
	if s.Setup.Lineage.Parent == "" || t.Reported {
		return t.Reported && t.SpentAt > t.ReportedAt && !s.Busy()
	}
	return t.GoalEnded && !t.PausedWithParent
}
