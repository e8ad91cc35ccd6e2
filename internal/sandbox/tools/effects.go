package tools

import (
	"cmp"
	"path"

	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/jail"
)

// OnlyReads reports whether a call of the named tool can change nothing.
func (r *Runner) OnlyReads(name string) bool {
	found := r.box.find(name)
	return found != nil && found.Spec().ReadOnly
}

// Layers pairs each folder that the session can write in with that of a copy of the session:
// the workspace, the home folder, the temp folder and the cache, in that order.
func (r *Runner) Layers(copied Session) []jail.Overlay {
	view, own := r.view(), r.session.Private
	return []jail.Overlay{
		{Path: view.Workspace, Lower: r.session.Dir, Upper: copied.Dir},
		{Path: view.Home, Lower: sandbox.HomeDir(own), Upper: sandbox.HomeDir(copied.Private)},
		{Path: view.Temp, Lower: sandbox.TempDir(own), Upper: sandbox.TempDir(copied.Private)},
		{Path: path.Join(view.Home, ".cache"), Lower: cmp.Or(r.command().Cache, sandbox.CacheDir(own)), Upper: sandbox.CacheDir(copied.Private), Below: r.session.cacheLayers()},
	}
}
