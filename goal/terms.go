package goal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"harness-node/events"
	"harness-node/goal/checkfiles"
)

const (
	maxGlobs     = 200
	maxFiles     = 500
	maxPathBytes = 256
	// MaxFileBytes bounds a goal's files and hidden files together, which its journal holds.
	MaxFileBytes = 8 << 20
)

// validateEvidence checks the terms that say what counts as evidence.
func validateEvidence(terms events.Goal) error {
	globs := events.Items(terms.Protect)
	if len(globs) > maxGlobs {
		return fmt.Errorf("protect: must have at most %d globs", maxGlobs)
	}
	for i, glob := range globs {
		if len(glob) > maxPathBytes || !checkfiles.ValidGlob(glob) {
			return fmt.Errorf("protect[%d]: %.100q is not a glob of files in the workspace, such as tests/** or *_test.go", i, glob)
		}
	}
	if len(events.Items(terms.HiddenFiles)) > 0 && terms.Check == "" {
		return errors.New("hidden_files: they need a check that uses them")
	}
	if terms.OutputSchema != nil {
		if _, err := compileSchema(*terms.OutputSchema); err != nil {
			return fmt.Errorf("output_schema: %w", err)
		}
	}
	room := MaxFileBytes
	return cmp.Or(validateFiles("files", events.Items(terms.Files), &room), validateFiles("hidden_files", events.Items(terms.HiddenFiles), &room))
}

func validateFiles(field string, files []events.File, room *int) error {
	if len(files) > maxFiles {
		return fmt.Errorf("%s: must be at most %d", field, maxFiles)
	}
	seen := map[string]bool{}
	for _, file := range files {
		seen[file.Path] = false
	}
	for i, file := range files {
		name := file.Path
		*room -= len(file.Text) + len(file.Data)
		switch {
		case !fs.ValidPath(name) || name == "." || len(name) > maxPathBytes || strings.ContainsAny(name, "\x00\\"):
			return fmt.Errorf("%s[%d].path: %.100q must name a file inside the workspace, as data/input.csv does", field, i, file.Path)
		case slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git"):
			return fmt.Errorf("%s[%d].path: must not lie in .git", field, i)
		case seen[name]:
			return fmt.Errorf("%s[%d].path: %q is given twice", field, i, name)
		case file.Text != "" && len(file.Data) > 0:
			return fmt.Errorf("%s[%d]: give text or data, not both", field, i)
		case *room < 0:
			return fmt.Errorf("%s: files and hidden_files may hold %d MiB together; put larger ones in the workdir or the repository", field, MaxFileBytes>>20)
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, isFile := seen[dir]; isFile {
				return fmt.Errorf("%s[%d].path: %q is given as a file, and so cannot hold %q", field, i, dir, name)
			}
		}
		seen[name] = true
	}
	return nil
}

// Update gives the terms after an update of the goal. A status shows only the paths of
// files, so a file that comes back with only its path keeps its content.
func (g *State) Update(update events.Goal) (events.Goal, error) {
	update.Files, update.HiddenFiles = withContents(update.Files, g.Terms.Files), withContents(update.HiddenFiles, g.Terms.HiddenFiles)
	terms := Merge(g.Terms, update)
	if (g.Start != nil || g.Phase != Starting) && !sameFiles(terms.Files, g.Terms.Files) {
		return terms, errors.New("files: the work has begun, and they are part of its baseline; clear the goal and set it again")
	}
	return terms, nil
}

func withContents(given, known *[]events.File) *[]events.File {
	if given == nil {
		return nil
	}
	files := slices.Clone(*given)
	for i, file := range files {
		if at := slices.IndexFunc(events.Items(known), func(f events.File) bool { return f.Path == file.Path }); at >= 0 && len(file.Content()) == 0 {
			files[i] = (*known)[at]
		}
	}
	return &files
}

// withoutContents keeps only the paths of a goal's files, since a status goes into every list.
func withoutContents(terms events.Goal) events.Goal {
	terms.Files, terms.HiddenFiles = onlyPaths(terms.Files), onlyPaths(terms.HiddenFiles)
	return terms
}

func onlyPaths(files *[]events.File) *[]events.File {
	if files == nil {
		return nil
	}
	paths := make([]events.File, len(*files))
	for i, file := range *files {
		paths[i].Path = file.Path
	}
	return &paths
}

func sameFiles(a, b *[]events.File) bool {
	return slices.EqualFunc(events.Items(a), events.Items(b), func(a, b events.File) bool {
		return a.Path == b.Path && a.Executable == b.Executable && bytes.Equal(a.Content(), b.Content())
	})
}

// sameTask reports whether two terms ask for the same work and the same evidence of it.
func sameTask(a, b events.Goal) bool {
	return a.Condition == b.Condition && a.Check == b.Check &&
		(a.Protect == nil) == (b.Protect == nil) && slices.Equal(events.Items(a.Protect), events.Items(b.Protect)) &&
		sameFiles(a.Files, b.Files) && sameFiles(a.HiddenFiles, b.HiddenFiles) && schemaText(a) == schemaText(b)
}

func schemaText(terms events.Goal) string {
	if terms.OutputSchema == nil {
		return ""
	}
	text := terms.OutputSchema.Clone()
	_ = text.Compact() // it has been validated
	return string(text)
}

// Size is how many characters of a goal's terms are restated after every fold.
func Size(terms events.Goal) int {
	return len(terms.Condition) + len(terms.Check) + len(schemaText(terms)) + len(strings.Join(events.Items(terms.Protect), ", "))
}
