//go:build unix

package data

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

// worker leaves a file and a stored output, and waits before it finishes.
var worker = inOrder(bash("echo kept >file; seq 100000"), waitForSignal, bash("cp file copy"))

func (l *lab) waitingWorker(workdir string) string {
	id := l.submit(checked("Work.", "grep kept copy"), workdir)
	l.reaches(id, events.StatusWaiting)
	return id
}

func (l *lab) finish(id string) {
	must.Get(l.Signal(l.Context(), id, client.Signal{Name: "go"}))
	l.reaches(id, events.StatusAchieved)
}

func (l *lab) restore(archive []byte) (client.Imported, error) {
	return l.Import(l.Context(), bytes.NewReader(archive))
}

// rewrite changes an archive's entries, and drops those for which change returns nil.
func rewrite(archive []byte, change func(name string, content []byte) []byte) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	entries := tar.NewWriter(zipped)
	eachEntry(archive, func(header *tar.Header, content []byte) {
		if content = change(header.Name, content); content != nil {
			header.Size = int64(len(content))
			must.Do(entries.WriteHeader(header))
			must.Get(entries.Write(content))
		}
	})
	must.Do(errors.Join(entries.Close(), zipped.Close()))
	return out.Bytes()
}

func TestBackupMovesAStoreAndItsWorkGoesOn(t *testing.T) {
	t.Parallel()
	old, fresh := newLab(t, worker), newLab(t, worker)
	finished, waiting := old.waitingWorker(""), old.waitingWorker("")
	old.finish(finished)
	backup := download(old.Backup(t.Context()))

	equal(t, "imported", must.Get(fresh.restore(backup)).Sessions, []string{finished, waiting})
	equal(t, "journal", fresh.journal(finished), old.journal(finished))
	equal(t, "files", fresh.files(finished), old.files(finished))
	equal(t, "listed", len(fresh.sessions("")), 2)
	fresh.finish(waiting)
	equal(t, "damage", len(must.Get(fresh.Verify(t.Context(), client.Verify{})).Damaged), 0)

	equal(t, "skipped", must.Get(fresh.restore(backup)).Skipped, []string{finished, waiting})
	equal(t, "status", fresh.session(waiting).Status(), events.StatusAchieved)
}

func TestBackupOfABusyStoreRestores(t *testing.T) {
	t.Parallel()
	busy := newLab(t, func(r request) reply { return bash("echo $RANDOM | tee -a log") })
	for range 2 {
		busy.submit(checked("Go on.", "false"), "")
	}
	doomed := busy.submit(checked("Go on.", "false"), "")
	deleted := make(chan error, 1)
	go func() { deleted <- busy.Delete(t.Context(), doomed) }()
	var backup []byte
	must.Eventually(busy, "the backup holds checkpoints", func() bool {
		backup = download(busy.Backup(t.Context()))
		return busy.Model.Stats().Answered > 10
	})
	must.Do(<-deleted)
	fresh := newLab(t, inOrder())
	if imported := must.Get(fresh.restore(backup)); len(imported.Sessions) < 2 {
		t.Errorf("imported %v", imported)
	}
	equal(t, "damage", len(must.Get(fresh.Verify(t.Context(), client.Verify{})).Damaged), 0)
}

func TestImportAfterDeleteGoesBackInTime(t *testing.T) {
	t.Parallel()
	l := newLab(t, worker)
	id := l.waitingWorker("")
	export := download(l.Export(t.Context(), id))
	l.finish(id)
	must.Do(l.Delete(t.Context(), id))
	_, err := l.Export(t.Context(), id)
	l.Refused(err, http.StatusNotFound, "no session")
	must.Get(l.restore(export))
	equal(t, "files", l.files(id), map[string]string{"file": "kept\n"})
	l.finish(id)
}

func TestBadArchiveChangesNothing(t *testing.T) {
	t.Parallel()
	old, fresh := newLab(t, worker), newLab(t, worker)
	must.Get(old.Create(t.Context(), client.NewSession{}))
	last := old.waitingWorker("")
	backup := download(old.Backup(t.Context()))
	change := func(entry string, with func([]byte) []byte) []byte {
		return rewrite(backup, func(name string, content []byte) []byte {
			if strings.HasPrefix(name, last+entry) {
				return with(content)
			}
			return content
		})
	}
	replace := func(old, new string) []byte {
		return change("/events", func(content []byte) []byte { return bytes.Replace(content, []byte(old), []byte(new), 1) })
	}
	drop := func([]byte) []byte { return nil }
	for want, archive := range map[string][]byte{
		"not a valid archive": []byte("some other file"),
		"cut short":           backup[:len(backup)-4],
		"cannot follow":       replace(`"seq":3`, `"seq":4`),
		"belongs to":          replace(last, events.NewSessionID()),
		"is newer":            replace(`"format":1`, `"format":99`),
		"object ws-":          change("/objects/ws-", drop),
		"is missing":          change("/objects/out", drop),
		"does not match":      change("/objects/ws-", func([]byte) []byte { return []byte("junk") }),
	} {
		_, err := fresh.restore(archive)
		fresh.Refused(err, http.StatusBadRequest, want)
	}
	equal(t, "sessions", must.Get(fresh.Verify(t.Context(), client.Verify{})).Sessions, 0)
}

func TestImportedWorkdirHasToPassThisNodesRules(t *testing.T) {
	t.Parallel()
	old, fresh := newLab(t, worker), newLab(t, worker)
	dir := old.Folder("file", "")
	id := old.waitingWorker(dir)
	must.Get(fresh.restore(download(old.Export(t.Context(), id))))
	must.Get(fresh.Signal(t.Context(), id, client.Signal{Name: "go"}))
	if goal := fresh.reaches(id, events.StatusPaused).Goal; !strings.Contains(goal.PauseDetail, "workdir_roots") {
		t.Errorf("paused with %q", goal.PauseDetail)
	}
	_, err := fresh.Fork(t.Context(), id, client.Fork{})
	fresh.Refused(err, http.StatusBadRequest, "workdir_roots")
	if _, err := os.Stat(filepath.Join(dir, "copy")); err == nil {
		t.Error("a tool ran there")
	}
}

func TestRetentionDeletesOnlyOldFinishedSessions(t *testing.T) {
	t.Parallel()
	old, l := newLab(t, worker), newLab(t, worker)
	finished, paused, waiting := old.waitingWorker(""), old.waitingWorker(""), old.waitingWorker("")
	old.finish(finished)
	must.Do(old.Abort(t.Context(), paused))
	year := regexp.MustCompile(`"time":"\d{4}`)
	must.Get(l.restore(rewrite(download(old.Backup(t.Context())), func(name string, content []byte) []byte {
		if strings.Contains(name, "/events/") {
			return year.ReplaceAll(content, []byte(`"time":"2004`))
		}
		return content
	})))
	recent := l.waitingWorker("")
	l.finish(recent)

	l.Config.RetentionDays = 30
	l.Restart()
	must.Eventually(l, "the old session is gone", func() bool { _, err := l.Session(t.Context(), finished); return err != nil })
	l.Restart()
	for _, id := range []string{paused, waiting, recent} {
		l.session(id)
	}
}
