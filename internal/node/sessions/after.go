package sessions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
	"harness-node/internal/util/excerpt"
)

// maxBriefing bounds the results of all earlier goals together.
const maxBriefing = 24_000

// earlierGoal is an achieved goal that another comes after.
type earlierGoal struct {
	sessionID, name string
	setup           events.SessionCreated
	checkpoint      string
	checkout        events.Checkout
	// pushed is the commit that holds its present files, if there is one.
	pushed string
	result string
}

// precedes reports whether a later goal starts from this one's files. One that asks for another ref does not.
func (g earlierGoal) precedes(later *events.SessionCreated) bool {
	return later.Repo != "" && request.RepoKey(g.setup.Repo) == request.RepoKey(later.Repo) && (later.Ref == "" || later.Ref == g.checkout.Ref)
}

func (s *Service) loadEarlier(ctx context.Context, ids []string) (all []earlierGoal, err error) {
	for _, id := range ids {
		state, err := actors.Load(ctx, s.Store, id)
		switch {
		case refusal.Is(err, refusal.NotFound):
			return nil, refusal.New(refusal.Conflict, "after: session %s was deleted before this goal could start", id)
		case err != nil:
			return nil, err
		case state.Goal == nil:
			return nil, refusal.New(refusal.Conflict, "after: the goal of session %s was cleared", id)
		case state.Goal.Open(): // the backlog will see that too, and keep this goal waiting
			return nil, fmt.Errorf("after: the goal of session %s is not achieved yet", id)
		}
		g := earlierGoal{
			sessionID: id, name: cmp.Or(state.Setup.GoalID, id), setup: state.Setup, checkpoint: state.Checkpoint, checkout: state.Checkout,
			result: goal.LastWords(state.History.Messages),
		}
		if state.AllPushed() {
			g.pushed = state.Pushed.Commit
		}
		all = append(all, g)
	}
	return all, nil
}

// briefing tells a worker what the goals before its own came to.
func briefing(earlier []earlierGoal) string {
	if len(earlier) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("This goal comes after others, which are achieved. Their agents reported the following.")
	for _, g := range earlier {
		fmt.Fprintf(&text, "\n\n%s:\n%s", g.name, excerpt.Quote(excerpt.Ends(g.result, maxBriefing/len(earlier), "")))
	}
	return text.String()
}

// sourcesAmong lists the goals from whose files a later one starts. The files of the first hold
// the work of all that came before it. The others' changes are to be laid over them, in order.
func (s *Service) sourcesAmong(ctx context.Context, earlier []earlierGoal, later *events.SessionCreated) (sources []earlierGoal, err error) {
	earlier = slices.DeleteFunc(slices.Clone(earlier), func(g earlierGoal) bool { return !g.precedes(later) })
	if len(earlier) <= 1 {
		return earlier, nil
	}
	seen := map[string]bool{}
	var visit func(g earlierGoal) error
	visit = func(g earlierGoal) error {
		if !g.precedes(later) || seen[g.sessionID] {
			return nil
		}
		seen[g.sessionID] = true
		before, err := s.loadEarlier(ctx, g.setup.After)
		for _, b := range before {
			err = cmp.Or(err, visit(b))
		}
		sources = append(sources, g)
		return err
	}
	for i, g := range earlier {
		if err := visit(g); err != nil {
			return nil, err
		}
		if i == 0 {
			sources = []earlierGoal{g}
		}
	}
	return sources, nil
}

// checkoutAfter is that of a goal which starts from the sources' files. Its commit goes on top of
// the first one's, if that was pushed, and takes along the work of all the others.
func (s *Service) checkoutAfter(ctx context.Context, sources []earlierGoal) (checkout events.Checkout, err error) {
	if checkout = sources[0].checkout; sources[0].pushed != "" {
		checkout, sources = events.Checkout{Ref: checkout.Ref, Commit: sources[0].pushed}, sources[1:]
	}
	for _, g := range sources {
		if checkout.Carried, err = s.Workspaces.Carry(ctx, checkout.Carried, g.sessionID, g.setup.Base, g.checkpoint); err != nil {
			break
		}
	}
	return checkout, err
}

// combine makes the files of the sources the base of a new session, so that its own changes are told apart from theirs.
func (s *Service) combine(ctx context.Context, id string, setup *events.SessionCreated, sources []earlierGoal) error {
	if len(sources) > 0 {
		if err := s.Workspaces.Copy(ctx, sources[0].sessionID, id, sources[0].checkpoint); err != nil {
			return err
		}
		setup.Base, sources = sources[0].checkpoint, sources[1:]
	}
	files, err := s.Workspaces.Open(ctx, id, setup.Place, setup.Base)
	if err != nil {
		return err
	}
	defer files.Close()
	for _, source := range sources {
		var patch patchBuffer
		if err := s.Diff(ctx, source.sessionID, &patch); err != nil {
			return err
		} else if len(patch.data) == 0 {
			continue
		}
		path, err := s.Workspaces.Deliver(ctx, id, setup.Place, setup.Base, source.sessionID+".patch", patch.data)
		if err != nil {
			return err
		}
		output, applied, err := files.Check(ctx, fmt.Sprintf("git apply '%s' && rm '%[1]s'", path))
		if err != nil || !applied {
			return cmp.Or(err, refusal.New(refusal.Conflict, "after: the changes of %s conflict with those of the other goals: %s", source.name, strings.TrimSpace(output.Whole())))
		}
	}
	combined, _, err := files.Checkpoint(ctx)
	setup.Base = cmp.Or(combined, setup.Base)
	return err
}
