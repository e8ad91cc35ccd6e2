package workspace

import "maps"

// edit is a path that the session has changed.
type edit struct {
	// original is what the session first found there, and left what it last left there.
	original, left entry
	// users is what a revert brings back: the original, or what the user has made of the path since.
	users entry
	// both says that the user has changed the path too.
	both bool
}

// edits is the session's share of a history.
type edits struct {
	paths map[name]edit
	// usedRepositories are the .git folders in which the user has worked after the session began to.
	usedRepositories map[name]bool
}

func newEdits() edits { return edits{map[name]edit{}, map[name]bool{}} }

// add takes in a record. files are as they were before it.
func (s edits) add(files tree, r record) {
	for p, now := range r.User {
		if repository, _, ok := splitRepository(p); ok && len(s.paths) > 0 {
			s.usedRepositories[repository] = true
		}
		e, edited := s.paths[p]
		if !edited && r.Unsure && files[p].isLeaf() {
			e, edited = edit{original: files[p], left: files[p]}, true
		}
		if edited && !now.same(files[p]) {
			e.users, e.both = now, true
			s.set(p, e, now)
		}
	}
	for p, now := range r.Session {
		e, edited := s.paths[p]
		if !edited {
			e = edit{original: files[p], users: files[p]}
		}
		if !now.same(files[p]) {
			e.left = now
			s.set(p, e, now)
		}
	}
	for _, p := range r.Given { // but a file that one of them replaced can be brought back
		if s.paths[p].original.isZero() {
			delete(s.paths, p)
		}
	}
}

// set forgets an edit once the path is again as it began.
func (s edits) set(p name, e edit, now entry) {
	if now.same(e.original) && now.same(e.users) {
		delete(s.paths, p)
	} else {
		s.paths[p] = e
	}
}

// sides returns files as they would be without and with the session's changes.
func (s edits) sides(files tree) (before, after tree) {
	before, after = maps.Clone(files), maps.Clone(files)
	for p, e := range s.paths {
		before.apply(tree{p: e.original})
		after.apply(tree{p: e.left})
	}
	return before, after
}
