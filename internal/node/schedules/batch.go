package schedules

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"harness-node/client"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// branchTime is a firing's time as it ends the name of a branch, which may hold no colon.
const branchTime = "-20060102-150405"

func batchID(name string, due time.Time) string { return name + "@" + due.UTC().Format(time.RFC3339) }

// firingOf gives the time in an ID that batchID could have made.
func firingOf(id string) (due time.Time, ok bool) {
	name, at, _ := strings.Cut(id, "@")
	due, err := time.Parse(time.RFC3339, at)
	return due, err == nil && namePattern.MatchString(name) && id == batchID(name, due)
}

// CheckUnreserved refuses to let a client make the batch that a firing may need. Its goals
// would join that batch, under its maker's limits and budget. One that has fired can be added to.
func (s *Service) CheckUnreserved(ctx context.Context, batch string) error {
	if _, reserved := firingOf(batch); !reserved {
		return nil
	}
	_, err := s.Batches.Get(ctx, batch)
	if refusal.Is(err, refusal.NotFound) {
		return request.Invalid("id: the form NAME@TIME, as in %q, is kept for schedules", batch)
	}
	return err
}

// batchOf is the batch of one firing. No session may move another's branch, so each firing pushes
// to new ones, which have its time in their names. A goal that starts from such a branch follows it.
func batchOf(s client.Schedule, id string) client.NewBatch {
	labels := map[string]string{"schedule": s.Name}
	maps.Copy(labels, s.Labels)

	type branch struct{ repo, name string }
	pushed := map[branch]bool{}
	for _, goal := range s.Goals {
		pushed[branch{request.RepoKey(goal.Repo), goal.Push}] = goal.Push != ""
	}
	due, _ := firingOf(id)
	goals, suffix := slices.Clone(s.Goals), due.Format(branchTime)
	for i, goal := range goals {
		if goal.Push != "" {
			goals[i].Push += suffix
		}
		if len(goal.After) > 0 && pushed[branch{request.RepoKey(goal.Repo), goal.Ref}] {
			goals[i].Ref += suffix
		}
	}
	return client.NewBatch{ID: id, Goals: goals, BatchLimits: s.BatchLimits, Labels: labels}
}
