package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"harness-node/events"
	"harness-node/internal/sandbox/tools/picture"
	"harness-node/internal/util/textfile"
	"harness-node/tool"
)

const (
	// sniffBytes is how much of a file decides whether it is text.
	sniffBytes       = 8 << 10
	maxImageBytes    = 64 << 20
	maxListedEntries = 1000
)

type readArguments struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitzero"`
	Limit  int    `json:"limit,omitzero"`
}

func (r *Runner) readFile(ctx context.Context, args readArguments) (output tool.Result, err error) {
	if args.Offset < 0 || args.Limit < 0 {
		return refuse("offset and limit cannot be negative")
	}
	err = r.inRoot(args.Path, forReading, func(root *os.Root, name string) error {
		file, size, err := openRegular(root, name)
		if errors.Is(err, errFolder) {
			output, err = listFolder(root, name)
			return err
		} else if err != nil {
			return err
		}
		defer file.Close()
		output, err = readOpenFile(ctx, file, size, args)
		return err
	})
	return output, err
}

func readOpenFile(ctx context.Context, file *os.File, size int64, args readArguments) (tool.Result, error) {
	whole, first := args.Offset <= 1 && args.Limit == 0 && size <= maxOutputBytes, min(size, sniffBytes)
	if whole {
		first = size
	}
	data, err := readStart(file, first)
	switch {
	case err != nil:
		return tool.Result{}, named(args.Path, err)
	case isBinary(data):
		return readImage(file, size, args.Path, http.DetectContentType(data))
	case size == 0:
		return say("[the file is empty]")
	case whole:
		return tool.Result{Text: textfile.Decode(data)}, nil
	}
	return readLines(ctx, textfile.NewReader(file), max(args.Offset, 1), args.Limit)
}

// isBinary looks for NUL characters. NUL bytes alone may be UTF-16.
func isBinary(data []byte) bool {
	start := data[:min(len(data), sniffBytes)]
	return bytes.IndexByte(start, 0) >= 0 && strings.ContainsRune(textfile.Decode(start), 0)
}

func readImage(file *os.File, size int64, path, mediaType string) (tool.Result, error) {
	if !strings.HasPrefix(mediaType, "image/") || size > maxImageBytes {
		return refuse("%s is not text or an image that can be shown (%s, %d bytes); inspect it with bash", path, mediaType, size)
	}
	data, err := readStart(file, size)
	if err != nil {
		return tool.Result{}, named(path, err)
	}
	blob, caption, err := picture.Fit(data)
	if err != nil {
		return tool.Result{}, named(path, err)
	}
	return tool.Result{Text: caption, Images: []events.Part{blob}}, nil
}

// readLines returns limit lines, or all for 0, from the one numbered first. It holds no more than it returns.
func readLines(ctx context.Context, r io.Reader, first, limit int) (tool.Result, error) {
	if limit == 0 {
		limit = math.MaxInt
	}
	var text []byte
	in, line, lines := bufio.NewReader(r), 1, 0
	for line-first < limit && len(text) < maxOutputBytes {
		piece, err := in.ReadSlice('\n')
		if len(piece) > 0 {
			lines = line
		}
		if line >= first {
			text = append(text, piece...)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			line++
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return tool.Result{}, err
		}
		if err := ctx.Err(); err != nil {
			return tool.Result{}, err
		}
	}
	if lines < first {
		return refuse("offset %d is past the end: the file has %d lines", first, lines)
	}
	output := tool.Result{Text: textfile.Decode(text)}
	if _, err := in.Peek(1); err == nil {
		output.Text = withNote(output.Text, fmt.Sprintf("the file goes on at offset %d", line))
	}
	return output, nil
}

func listFolder(root *os.Root, name string) (tool.Result, error) {
	entries, err := fs.ReadDir(root.FS(), filepath.ToSlash(filepath.Clean(name)))
	if err != nil {
		return tool.Result{}, named(name, err)
	}
	var list strings.Builder
	shown := min(len(entries), maxListedEntries)
	for _, entry := range entries[:shown] {
		list.WriteString(entry.Name())
		if entry.IsDir() {
			list.WriteByte('/')
		}
		list.WriteByte('\n')
	}
	return say("%s[a folder: %d of %d entries]", list.String(), shown, len(entries))
}
