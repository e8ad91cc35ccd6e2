// Package goalfile reads a file of goals: JSON Lines, a JSON array or YAML.
package goalfile

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/goal"
	"harness-node/internal/util/fields"
	"harness-node/internal/util/strictjson"
)

const (
	// MaxGoals is the most goals that a file may hold.
	MaxGoals = 100_000
	// maxErrors is how many bad lines are named.
	maxErrors = 20
)

// Entry is a goal and the number of its line.
type Entry struct {
	Line int
	client.Submission
}

// File is a goals file.
type File struct {
	// Name is only a hint at the format.
	Name string
	Text string
	// Dir is what relative paths start from.
	Dir string
	// Defaults fill in what a line leaves out.
	Defaults client.Submission
}

// Parse returns every goal, each with an ID and behind those that it comes after, or else an error that names the bad lines.
func (f File) Parse(now time.Time) ([]Entry, error) {
	var entries []Entry
	var problems []error
	ids, pushes := identities{lines: map[string]int{}, repeats: map[string]int{}}, branches{}
	for it := range f.items() {
		entry, err := Entry{Line: it.line}, it.err
		if err == nil {
			entry.Submission, err = f.parseGoal(it, &ids, now)
		}
		if err == nil {
			err = pushes.take(entry)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("line %d: %s", it.line, innerLine.ReplaceAllString(err.Error(), "")))
		}
		entries = append(entries, entry)
		if len(problems) == maxErrors {
			return nil, errors.Join(append(problems, errors.New("and perhaps more"))...)
		}
		if len(entries) > MaxGoals {
			return nil, fmt.Errorf("more than %d goals: split the file", MaxGoals)
		}
	}
	switch {
	case len(entries) == 0:
		return nil, errors.New(`no goals: each line should be an object such as {"condition": "..."}`)
	case len(problems) > 0:
		return nil, errors.Join(problems...)
	}
	return ordered(entries)
}

// innerLine matches a line number that counts from the start of one goal.
var innerLine = regexp.MustCompile(`^line \d+: `)

// parseGoal reads one goal and fills in the defaults. The order matters, because a
// line without an ID gets one from its content. The default model, workdir, repo and ref
// go in before that, since they make it another goal. The rest go in afterwards, so
// that submitting the file again with other flags starts nothing twice.
func (f File) parseGoal(it item, ids *identities, now time.Time) (s client.Submission, err error) {
	if err := strictjson.Unmarshal(it.json, &s); err != nil {
		return s, err
	}
	Locate(&s.NewSession, f.Dir)
	s.Model, s.Deadline = cmp.Or(s.Model, f.Defaults.Model), s.Deadline.UTC()
	if s.Workdir == "" && s.Repo == "" {
		s.Workdir, s.Repo = f.Defaults.Workdir, f.Defaults.Repo
	}
	if s.Repo != "" {
		s.Ref = cmp.Or(s.Ref, f.Defaults.Ref)
	}
	if s.ID, err = ids.assign(s, it.line); err != nil {
		return s, err
	}
	labels := map[string]string{}
	maps.Copy(labels, f.Defaults.Labels)
	maps.Copy(labels, s.Labels)
	defaults := f.Defaults
	defaults.Workdir, defaults.Repo = "", "" // they were filled in as a pair
	if s.Repo == "" {
		defaults.Ref = ""
	}
	s = fields.Overlay(defaults, s)
	s.Labels = labels
	if s.Workdir != "" && s.Repo != "" {
		return s, errors.New("workdir: cannot be given together with repo")
	}
	return s, goal.Validate(s.Goal, now)
}

// Locate makes the paths in s absolute, since the node has another working folder.
// One that begins with "~/" is the node's to read, from its own home folder.
func Locate(s *client.NewSession, dir string) {
	if s.Workdir != "" && !filepath.IsAbs(s.Workdir) && !strings.HasPrefix(s.Workdir, "~/") {
		s.Workdir = filepath.Join(dir, s.Workdir)
	}
	if s.Repo != "" && !filepath.IsAbs(s.Repo) {
		local := filepath.Join(dir, s.Repo)
		if _, err := os.Stat(local); err == nil {
			s.Repo = local
		}
	}
}

// identities gives each goal an ID that is the same whenever the file is read.
type identities struct {
	lines   map[string]int
	repeats map[string]int
}

var derivedID = regexp.MustCompile(`^line-[0-9a-f]{32}-\d+$`)

// IsDerived reports whether an ID is one that a goal got for lack of its own.
func IsDerived(id string) bool { return derivedID.MatchString(id) }

// assign derives a missing ID from what the line says, and not from where it
// stands, so that adding lines changes no other ID. Equal lines are separate goals.
func (ids *identities) assign(s client.Submission, line int) (string, error) {
	if s.ID != "" {
		if first, taken := ids.lines[s.ID]; taken {
			return "", fmt.Errorf("id: %.100q is on line %d already", s.ID, first)
		}
		ids.lines[s.ID] = line
		return s.ID, nil
	}
	content, err := json.Marshal(s, json.Deterministic(true))
	sum := sha256.Sum256(content)
	id := fmt.Sprintf("line-%x", sum[:16])
	ids.repeats[id]++
	return fmt.Sprintf("%s-%d", id, ids.repeats[id]), err
}
