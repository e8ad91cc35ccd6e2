package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness-node/internal/api/cli/term"
	"harness-node/internal/config"
)

// runStore is the folder of one run's node. Beside the node's data it holds a
// file that is named for the session and contains the workdir.
type runStore struct {
	dir, workdir string
	// sessionID is empty while the store holds nothing worth keeping.
	sessionID string
	// existing is the nearest folder that was there before this store was made.
	existing string
}

func runsDir(cfg config.Config) string { return filepath.Join(cfg.SessionDir, "runs") }

// openRunStore finds the run whose session starts with resume, or makes a new one for the current folder.
func openRunStore(cfg config.Config, resume string) (*runStore, error) {
	if resume == "" {
		return newRunStore(runsDir(cfg))
	}
	prefix, err := fullPrefix(resume)
	if err != nil {
		return nil, err
	}
	runs, err := findRuns(runsDir(cfg), prefix)
	if err != nil {
		return nil, err
	}
	return only(runs, "run in "+runsDir(cfg), resume, func(s *runStore) string { return s.sessionID + "  " + term.Line(s.workdir) })
}

func newRunStore(runs string) (s *runStore, err error) {
	s = &runStore{existing: nearestExisting(runs)}
	if s.workdir, err = os.Getwd(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(runs, 0o700); err != nil {
		return nil, err
	}
	s.dir, err = os.MkdirTemp(runs, time.Now().Format("20060102-150405-"))
	return s, err
}

func nearestExisting(path string) string {
	for !fileExists(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

func findRuns(runs, prefix string) (found []*runStore, err error) {
	records, err := fs.Glob(os.DirFS(runs), "*/"+prefix+"*")
	for _, record := range records {
		path := filepath.Join(runs, record)
		workdir, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		found = append(found, &runStore{dir: filepath.Dir(path), sessionID: filepath.Base(path), workdir: string(workdir)})
	}
	return found, err
}

func (s *runStore) record(sessionID string) error {
	if err := writeFile(filepath.Join(s.dir, sessionID), strings.NewReader(s.workdir)); err != nil {
		return err
	}
	s.sessionID = sessionID
	return nil
}

// discardIfUnused removes a store in which no work began, and the folders that were made for it.
func (s *runStore) discardIfUnused() {
	if s.sessionID != "" {
		return
	}
	err := os.RemoveAll(s.dir)
	for dir := filepath.Dir(s.dir); err == nil && dir != s.existing; dir = filepath.Dir(dir) {
		err = os.Remove(dir) // fails, as it should, if another run has started meanwhile
	}
}

func completeRun(*cobra.Command, []string, string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	cfg, configErr := loadConfig()
	runs, err := findRuns(runsDir(cfg), idPrefix)
	if errors.Join(configErr, err) != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	for _, run := range runs {
		ids = append(ids, cobra.CompletionWithDesc(run.sessionID, term.Line(run.workdir)))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
