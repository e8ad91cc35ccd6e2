package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"harness-node/tool"
)

const maxEditBytes = 64 << 20

// A pointer tells a missing text from an empty one, so that an omission erases nothing.
type writeArguments struct {
	Path    string  `json:"path"`
	Content *string `json:"content"`
}

type editArguments struct {
	Path string  `json:"path"`
	Old  string  `json:"old"`
	New  *string `json:"new"`
}

func (r *Runner) writeFile(_ context.Context, args writeArguments) (tool.Result, error) {
	if args.Content == nil {
		return refuse("content is required")
	}
	err := r.inRoot(args.Path, forWriting, func(root *os.Root, name string) error {
		return replaceFile(root, name, []byte(*args.Content))
	})
	return tool.Result{Text: fmt.Sprintf("Wrote %d bytes to %s.", len(*args.Content), args.Path)}, err
}

func (r *Runner) editFile(_ context.Context, args editArguments) (tool.Result, error) {
	if args.Old == "" {
		return refuse("old is required; to make a file, use write_file")
	} else if args.New == nil {
		return refuse("new is required")
	}
	err := r.inRoot(args.Path, forWriting, func(root *os.Root, name string) error {
		data, err := readWhole(root, name, maxEditBytes)
		if err != nil {
			return err
		}
		edited, err := replaceOnce(string(data), args.Old, *args.New)
		if err != nil {
			return named(args.Path, err)
		}
		return replaceFile(root, name, []byte(edited))
	})
	return tool.Result{Text: "Edited " + args.Path + "."}, err
}

// replaceOnce matches without regard to line endings, as read_file shows the file. The new
// text takes the ending in use where it lands, and no byte outside the match changes.
func replaceOnce(file, old, replacement string) (string, error) {
	shown, old, replacement := toLF(file), toLF(old), toLF(replacement)
	at := strings.Index(shown, old)
	switch {
	case strings.ContainsRune(file, 0):
		return "", errors.New("it is binary or UTF-16; change it with bash")
	case at < 0:
		return "", errors.New("old was not found; copy it exactly, with its whitespace")
	case strings.Contains(shown[at+1:], old):
		return "", fmt.Errorf("old occurs %d times; add the lines around it", max(2, strings.Count(shown, old)))
	}
	start := advance(file, 0, at)
	end := advance(file, start, len(old))
	if usesCRLF(file, start) {
		replacement = strings.ReplaceAll(replacement, "\n", "\r\n")
	}
	return file[:start] + replacement + file[end:], nil
}

func toLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// advance moves n bytes on from an offset in file, counting CRLF as one.
func advance(file string, offset, n int) int {
	for range n {
		if strings.HasPrefix(file[offset:], "\r\n") {
			offset++
		}
		offset++
	}
	return offset
}

// usesCRLF looks at the end of the line at offset, or of the one before if that has none.
func usesCRLF(file string, offset int) bool {
	end := strings.LastIndexByte(file, '\n')
	if next := strings.IndexByte(file[offset:], '\n'); next >= 0 {
		end = offset + next
	}
	return end > 0 && file[end-1] == '\r'
}
