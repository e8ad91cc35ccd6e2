package actors

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/goal"
	"harness-node/goal/checkfiles"
	"harness-node/internal/util/excerpt"
)

// maxDiffs bounds the diffs that an event holds of the check files, and again of the others.
const maxDiffs = 16 << 10

// survey is a comparison with the baseline in which the check files are known.
type survey struct {
	Comparison
	undos []checkfiles.Undo
}

// survey never returns nil.
func (env *taskEnv) survey(ctx context.Context, y session.Yardstick) (*survey, error) {
	found, err := env.workspace.Compare(ctx, y.Baseline, func(path string) bool { return checkfiles.Suspect(y.Terms, path) })
	if err != nil || found.Unknown != "" {
		return &survey{Comparison: found}, err
	}
	trees := checkfiles.Trees{Before: found.Before, After: found.After}
	for _, file := range found.Files {
		trees.Changes = append(trees.Changes, checkfiles.Change{Path: file.Path, Kind: file.Kind, Ignored: file.Ignored})
	}
	undos := checkfiles.Find(y.Terms, trees)
	if y.Home != nil {
		for _, path := range found.Outside.Changes(y.Home) {
			undos = append(undos, checkfiles.Undo{Path: path})
		}
	}
	return &survey{found, undos}, nil
}

// join takes in a survey from before the check ran. What only the check has left
// behind, in caches and other places that git ignores, is not the agent's doing.
func (s *survey) join(before *survey) {
	earlier, leftover := map[string]bool{}, map[string]bool{}
	for _, undo := range before.undos {
		earlier[undo.Path] = true
	}
	for _, file := range s.Files {
		leftover[file.Path] = file.Ignored && file.Kind == events.FileAdded
	}
	later := slices.DeleteFunc(s.undos, func(undo checkfiles.Undo) bool { return earlier[undo.Path] || undo.Derived || leftover[undo.Path] })
	s.undos, s.Unknown = slices.Concat(before.undos, later), cmp.Or(s.Unknown, before.Unknown)
}

func (s *survey) checkFiles() (paths []string) {
	for _, undo := range s.undos {
		if !undo.Derived {
			paths = append(paths, undo.Path)
		}
	}
	return paths
}

// blameDerived names the caches and build products, if nothing else can have made the difference.
func (s *survey) blameDerived() {
	if len(s.checkFiles()) == 0 {
		for i := range s.undos {
			s.undos[i].Derived = false
		}
	}
}

// print stands for the changes, but for those to caches. It is empty if there are none.
func (s *survey) print() string {
	var sum uint64
	for _, file := range s.Files {
		if !checkfiles.IsCache(file.Path) {
			sum += xxhash.Sum64String(file.Path + "\x00" + file.Sum)
		}
	}
	if sum == 0 {
		return ""
	}
	return fmt.Sprintf("%016x", sum)
}

// summary is the survey as an event holds it.
func (s *survey) summary(withDiffs bool) (_ *events.Comparison, err error) {
	checkFiles := s.checkFiles()
	out := &events.Comparison{Print: s.print(), Unknown: s.Unknown}
	isCheck := map[string]bool{}
	for _, path := range checkFiles {
		isCheck[path] = true
	}
	var list []events.FileChange
	for _, file := range s.Files {
		if file.Check = isCheck[file.Path]; file.Check || !file.Ignored && !checkfiles.IsCache(file.Path) {
			list = append(list, file.FileChange)
			out.Changes.Added, out.Changes.Removed = out.Changes.Added+file.Added, out.Changes.Removed+file.Removed
		}
	}
	slices.SortStableFunc(list, func(a, b events.FileChange) int { return urgency(b) - urgency(a) })
	out.Changes.Files, out.Changes.List = len(list), slices.Clone(list[:min(len(list), events.MaxListedChanges)])

	var checks, others []string
	for _, file := range out.Changes.List {
		if file.Check {
			checks = append(checks, file.Path)
		} else {
			others = append(others, file.Path)
		}
	}
	unlisted := slices.DeleteFunc(checkFiles, func(path string) bool { return slices.Contains(checks, path) })
	out.CheckFiles = slices.Concat(checks, unlisted[:min(len(unlisted), events.MaxListedChanges)])
	if !withDiffs {
		return out, nil
	}
	if out.CheckDiffs, err = s.diffs(checks); err == nil {
		out.Diffs, err = s.diffs(others)
	}
	return out, err
}

// urgency puts check files first, and among them those that the goal found, so that added ones cannot crowd them out.
func urgency(file events.FileChange) int {
	switch {
	case !file.Check:
		return 0
	case file.Kind == events.FileAdded:
		return 1
	}
	return 2
}

func (s *survey) diffs(paths []string) (diffs []string, err error) {
	cut := func(diff string, limit int) string { return excerpt.Ends(diff, limit, "") }
	for _, path := range paths {
		diff, err := s.Diff([]string{path}, maxDiffs)
		if err != nil {
			return nil, err
		}
		diffs = append(diffs, cut(diff, maxDiffs))
	}
	return goal.FitDiffs(diffs, maxDiffs, cut), nil
}
