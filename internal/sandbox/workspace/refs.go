package workspace

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"harness-node/internal/sandbox"
)

// listRefs asks a repository where its branches and tags stand.
func (m *Manager) listRefs(ctx context.Context, r Recipe) (refs string, err error) {
	err = m.withSource(r, func(from source, scratch string) error {
		args := []string{"ls-remote", "--symref", "--", from.address, "HEAD", "refs/heads/*", "refs/tags/*"}
		if r.Ref != "" {
			args = append(args, r.Ref)
		}
		refs, err = m.gitOutput(ctx, scratch, from.command(args...))
		return from.explain(err, "repo: cannot clone %s", from.address)
	})
	return refs, err
}

var isCommitName = regexp.MustCompile(`^[0-9a-f]{7,64}$`).MatchString

// tipsAmong picks the lines of git ls-remote that decide what is checked out. Other branches
// are left out, since goals push those all the time.
func tipsAmong(refs, ref string) string {
	var tips strings.Builder
	found := ref == "" || isCommitName(ref)
	for line := range strings.SplitSeq(refs, "\n") {
		_, name, _ := strings.Cut(strings.TrimSuffix(line, "^{}"), "\t")
		named := ref != "" && strings.HasSuffix("/"+name, "/"+ref)
		if found = found || named; named || name == "HEAD" {
			tips.WriteString(line + "\n")
		}
	}
	if !found {
		return refs
	}
	return tips.String()
}

// clonedRefs reads the output of git ls-remote. It gives each branch and tag by the name that it has in a clone.
func clonedRefs(refs string) map[string]remoteRef {
	found := map[string]remoteRef{}
	for line := range strings.SplitSeq(refs, "\n") {
		id, name, _ := strings.Cut(line, "\t")
		if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
			found["refs/remotes/origin/"+branch] = remoteRef{name, id}
		} else if strings.HasPrefix(name, "refs/tags/") && !strings.HasSuffix(name, "^{}") {
			found[name] = remoteRef{name, id}
		}
	}
	return found
}

type remoteRef struct{ name, id string }

// refreshRefs does to a session's branches and tags what has happened to the repository's since the base
// was built, and leaves the others as the setup did. They come by way of the base's mirror, because a
// setup could have left a hook or a setting that catches the login.
func (m *Manager) refreshRefs(ctx context.Context, r Recipe, l *local, o *offer, refs string) error {
	was, now := clonedRefs(o.refs), clonedRefs(refs)
	var gone, moved strings.Builder
	for name := range was {
		if _, still := now[name]; !still {
			fmt.Fprintf(&gone, "delete %s\n", name)
		}
	}
	for name, ref := range now {
		if ref != was[name] {
			fmt.Fprintf(&moved, "+%s:%s\n", ref.name, name)
		}
	}
	git := func(input string, args ...string) sandbox.Command {
		c := gitCommand(append([]string{"-c", "core.hooksPath=/dev/null"}, args...)...)
		c.Stdin = strings.NewReader(input)
		return c
	}
	if gone.Len() > 0 { // first, since a new one may lie under the name of an old
		if err := m.runGit(ctx, l.dir, git(gone.String(), "update-ref", "--no-deref", "--stdin")); err != nil {
			return err
		}
	}
	if moved.Len() == 0 {
		return nil
	}
	mirror, err := m.updateMirror(ctx, r, o, refs)
	if err != nil {
		return err
	}
	fetch := git(moved.String(), "fetch", "--quiet", "--stdin", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", mirror)
	fetch.Read = []string{mirror}
	return m.runGit(ctx, l.dir, fetch)
}

// updateMirror returns the path of a bare clone that is at least as new as refs. Goals push
// all the time, so it is cloned once, and then fetches only what has been added.
func (m *Manager) updateMirror(ctx context.Context, r Recipe, o *offer, refs string) (path string, err error) {
	if err := o.mirroring.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer o.mirroring.Release(1)
	mirrors, _ := o.find(mirrorPart)
	if len(mirrors) == 0 || o.mirrored != refs {
		err = m.withSource(r, func(from source, scratch string) error {
			if len(mirrors) > 0 {
				return m.runGit(ctx, mirrors[0], from.command("fetch", "--quiet", "--prune", "--no-auto-gc", "--", from.address, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"))
			}
			if err := m.runGit(ctx, scratch, from.command("clone", "--quiet", "--no-local", "--bare", "--", from.address, ".")); err != nil {
				return err
			}
			return m.addPart(o.base, mirrorPart, func(to string) error { return moveStart(scratch, to) })
		})
	}
	if err != nil {
		o.mirrored = ""
		return "", err
	}
	o.mirrored = refs
	mirrors, _ = o.find(mirrorPart)
	return filesIn(mirrors[0]), nil
}
