package tools

import (
	"cmp"
	"path"

	"harness-node/internal/sandbox"
)

// OnlyReads reports whether a call of the named tool can change nothing.
func (r *Runner) OnlyReads(name string) bool {
	found := r.box.find(name)
	return found != nil && found.Spec().ReadOnly
}

// Folder is one that a session can write in.
type Folder struct {
	// Path is what its commands know it by, and Dir what the sandbox does.
	Path, Dir string
}

// Folders returns the workspace, the home folder, the temp folder and the cache, in that order.
func (r *Runner) Folders() []Folder {
	view, own := r.view(), r.session.Private
	return []Folder{
		{view.Workspace, r.session.Dir},
		{view.Home, sandbox.HomeDir(own)},
		{view.Temp, sandbox.TempDir(own)},
		{path.Join(view.Home, ".cache"), cmp.Or(r.command().Cache, sandbox.CacheDir(own))},
	}
}
