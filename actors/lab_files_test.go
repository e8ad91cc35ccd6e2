package actors_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/internal/util/clock"
	"harness-node/tool"
)

// tree is a workspace's files, by path.
type tree map[string]string

func (t tree) fs() fstest.MapFS {
	files := fstest.MapFS{}
	for path, text := range t {
		files[path] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

func (t tree) name() string {
	return fmt.Sprintf("tree-%08x", crc32.ChecksumIEEE(fmt.Append(nil, map[string]string(t))))
}

// folders holds the files of every session. They outlast the nodes, as a workdir does.
type folders struct {
	mu sync.Mutex
	// first is what a session starts with. It is set before start.
	first tree
	// No tree is changed once it is in one of these.
	now, baselines map[string]tree
	saved          map[string]string
}

func newFolders() *folders {
	return &folders{first: tree{}, now: map[string]tree{}, baselines: map[string]tree{}, saved: map[string]string{}}
}

func (f *folders) of(id string) tree {
	f.mu.Lock()
	defer f.mu.Unlock()
	if files, ok := f.now[id]; ok {
		return files
	}
	return f.first
}

func (f *folders) baseline(id string) tree {
	f.mu.Lock()
	defer f.mu.Unlock()
	if id == "" {
		return f.first
	}
	return f.baselines[id]
}

// with gives the tree after some writes. An empty text deletes its file.
func (t tree) with(writes tree) tree {
	files := maps.Clone(t)
	maps.Copy(files, writes)
	maps.DeleteFunc(files, func(_, text string) bool { return text == "" })
	return files
}

func treeOf(files []events.File) tree {
	all := tree{}
	for _, file := range files {
		all[file.Path] = string(file.Content())
	}
	return all
}

func (f *folders) write(id string, writes tree) {
	files := f.of(id).with(writes)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.now[id] = files
}

func (w labWorkspace) Checkpoint(context.Context) (id, note string, err error) {
	if w.wrecked.Swap(false) {
		panic("a bug in a workspace")
	}
	f := w.lab.folders
	name := f.of(w.session).name()
	f.mu.Lock()
	defer f.mu.Unlock()
	if last, ok := f.saved[w.session]; last == name || !ok && name == f.first.name() {
		return "", "", nil
	}
	f.saved[w.session] = name
	return name, "", nil
}

func (w labWorkspace) Baseline(_ context.Context, files []events.File) (string, error) {
	f := w.lab.folders
	f.write(w.session, treeOf(files))
	now := f.of(w.session)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.baselines[now.name()] = now
	return now.name(), nil
}

func (w labWorkspace) Compare(_ context.Context, baseline string, _ func(string) bool) (actors.Comparison, error) {
	before, after := w.lab.folders.baseline(baseline), w.lab.folders.of(w.session)
	if before == nil {
		return actors.Comparison{Unknown: "the baseline is gone"}, nil
	}
	found := actors.Comparison{Before: before.fs(), After: after.fs(), Diff: func(paths []string, _ int) (string, error) {
		return fmt.Sprintf("diff %s\n-%s\n+%s\n", paths[0], before[paths[0]], after[paths[0]]), nil
	}}
	for _, path := range slices.Sorted(maps.Keys(before.with(after))) {
		change := events.FileChange{Path: path, Kind: events.FileModified, Added: 1, Removed: 1}
		switch {
		case before[path] == after[path]:
			continue
		case before[path] == "":
			change.Kind, change.Removed = events.FileAdded, 0
		case after[path] == "":
			change.Kind, change.Added = events.FileDeleted, 0
		}
		found.Files = append(found.Files, actors.Change{FileChange: change, Sum: after[path], Ignored: strings.HasPrefix(path, "ignored/")})
	}
	return found, nil
}

func (w labWorkspace) Check(ctx context.Context, command string) (output tool.Result, passed bool, err error) {
	return w.check(ctx, &task{kind: checkTask, command: command, files: w.lab.folders.of(w.session)})
}

func (w labWorkspace) Try(ctx context.Context, trial actors.Trial) (output tool.Result, passed bool, err error) {
	resets := tree{}
	for _, path := range trial.Reset {
		resets[path] = w.lab.folders.baseline(trial.Baseline)[path]
	}
	return w.check(ctx, &task{kind: trialTask, command: trial.Command, files: w.lab.folders.of(w.session).with(resets).with(treeOf(trial.Files))})
}

func (w labWorkspace) check(ctx context.Context, t *task) (output tool.Result, passed bool, err error) {
	t.session = w.session
	defer w.mount.begin(ctx, t)(func() { t.passed = passed })
	if err := clock.Sleep(ctx, time.Second); err != nil {
		return output, false, err
	}
	w.lab.script.Lock()
	defer w.lab.script.Unlock()
	if w.lab.checkIn != nil {
		output.Text, passed = w.lab.checkIn(w.session, t.files)
	} else {
		output.Text, passed = w.lab.check()
	}
	return output, passed, nil
}
