package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"harness-node/internal/sandbox/secrets"
	"harness-node/tool"
)

// sessionSecrets are the node's secrets, those of sandbox.env, and those of a workspace's .env files.
type sessionSecrets struct {
	*secrets.Set
	// first reads the files before any command can move them.
	first sync.Once

	mu    sync.Mutex
	dir   string
	files *secrets.Files
}

func (t *Toolbox) newSecrets() *sessionSecrets {
	set := t.secrets.ForSession()
	set.AddEnvironment(t.sandbox.PassedEnv())
	return &sessionSecrets{Set: set}
}

// envFiles are those of the workspace, at the path by which it is reached at present.
func (r *Runner) envFiles() *secrets.Files {
	s := r.secrets
	s.mu.Lock()
	defer s.mu.Unlock()
	if dir := r.reached(); s.files == nil || dir != s.dir {
		if s.dir = dir; dir == r.session.Dir {
			s.files = s.Follow(cmp.Or(r.checkout(), dir))
		} else {
			s.files = s.Follow(dir, r.box.sandbox.Layers(r.session.Private, r.session.Dir)...)
		}
	}
	return s.files
}

// Mask hides the secrets in text that is on its way to a model or the journal.
// It looks for new .env files first, since the command that printed one may have just made it.
func (r *Runner) Mask(ctx context.Context, text string) string {
	if text != "" {
		r.findSecrets(ctx)
	}
	return r.secrets.Mask(text)
}

func (r *Runner) findSecrets(ctx context.Context) {
	r.envFiles().Refresh(func() []byte {
		// If git fails, nothing counts as committed, and all is masked.
		text, _ := r.git(context.WithoutCancel(ctx), append([]string{
			"grep", "-h", "--text", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules", "-e", ".", "HEAD", "--",
		}, secrets.Pathspecs...)...)
		return []byte(text)
	})
}

func (r *Runner) beforeCommand(ctx context.Context) {
	r.secrets.first.Do(func() { r.findSecrets(ctx) })
}

// refuseMasks keeps a mask from being written over the secret that it stands for. A command
// may hold a mask that no secret has, which leaves a way to write text of that form.
func (r *Runner) refuseMasks(ctx context.Context, call tool.Call) error {
	for _, mask := range secrets.Masks(string(call.Arguments)) {
		r.beforeCommand(ctx)
		switch {
		case call.Name == "write_file" || call.Name == "edit_file":
			return fmt.Errorf("%s stands for a secret that you are not shown, so nothing was written; "+
				"use edit_file, and leave the mask out of old and new", mask)
		case call.Name == "bash" && r.secrets.Uses(mask):
			return fmt.Errorf("%s stands for a secret that you are not shown, so nothing was run; "+
				"let the command take the value from its variable or file", mask)
		}
	}
	return nil
}

// MaskResult is the last step of every result.
func (r *Runner) MaskResult(ctx context.Context, result tool.Result) tool.Result {
	r.findSecrets(ctx)
	result.Text, result.Notes = r.secrets.Mask(result.Text), slices.Clone(result.Notes)
	if long := result.Long; long != nil {
		result.Long = func() string { return r.secrets.Mask(long()) }
	}
	for i, note := range result.Notes {
		result.Notes[i] = r.secrets.Mask(note)
	}
	return result
}
