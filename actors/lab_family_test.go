package actors_test

import (
	"context"
	"slices"
	"testing"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/providers/providertest"
)

// family connects the sessions of one node. As in the real one, every method can be repeated.
type family struct {
	// supervisor is set before ready is closed. Its sessions may resume before that.
	supervisor *actors.Supervisor
	ready      chan struct{}
}

func (f *family) send(ctx context.Context, id, key string, command session.Command) error {
	<-f.ready
	_, err := f.supervisor.Send(ctx, id, key, command)
	return err
}

func (f *family) Send(ctx context.Context, id string, command session.Command) error {
	return f.send(ctx, id, "", command)
}

func (f *family) StartChild(ctx context.Context, _ string, setup events.SessionCreated, child events.Child) error {
	setup.Lineage, setup.Tools = child.Lineage, labTools(child.Lineage)
	if err := f.Send(ctx, child.SessionID, session.Create{Setup: setup}); err != nil {
		return err
	}
	return f.send(ctx, child.SessionID, "opening", session.PursueGoal{Goal: child.Goal})
}

func (f *family) FetchWork(_ context.Context, _, childID string) (actors.ChildWork, error) {
	return actors.ChildWork{Files: []string{"modified notes"}, Patch: childID + ".patch", MergeScript: "merge.sh"}, nil
}

// subGoal is one of the goals in a call to delegate.
type subGoal struct {
	Condition string `json:"condition"`
	Check     string `json:"check,omitzero"`
}

func delegate(goals ...subGoal) providertest.Call {
	return callTo("delegate", map[string][]subGoal{"goals": goals})
}

// of is the same lab, with its helpers turned to another session.
func (l *lab) of(id string) *lab { return &lab{id: id, bench: l.bench} }

// children lists the sub-goals that the session has planned so far, in order.
func (l *lab) children() (children []*lab) {
	for _, planned := range bodies[*events.ChildrenPlanned](l) {
		for _, child := range planned.Children {
			if child.Lineage.Parent == l.id { // a fork's journal also names those of the original
				children = append(children, l.of(child.SessionID))
			}
		}
	}
	return children
}

// tree lists the session and all its descendants, parents first.
func (l *lab) tree() []*lab {
	tree := []*lab{l}
	for _, child := range l.children() {
		tree = slices.Concat(tree, child.tree())
	}
	return tree
}

func TestSubGoalsReportToTheirParent(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.allowance = 2
		parent := inTurn(says("done"), calls(delegate(subGoal{Condition: "Left."}, subGoal{Condition: "Right."})))
		l.worker = func(r request) reply {
			if sessionOf(r) == l.id {
				return parent(r)
			}
			return reply{Text: "my half is done"}
		}
		l.achieve("Both halves.")
		equal(l, "sessions", len(l.tree()), 3)
		for _, child := range l.children() {
			child.achieved()
			equal(child, "requests", len(child.asked(events.PurposeWork)), 1)
			l.require(l.lastWork().Has(child.id+".patch"), "the parent was not given the patch of %s", child.id)
			l.require(child.lastWork().Has("Both halves."), "%s was not told its parent's goal", child.id)
			l.require(child.jobsStopped() > 0, "the jobs of %s outlive its goal", child.id)
		}
	})
}
