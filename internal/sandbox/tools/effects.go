package tools

import (
	"cmp"

	"harness-node/internal/sandbox"
)

// OnlyReads reports whether a call of the named tool can change nothing.
func (r *Runner) OnlyReads(name string) bool {
	found := r.box.find(name)
	return found != nil && found.Spec().ReadOnly
}

// CacheDir is the folder of the session's build caches. It need not exist.
func (r *Runner) CacheDir() string {
	shared := ""
	if r.session.Workdir {
		shared = r.box.caches.of(r.session.Dir)
	}
	return cmp.Or(shared, sandbox.CacheDir(r.session.Private))
}
