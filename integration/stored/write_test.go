//go:build unix

package stored

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/providers/providertest"
)

var write = flag.Bool("write", false, "write the fixture of the current format, which must not exist yet")

const (
	// hiddenLine lies in the middle of a long output, so only the stored whole has it.
	hiddenLine = "the middle line"
	// snapshotTurns make enough events for a snapshot when the session leaves memory.
	snapshotTurns = 60
)

func call(tool, name, value string) providertest.Reply {
	return providertest.Reply{Calls: []providertest.Call{{Name: tool, Arguments: fmt.Sprintf("{%q:%q}", name, value)}}}
}

func bash(command string) providertest.Reply { return call("bash", "command", command) }

var before, after = bash("echo before > before.txt"), bash("echo after > after.txt")

// plays are the replies to each goal. Every fixture's unfinished goals rely on them.
var plays = map[string][]providertest.Reply{
	"achieved": {before, after},
	"paused":   {before, after},
	"signal":   {before, call("wait", "signal", "go"), after},
	"approval": {before, bash("echo approved > after.txt")},
}

func answer(r providertest.Request) providertest.Reply {
	if r.Purpose == "summary" {
		return providertest.Reply{Text: "We talked."}
	}
	for name, play := range plays {
		if step := len(r.Messages) / 2; r.Has("Play "+name) && step < len(play) {
			return play[step]
		}
	}
	switch verb, rest, _ := strings.Cut(r.Last().Text, " "); verb {
	case "recall":
		return call("recall", "query", rest)
	case "bash":
		return bash(rest)
	}
	return providertest.Reply{Text: "Done."}
}

func writeFixture(t *testing.T, fixture string) {
	if _, err := os.Stat(fixture); err == nil {
		t.Fatalf("%s exists, and stands for stores in use: raise events.FormatVersion", fixture)
	}
	dir := t.TempDir()
	s := start(t, dir)
	ids := s.populate()
	s.stop() // a session that leaves memory may append once more
	s = start(t, dir)
	readings := map[string]reading{}
	for name, id := range ids {
		readings[name] = s.read(id)
	}
	backup := download(s.Backup(t.Context()))
	s.stop()

	check(os.MkdirAll(fixture, 0o755))
	for name, data := range map[string][]byte{storeFile: pack(dir), backupFile: backup, readingsFile: indented(readings)} {
		check(os.WriteFile(filepath.Join(fixture, name), data, 0o644))
	}
}

// populate returns the IDs of its sessions by name.
func (s *site) populate() map[string]string {
	ctx, ids := s.t.Context(), map[string]string{}
	for name, status := range map[string]events.Status{
		"achieved": events.StatusAchieved, "paused": events.StatusPaused, "signal": events.StatusWaiting, "approval": events.StatusApproval,
	} {
		goal := events.Goal{Condition: "Play " + name, Check: "cat before.txt after.txt", Evaluator: events.NoEvaluator}
		if status == events.StatusPaused {
			goal.MaxSteps = 1
		}
		ids[name] = must(s.Submit(ctx, client.Submission{Goal: goal})).SessionID
		s.reaches(ids[name], status)
	}
	for _, name := range []string{"compacted", "snapshotted", "output"} {
		ids[name] = must(s.Create(ctx, client.NewSession{})).ID
	}
	for i := range 3 {
		s.say(ids["compacted"], fmt.Sprint("remark ", i, strings.Repeat(", and so on", 40)))
	}
	if folded := must(s.Compact(ctx, ids["compacted"], client.Compact{KeepTurns: new(1)})); folded.TurnsFolded == 0 {
		s.t.Fatalf("nothing was folded: %+v", folded)
	}
	for i := range snapshotTurns {
		s.say(ids["snapshotted"], fmt.Sprint("remark ", i))
	}
	s.say(ids["output"], "bash for word in first middle last; do printf '%9000s\\n' .; echo the $word line; done")
	return ids
}

// pack archives a session_dir with no owners or times. It leaves out the secret, which a
// node makes anew, and the local copies of workspaces, so that checkpoints have to be read.
func pack(dir string) []byte {
	var out bytes.Buffer
	zipped := must(gzip.NewWriterLevel(&out, gzip.BestCompression))
	files := tar.NewWriter(zipped)
	check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == "." || filepath.Base(name) == "secret":
			return err
		case name == "workspaces":
			return fs.SkipDir
		case entry.IsDir():
			return files.WriteHeader(&tar.Header{Name: name + "/", Mode: 0o700})
		}
		data := must(os.ReadFile(filepath.Join(dir, name)))
		check(files.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data))}))
		_, err = files.Write(data)
		return err
	}))
	check(files.Close())
	check(zipped.Close())
	return out.Bytes()
}
