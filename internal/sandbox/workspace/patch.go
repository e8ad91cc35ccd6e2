package workspace

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"harness-node/internal/sandbox"
)

const patchTimeout = 5 * time.Minute

// patchScript compares the folders old and new in a repository of its own, so that neither
// the agent's commits nor its git settings matter. Of the agent's repository it reads only
// the index, for the files that are tracked although ignored, and the list of excludes.
const patchScript = `set -eu
top=$PWD
export GIT_DIR="$top/repo" GIT_WORK_TREE=. GIT_CONFIG_NOSYSTEM=1
(unset GIT_WORK_TREE; git init --quiet --bare --template=)
mkdir repo/info
echo '* -text -ident -working-tree-encoding !diff' >repo/info/attributes
record() {
	cd "$top/$1"
	if [ -f .git/info/exclude ]; then cat .git/info/exclude; fi >"$GIT_DIR/info/exclude"
	git add --all
	if [ -f .git/index ]; then
		GIT_INDEX_FILE=$PWD/.git/index git ls-files -z --cached --ignored --exclude-standard |
			git update-index --add --remove --replace -z --stdin || true
	fi
	git write-tree
}
old=$(record old)
git read-tree "$old" # forgets the times of the files, which may be the same on both sides
new=$(record new)
git diff-tree -r --binary "$old" "$new"
`

// Patch writes what changed between two checkpoints of a session, for git apply.
// It needs no local copy, and fetches only the files that differ.
func (m *Manager) Patch(ctx context.Context, sessionID, base, checkpoint string, w io.Writer) error {
	before, err := m.load(ctx, sessionID, base)
	if err != nil {
		return err
	}
	after, err := m.load(ctx, sessionID, checkpoint)
	if err != nil {
		return err
	}
	if sides := differences(before.files, after.files); sides != nil {
		if err := m.compare(ctx, sessionID, sides, w); err != nil {
			return err
		}
	}
	// git apply passes over such lines, and whoever reads the patch learns that it is not all.
	lacking := maps.Clone(after.files)
	maps.DeleteFunc(lacking, func(_ name, e entry) bool { return e.Omitted == "" || e.Omitted == omitSpecial })
	for _, line := range m.limits.omissions(before.files, lacking) {
		if _, err := fmt.Fprintln(w, "# Left out:", line); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) compare(ctx context.Context, sessionID string, sides map[string]tree, w io.Writer) error {
	scratch, discard, err := m.gitScratch()
	if err != nil {
		return err
	}
	defer discard()
	for side, files := range sides {
		if err := restore(ctx, m.blobs(sessionID), readable(files), filepath.Join(filesIn(scratch), side)); err != nil {
			return err
		}
	}
	if err := m.runGit(ctx, scratch, sandbox.Command{Argv: []string{"sh", "-c", patchScript}, Stdout: w, Timeout: patchTimeout}); err != nil {
		return fmt.Errorf("making the patch: %w", err)
	}
	return nil
}

// differences returns the two folders that patchScript needs, or nil if no file differs.
func differences(before, after tree) map[string]tree {
	sides, differ := map[string]tree{"old": {}, "new": {}}, false
	for _, files := range []tree{before, after} {
		for p := range files {
			changed := !inRepository(p) && !before[p].sameContent(after[p])
			if differ = differ || changed; changed || decidesIgnoring(p) {
				sides["old"].take(before, p)
				sides["new"].take(after, p)
			}
		}
	}
	if !differ {
		return nil
	}
	return sides
}

// inRepository also holds for nested repositories, whose files therefore count as plain ones.
func inRepository(p name) bool { return slices.Contains(strings.Split(string(p), "/"), ".git") }

func decidesIgnoring(p name) bool {
	return p == ".git/index" || p == ".git/info/exclude" || path.Base(string(p)) == ".gitignore" && !inRepository(p)
}

// readable opens up modes that would keep git out. It leaves alone the one bit that git records.
func readable(files tree) tree {
	for p, e := range files {
		if e.Mode |= 0o400; e.Kind == kindFolder {
			e.Mode |= 0o700
		}
		files[p] = e
	}
	return files
}
