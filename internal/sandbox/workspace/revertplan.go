package workspace

import (
	"maps"
	"slices"
	"strings"
)

// Why a revert leaves a path as it is.
const (
	keptBoth       = "both you and the session changed it, and your version stays"
	keptRepository = "you have built on the session's work in git, so branches, commits and the index stay"
	keptNoCopy     = "there is no copy of it, as it was too large, unreadable or no plain file"
	keptOnlyCopy   = "it is too large to be saved first, and may be your only copy of something"
	keptNoFolder   = "you have put something else in the place of its folder"
	keptInFolder   = "it is now a folder that holds files of yours"
)

// revertPlan is what a revert has to do.
type revertPlan struct {
	// wanted are the paths to change, with a zero entry for each that is to go.
	wanted tree
	// kept gives the reason for each path that will not be as the session found it.
	kept map[name]string
}

// planRevert decides what to put back, given the files as they are now.
func planRevert(files tree, s edits) revertPlan {
	plan, builtOn, needed := revertPlan{tree{}, map[name]string{}}, s.builtOn(), s.objectsNeeded()
	for _, p := range slices.Sorted(maps.Keys(s.paths)) { // folders come before what they hold
		e, now := s.paths[p], files[p]
		if repository, rest, ok := splitRepository(p); ok {
			if builtOn[repository] {
				plan.kept[repository] = keptRepository
			}
			if !revertsInRepository(rest, e, now, builtOn[repository], needed[repository]) {
				continue
			}
		}
		if _, rest, ok := splitRepository(p); e.both && (!ok || rest == "index" || rest == "config") {
			plan.kept[p] = keptBoth
		}
		switch {
		case now.same(e.users):
		case e.users.Omitted != "":
			plan.kept[p] = keptNoCopy
		case e.users.isZero() && now.tooLarge():
			plan.kept[p] = keptOnlyCopy
		case !e.users.isZero() && !plan.makeWayTo(files, p):
			plan.kept[p] = keptNoFolder
		default:
			plan.wanted[p] = e.users
		}
	}
	plan.keepFilledFolders(files)
	return plan
}

// revertsInRepository says whether a path in a .git folder is put back. Git's files depend on
// each other, so some have to stay although only the session has touched them. Once the user
// has built on the session's work, only what the session destroyed comes back.
func revertsInRepository(rest string, e edit, now entry, builtOn, objectsNeeded bool) bool {
	if builtOn {
		return now.isZero() && !e.both && (rest == "" || inSection(rest, "objects", "refs", "logs"))
	}
	return !objectsNeeded || !e.users.isZero() || !inSection(rest, "objects", "lfs") && !strings.HasPrefix(rest, "sharedindex.")
}

// objectsNeeded finds the repositories that cannot do without the session's objects. Once the user
// has used one, anything of theirs may refer to those. And if a pack cannot be brought back,
// what it held is only in those, as after "git gc".
func (s edits) objectsNeeded() map[name]bool {
	needed := maps.Clone(s.usedRepositories)
	for p, e := range s.paths {
		if repository, rest, ok := splitRepository(p); ok && e.users.Omitted != "" && inSection(rest, "objects") {
			needed[repository] = true
		}
	}
	return needed
}

// inSection also holds within the repositories of submodules and linked worktrees.
func inSection(rest string, sections ...string) bool {
	parts := strings.Split(rest, "/")
	if parts[0] != "modules" && parts[0] != "worktrees" {
		parts = parts[:1]
	}
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(sections, part) })
}

// builtOn finds the repositories in which the user has moved a reference that the session had
// moved too, and those that the session made and the user has used.
func (s edits) builtOn() map[name]bool {
	builtOn := map[name]bool{}
	for p, e := range s.paths {
		repository, rest, ok := splitRepository(p)
		if ok && (e.both && inSection(rest, "HEAD", "refs", "logs", "packed-refs", "reftable") || rest == "" && e.original.isZero() && s.usedRepositories[p]) {
			builtOn[repository] = true
		}
	}
	return builtOn
}

// makeWayTo sees to it that p will lie in a folder. It is false if the user has put a file there.
func (plan revertPlan) makeWayTo(files tree, p name) bool {
	folder := p.parent()
	e, planned := plan.wanted[folder]
	if !planned {
		e = files[folder]
	}
	switch {
	case folder == "." || e.Kind == kindFolder:
		return true
	case !e.isZero() || !plan.makeWayTo(files, folder):
		return false
	}
	plan.wanted[folder] = entry{Kind: kindFolder, Mode: 0o755}
	return true
}

// keepFilledFolders spares the folders that hold something which stays.
func (plan revertPlan) keepFilledFolders(files tree) {
	for p := range files {
		if e, planned := plan.wanted[p]; planned && e.isZero() {
			continue
		}
		for folder := p.parent(); folder != "."; folder = folder.parent() {
			if e, planned := plan.wanted[folder]; planned && e.Kind != kindFolder {
				if delete(plan.wanted, folder); !e.isZero() {
					plan.kept[folder] = keptInFolder
				}
			}
		}
	}
}
