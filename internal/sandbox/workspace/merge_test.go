//go:build unix

package workspace

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/internal/util/must"
	"harness-node/tool"
)

// merge has a child do each piece of work on a copy of a workdir, which then goes on by
// itself, and merges the children as an agent would.
func merge(t *testing.T, project, meanwhile string, works ...string) (dir string, files []string, result tool.Result) {
	c, ctx := newCluster(t), t.Context()
	m, parent := c.node(), &session{t: t, id: events.NewSessionID()}
	dir = c.project(project)
	parent.place = must.Get(m.Create(ctx, parent.id, dir, ""))
	command := "sh " + must.Get(m.Deliver(ctx, parent.id, parent.place, "", "merge.sh", MergeScript))
	for _, work := range works {
		child := &session{t: t, id: events.NewSessionID()}
		child.checkpoint = must.Get(m.CopyWorkdir(ctx, dir, child.id))
		child.place.Base = child.checkpoint
		child.moveTo(m)
		child.step(work)
		var changes bytes.Buffer
		files = append(files, must.Get(m.Mergeable(ctx, child.id, child.place.Base, child.checkpoint, &changes))...)
		must.Get(m.Deliver(ctx, parent.id, parent.place, "", child.id+".changes", changes.Bytes()))
		command += " " + child.id
	}
	shell(t, dir, meanwhile)
	before := listing(dir + "/.git")
	parent.moveTo(m)
	result = parent.Run(ctx, tool.Call{ToolCall: events.ToolCall{Name: "bash", Arguments: must.Get(json.Marshal(map[string]string{"command": command}))}})
	sameFiles(t, before, listing(dir+"/.git"))
	return dir, files, result
}

const dirtyProject = `git init -q; seq 9 >f; seq 20 >old; echo x >gone; git add .; git commit -qm first
sed -i.bak s/^1$/staged/ f; git add f; sed -i.bak s/^9$/unstaged/ f; rm f.bak
`

const change = `change() { sed "s/^$1\$/$2/" "$3" >tmp; mv tmp "$3"; }; `

func TestChildrenAreMergedThreeWaysAndGitIsLeftAlone(t *testing.T) {
	dir, files, result := merge(t, dirtyProject, change+"change 7 parent f; change 20 end old",
		change+`change 3 left f; rm gone; mkdir gone; printf 'a\r\n\0' >"gone/é b"`,
		change+"change 5 right f; mv old new; echo : >run; chmod +x run")
	if result.IsError {
		t.Fatal(result.Text)
	}
	if got, want := strings.Join(files, ", "), "modified f, deleted gone, added gone/é b, modified f, added new, deleted old, added run"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	got := shell(t, dir, `./run; echo $(ls) $(cat f) $(tail -n 1 new); cat gone/*`)
	if want := "f gone new run staged 2 left 4 right 6 parent 8 unstaged end\na\r\n\x00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAConflictIsMarkedAndTheRestIsMerged(t *testing.T) {
	dir, _, result := merge(t, dirtyProject, "echo mine >both",
		change+"change 3 left f", change+"change 3 right f; echo theirs >both", "echo last >third")
	if !result.IsError || !strings.Contains(result.Text, "conflict in f") || !strings.Contains(result.Text, "conflict in both") {
		t.Errorf("got %+v", result)
	}
	got := shell(t, dir, "cat f both third")
	for _, want := range []string{"<<<<<<< yours\nleft\n=======\nright\n>>>>>>> ses_", "mine\n=======\ntheirs\n", "last\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
