package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"harness-node/internal/sandbox/tools/edit"
	"harness-node/internal/util/words"
	"harness-node/tool"
)

type writeArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

type editArguments struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
	All  bool   `json:"replace_all,omitzero"`
}

func (r *running) writeFile(_ context.Context, args writeArguments) (tool.Result, error) {
	err := r.inRoot(args.Path, forWriting, func(root *os.Root, name string) error {
		if strings.Contains(args.Content, "\uFFFD") {
			if old, err := readWhole(root, name, edit.MaxBytes); err == nil && !utf8.Valid(old) {
				return named(args.Path, errors.New("it is not UTF-8, and the \uFFFD in content would destroy the characters that it stands for; use edit_file"))
			}
		}
		return replaceFile(root, name, []byte(args.Content))
	})
	return tool.Result{Text: fmt.Sprintf("Wrote %d bytes to %s.", len(args.Content), args.Path)}, err
}

func (r *running) editFile(_ context.Context, args editArguments) (tool.Result, error) {
	if args.Old == "" {
		return refuse("old is required; to make a file, use write_file")
	}
	var edited edit.Result
	err := r.inRoot(args.Path, forWriting, func(root *os.Root, name string) error {
		data, err := readWhole(root, name, edit.MaxBytes)
		if err != nil {
			return err
		}
		if edited, err = edit.Replace(string(data), args.Old, args.New, args.All); err != nil {
			return named(args.Path, err)
		}
		return replaceFile(root, name, []byte(edited.File))
	})
	text := "Edited " + args.Path + "."
	if args.All {
		text = fmt.Sprintf("Edited %s in %s.", args.Path, words.Count(edited.Count, "place"))
	}
	if edited.Near {
		text += " old differed in its whitespace or quotes, and the file's style was kept."
	}
	return tool.Result{Text: text}, err
}
