package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/util/strictjson"
)

// readFiles reads the value of --attach or --hidden-file: a file or folder, perhaps after
// "NAME=". Without a name, a path below the current folder is kept, and any other is cut to its end.
func readFiles(typed string) (files []events.File, err error) {
	name, source, named := strings.Cut(typed, "=")
	if !named || fileExists(typed) {
		if name, source = typed, typed; !filepath.IsLocal(typed) {
			name = filepath.Base(typed)
		}
	}
	if source, err = filepath.EvalSymlinks(source); err != nil {
		return nil, err
	}
	room := int64(goal.MaxFileBytes)
	err = filepath.WalkDir(source, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			if err == nil && (entry.Name() == ".git" || entry.Name() == "__pycache__") {
				return fs.SkipDir
			}
			return err
		}
		info, err := os.Stat(file)
		if err != nil {
			return err
		} else if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a plain file", file)
		} else if room -= info.Size(); room < 0 {
			return fmt.Errorf("a goal's files may hold %d MiB together; put larger ones in the workdir or the repository", goal.MaxFileBytes>>20)
		}
		inside, _ := filepath.Rel(source, file) // the walk began there
		read := events.File{Path: path.Join(filepath.ToSlash(name), filepath.ToSlash(inside)), Executable: info.Mode()&0o100 != 0}
		if read.Data, err = os.ReadFile(file); utf8.Valid(read.Data) {
			read.Text, read.Data = string(read.Data), nil
		}
		files = append(files, read)
		return err
	})
	if err == nil && len(files) == 0 {
		err = errors.New("the folder holds no file")
	}
	return files, err
}

// readSchema reads the value of --output-schema, which is the schema itself or the name of a file.
func readSchema(typed string) (schema jsontext.Value, err error) {
	if !strings.HasPrefix(strings.TrimSpace(typed), "{") {
		if typed == "" || typed == "-" {
			return nil, errors.New("want a JSON Schema, or the name of a file that holds one")
		}
		if typed, err = readText(context.Background(), typed); err != nil {
			return nil, err
		}
	}
	err = strictjson.Unmarshal([]byte(typed), &schema)
	return schema, err
}

// inPlainSight reports whether there are hidden files, and the current folder has every one of them.
func inPlainSight(hidden []events.File) bool {
	return len(hidden) > 0 && !slices.ContainsFunc(hidden, func(file events.File) bool {
		content, err := os.ReadFile(filepath.FromSlash(file.Path))
		return err != nil || !bytes.Equal(content, file.Content())
	})
}
