package workspace

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"strings"
)

// MergeScript merges what Mergeable wrote into a workspace, three ways. The agent runs it
// as a command, so a merge is confined, saved and recovered like any other change.
//
//go:embed merge.sh
var MergeScript []byte

// Mergeable writes the files that differ between two checkpoints of a session, for MergeScript.
// A patch would not do, since it lacks the common base. So this is a stream for git fast-import,
// with the files as they were on the branch old, and as they are on the branch new.
//
// It returns their paths, each behind the kind of its change.
func (m *Manager) Mergeable(ctx context.Context, sessionID, base, checkpoint string, w io.Writer) (files []string, err error) {
	s, err := m.between(ctx, sessionID, base, checkpoint)
	if err != nil {
		return nil, err
	}
	changes, err := s.changes(ctx)
	if err != nil {
		return nil, err
	}
	var paths []name
	for _, c := range changes {
		if !c.Ignored && !c.Unsaved {
			paths, files = append(paths, name(c.Path)), append(files, fmt.Sprintf("%s %s", c.Kind, c.Path))
		}
	}
	out, marks, trees := bufio.NewWriter(w), 0, [2]strings.Builder{}
	err = s.each(ctx, paths, func(p name, old, fresh version) error {
		for side, v := range []version{old, fresh} {
			if v.mode == 0 {
				continue
			}
			marks++
			fmt.Fprintf(&trees[side], "M %o :%d %s\n", v.mode, marks, gitQuote(string(p)))
			fmt.Fprintf(out, "blob\nmark :%d\ndata %d\n", marks, v.content.Size())
			if _, err := io.Copy(out, v.reader()); err != nil {
				return err
			}
		}
		return nil
	})
	for side, branch := range []string{"old", "new"} {
		fmt.Fprintf(out, "commit refs/heads/%s\ncommitter harness-node <> 0 +0000\ndata 0\n%s\n", branch, &trees[side])
	}
	return files, cmp.Or(err, out.Flush())
}
