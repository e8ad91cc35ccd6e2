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
	"harness-node/internal/refusal"
	"harness-node/internal/util/excerpt"
)

// maxBriefing bounds the results of all earlier goals together.
const maxBriefing = 24_000

// earlierGoal is an achieved goal that another comes after.
type earlierGoal struct {
	sessionID, name  string
	repo, checkpoint string
	after            []string
	result           string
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
		all = append(all, earlierGoal{
			sessionID: id, name: cmp.Or(state.Setup.GoalID, id), repo: state.Setup.Repo, checkpoint: state.Checkpoint, after: state.Setup.After,
			result: goal.LastWords(state.History.Messages),
		})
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

// sourcesAmong lists the goals from whose files a goal in repo starts. The files of the first hold
// the work of all that came before it. The others' changes are to be laid over them, in order.
func (s *Service) sourcesAmong(ctx context.Context, earlier []earlierGoal, repo string) (sources []earlierGoal, err error) {
	earlier = slices.DeleteFunc(slices.Clone(earlier), func(g earlierGoal) bool { return repo == "" || g.repo != repo })
	if len(earlier) <= 1 {
		return earlier, nil
	}
	seen := map[string]bool{}
	var visit func(g earlierGoal) error
	visit = func(g earlierGoal) error {
		if g.repo != repo || seen[g.sessionID] {
			return nil
		}
		seen[g.sessionID] = true
		before, err := s.loadEarlier(ctx, g.after)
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
