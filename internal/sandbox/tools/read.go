package tools

import (
	"bufio"
	"bytes"
	"cmp"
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
	"sync"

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
	// noteRoom is kept free for the note that says where the file goes on.
	noteRoom = 60
)

type readArguments struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitzero"`
	Limit  int    `json:"limit,omitzero"`
}

func readFile(ctx context.Context, call tool.Call, args readArguments) (output tool.Result, err error) {
	if args.Offset < 0 || args.Limit < 0 {
		return refuse("offset and limit cannot be negative")
	}
	r := runnerOf(ctx)
	err = r.inRoot(args.Path, forReading, func(root *os.Root, name string) error {
		file, size, err := openRegular(root, name)
		if errors.Is(err, errFolder) {
			r.touchNamed(args.Path)
			output, err = listFolder(root, name)
			return err
		} else if err != nil {
			return err
		}
		defer file.Close()
		output, err = readOpenFile(ctx, file, size, args, cmp.Or(call.Room, maxOutputBytes))
		return err
	})
	return output, err
}

// readBuffers are what one read works in. They are used again, since they are several times the size of a usual file.
type readBuffers struct {
	lines         *bufio.Reader
	page, decoded []byte
}

var spareBuffers = sync.Pool{New: func() any {
	return &readBuffers{lines: bufio.NewReaderSize(nil, sniffBytes), page: make([]byte, sniffBytes)}
}}

func readOpenFile(ctx context.Context, file *os.File, size int64, args readArguments, room int) (tool.Result, error) {
	b := spareBuffers.Get().(*readBuffers)
	defer spareBuffers.Put(b)
	start, err := readInto(file, b.page[:min(size, sniffBytes)])
	switch {
	case err != nil:
		return tool.Result{}, named(args.Path, err)
	case isBinary(start):
		return readImage(file, size, args.Path, http.DetectContentType(start))
	}
	if size > 0 && size <= sniffBytes { // start is all of it
		b.decoded = textfile.Append(b.decoded[:0], start)
		b.lines.Reset(bytes.NewReader(b.decoded))
	} else {
		b.lines.Reset(textfile.NewReader(file))
	}
	return b.readLines(ctx, max(args.Offset, 1), cmp.Or(args.Limit, math.MaxInt), room-noteRoom)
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
	data, err := readInto(file, make([]byte, size))
	if err != nil {
		return tool.Result{}, named(path, err)
	}
	blob, caption, err := picture.Fit(data)
	if err != nil {
		return tool.Result{}, named(path, err)
	}
	return tool.Result{Text: caption, Images: []events.Part{blob}}, nil
}

// readLines returns whole lines from the one numbered first: at most limit, and as many as
// fit in room. The first is given even if it does not fit, so that reading always gets on.
func (b *readBuffers) readLines(ctx context.Context, first, limit, room int) (tool.Result, error) {
	for text, number := b.page[:0], 1; ; number++ {
		var err error
		b.page, err = appendLine(ctx, text, b.lines)
		line := b.page[len(text):]
		switch {
		case err != nil:
			return tool.Result{}, err
		case len(line) == 0 && number <= first && first > 1:
			return refuse("offset %d is past the end: the file has %d lines", first, number-1)
		case len(line) == 0:
			return tool.Result{Text: cmp.Or(string(text), "[the file is empty]"), Paged: true}, nil
		case number < first:
			text = b.page[:0]
			continue
		}
		room -= events.TextLen(line)
		if number-first == limit || room < 0 && number > first {
			return tool.Result{Text: withNote(string(text), fmt.Sprintf("the file goes on at offset %d", number)), Paged: true}, nil
		}
		if text = b.page; room < 0 { // the session cuts this line, and keeps the whole of it for recall
			if _, err := b.lines.Peek(1); err == nil {
				return tool.Result{Text: withNote(string(line), fmt.Sprintf("the file goes on at offset %d", number+1))}, nil
			}
			return tool.Result{Text: string(line)}, nil
		}
	}
}

// appendLine adds a line with LF as its ending, or nothing at the end of the file. Of a line
// longer than maxOutputBytes it keeps the start.
func appendLine(ctx context.Context, text []byte, in *bufio.Reader) ([]byte, error) {
	start := len(text)
	for cut := false; ctx.Err() == nil; {
		piece, err := in.ReadSlice('\n')
		if cut = cut || len(text)-start+len(piece) > maxOutputBytes; !cut {
			text = append(text, piece...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil && !errors.Is(err, io.EOF):
			return text, err
		case cut:
			return append(text[:start], withNote(string(text[start:]), "the rest of this line is left out")+"\n"...), nil
		case bytes.HasSuffix(text[start:], []byte("\r\n")):
			return append(text[:len(text)-2], '\n'), nil
		default:
			return text, nil
		}
	}
	return text, ctx.Err()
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
