package goalfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// item is one goal as JSON, or what is wrong at that place in the file.
type item struct {
	line int
	json []byte
	err  error
}

// items goes by how the text begins, since people save JSON arrays as .jsonl and pipe in any format.
func (f File) items() iter.Seq[item] {
	extension, start := strings.ToLower(filepath.Ext(f.Name)), strings.TrimSpace(f.Text)
	firstLine, _, _ := strings.Cut(start, "\n")
	switch {
	case extension == ".yaml" || extension == ".yml":
		return yamlItems(f.Text)
	case strings.HasPrefix(start, "[") || strings.TrimSpace(firstLine) == "{":
		return jsonItems(f.Text)
	case strings.HasPrefix(start, "{") || strings.Contains(extension, "json"):
		return lineItems(f.Text)
	}
	return yamlItems(f.Text)
}

// lineItems reads JSON Lines, where one bad line hides no other.
func lineItems(text string) iter.Seq[item] {
	return func(yield func(item) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			// Files that were joined end to end have a byte order mark inside.
			if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line != "" && !yield(item{line: number, json: []byte(line)}) {
				return
			}
		}
	}
}

// jsonItems reads arrays of goals, and goals that take several lines each, as jq prints them.
func jsonItems(text string) iter.Seq[item] {
	return func(yield func(item) bool) {
		dec := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true))
		line, counted := 1, 0
		lineAt := func(offset int64) int {
			to := max(counted, min(int(offset), len(text)))
			line, counted = line+strings.Count(text[counted:to], "\n"), to
			return line
		}
		for {
			var value jsontext.Value
			var err error
			if next := dec.PeekKind(); next == ']' || next == '[' && dec.StackDepth() == 0 {
				_, err = dec.ReadToken()
			} else {
				value, err = dec.ReadValue()
			}
			if bad, is := errors.AsType[*jsontext.SyntacticError](err); is {
				yield(item{line: lineAt(bad.ByteOffset), err: fmt.Errorf("invalid JSON: %w", bad.Err)})
				return
			} else if errors.Is(err, io.EOF) {
				return
			}
			if (value != nil || err != nil) && (!yield(item{lineAt(dec.InputOffset() - int64(len(value))), value, err}) || err != nil) {
				return
			}
		}
	}
}
