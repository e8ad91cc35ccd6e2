package scrub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A report is in the first of these files until its losses have been dealt with, and then in the second.
const (
	pendingFile = "pending.json"
	settledFile = "report.json"
)

// Finding is one damaged file.
type Finding struct {
	Stream string `json:"stream"`
	// File lies below the server's jetstream folder, and its copy below the report's.
	File string `json:"file"`
	// Corrected counts the records in which one flipped bit was found and flipped back.
	Corrected int `json:"corrected,omitzero"`
	// LostBefore is a position that every lost record came before, or zero if none was lost.
	LostBefore uint64 `json:"lost_before,omitzero"`
}

// Report is what one Run found. It stays on the disk until the operator removes its folder.
type Report struct {
	Findings []Finding `json:"findings"`
	// Last holds the last position that was left of each stream.
	Last map[string]uint64 `json:"last"`
	// Unsure says that the server itself may have removed what is missing, just before it was
	// killed. Such a report is pending until it is confirmed or dismissed.
	Unsure bool `json:"unsure,omitzero"`
	// Dir holds the report and the copies of the damaged files.
	Dir string `json:"-"`
	// Pending is true until Settle, so that a crash during a repair does not end it.
	Pending bool `json:"-"`
}

// Losses holds, for each stream that lost records, a position that all of those came before.
func (r Report) Losses() map[string]uint64 {
	losses := map[string]uint64{}
	for _, f := range r.Findings {
		if f.LostBefore > 0 {
			losses[f.Stream] = max(losses[f.Stream], f.LostBefore)
		}
	}
	return losses
}

// Whole reports whether the files are again exactly as the server wrote them.
func (r Report) Whole() bool {
	return !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.LostBefore > 0 || f.Corrected == 0 })
}

// String says what was found, for an operator.
func (r Report) String() string {
	var damaged, lost []string
	for _, f := range r.Findings {
		if damaged = append(damaged, f.Stream); f.LostBefore > 0 {
			lost = append(lost, f.Stream)
		}
	}
	if len(lost) == 0 {
		return fmt.Sprintf("files of %s were damaged, and were mended without loss; their copies are in %s", names(damaged), r.Dir)
	}
	return fmt.Sprintf("damaged files of %s lost records on this node; their copies are in %s", names(lost), r.Dir)
}

func names(streams []string) string {
	slices.Sort(streams)
	return strings.Join(slices.Compact(streams), ", ")
}

// Settle records that the report's losses have been dealt with.
func (r Report) Settle() error {
	return os.Rename(filepath.Join(r.Dir, pendingFile), filepath.Join(r.Dir, settledFile))
}

// Confirm records that an unsure report's losses are real. It stays pending.
func (r Report) Confirm() error {
	r.Unsure = false
	return r.write()
}

// Dismiss removes an unsure report, once nothing has been found to be lost.
func (r Report) Dismiss() error { return os.RemoveAll(r.Dir) }

// Keep stores data beside the report. It leaves alone what an interrupted repair kept under that name.
func (r Report) Keep(name string, data []byte) error {
	file := filepath.Join(r.Dir, name)
	if _, err := os.Stat(file); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return writeSynced(file, data)
}

func (r *Report) save(store, keep string) error {
	if len(r.Findings) == 0 {
		return nil
	}
	// A run that was cut short, as by a full disk, has kept the same files already.
	earlier, err := Reports(keep)
	for _, e := range earlier {
		if e.Pending && e.Unsure == r.Unsure && !slices.ContainsFunc(r.Findings, func(f Finding) bool { return !slices.Contains(e.Findings, f) }) {
			*r = e
			return nil
		}
	}
	if err != nil {
		return err
	}
	r.Dir, r.Pending = filepath.Join(keep, time.Now().UTC().Format("2006-01-02T15.04.05.000Z")), true
	if r.Unsure {
		r.Dir += "-missing"
	}
	if err = r.keepFiles(store); err != nil {
		_ = os.RemoveAll(r.Dir) // nothing has been mended yet, so the next run finds the same
	}
	return err
}

func (r Report) keepFiles(store string) error {
	for _, f := range r.Findings {
		// The file may be gone.
		if data, err := os.ReadFile(filepath.Join(store, f.File)); err == nil {
			if err := r.Keep(f.File, data); err != nil {
				return err
			}
		}
	}
	return r.write()
}

func (r Report) write() error {
	data, err := json.Marshal(r, jsontext.Multiline(true), json.Deterministic(true))
	if err != nil {
		return err
	}
	return cmp.Or(os.MkdirAll(r.Dir, 0o700), writeSynced(filepath.Join(r.Dir, pendingFile), data))
}

// Reports returns the reports under keep, from the oldest.
func Reports(keep string) (reports []Report, err error) {
	files, _ := fs.Glob(os.DirFS(keep), "*/*.json") // it fails only for a bad pattern
	for _, file := range files {
		file = filepath.Join(keep, file)
		r := Report{Dir: filepath.Dir(file), Pending: filepath.Base(file) == pendingFile}
		if !r.Pending && filepath.Base(file) != settledFile {
			continue
		}
		data, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(data, &r)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		reports = append(reports, r)
	}
	return reports, nil
}

// writeSynced replaces a file, so that a crash leaves either the old one or the new one whole.
func writeSynced(file string, data []byte) error {
	temporary := file + ".tmp"
	defer os.Remove(temporary)
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, file)
}
