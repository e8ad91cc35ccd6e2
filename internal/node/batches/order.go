package batches

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"harness-node/client"
	"harness-node/internal/node/request"
	"harness-node/internal/node/sessions"
)

// nameGoals gives each goal's position by its name in the batch. A goal without an ID is named
// by its terms and by how many like it come before, so that sending it again adds nothing.
func nameGoals(goals []client.Submission) (map[string]int, error) {
	names, alike := make(map[string]int, len(goals)), map[string]int{}
	for i, goal := range goals {
		name := goal.ID
		if err := request.CheckLine("id", name, request.MaxKeyBytes); err != nil {
			return nil, inGoal(i, err)
		}
		if name == "" {
			digest := sessions.Digest(goal)
			alike[digest]++
			name = fmt.Sprintf("\x00%s/%d", digest, alike[digest])
		}
		if first, taken := names[name]; taken {
			return nil, request.Invalid("goals[%d]: id: %q is also that of goals[%d]", i, name, first)
		}
		names[name] = i
	}
	return names, nil
}

// order sorts the goals into rounds, each of which comes after goals of earlier rounds only, and
// begins with the highest priority. Stored round by round, no goal names one that is missing.
func order(goals []client.Submission, names map[string]int) (rounds [][]int, err error) {
	const unseen, onPath = 0, -1
	depths := make([]int, len(goals))
	var path []string
	var visit func(i int) error
	visit = func(i int) error {
		path = append(path, goals[i].ID)
		defer func() { path = path[:len(path)-1] }()
		switch depths[i] {
		case onPath:
			return request.Invalid("goals[%d]: after: these goals wait for each other: %.500s", i, strings.Join(path[slices.Index(path, goals[i].ID):], ", "))
		case unseen:
		default:
			return nil
		}
		depths[i] = onPath
		depth := 1
		for _, name := range goals[i].After {
			if before, sent := names[name]; sent {
				if err := visit(before); err != nil {
					return err
				}
				depth = max(depth, depths[before]+1)
			}
		}
		if depths[i] = depth; depth > len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[depth-1] = append(rounds[depth-1], i)
		return nil
	}
	for i := range goals {
		if err := visit(i); err != nil {
			return nil, err
		}
	}
	for _, round := range rounds {
		slices.SortFunc(round, func(a, b int) int {
			return cmp.Or(cmp.Compare(goals[b].Priority, goals[a].Priority), cmp.Compare(a, b))
		})
	}
	return rounds, nil
}
