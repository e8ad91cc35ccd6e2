package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/textfile"
)

// maxTextBytes bounds a goals file, and text on standard input.
const maxTextBytes = 64 << 20

// isStream reports whether a path stands for standard input or output.
func isStream(path string) bool { return path == "" || path == "-" }

// openInput opens a file or standard input. Reading it ends with ctx, even if no input comes.
func openInput(ctx context.Context, path string) (io.ReadCloser, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, usagef("%w", err)
		}
		return file, nil
	}
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, os.Stdin)
		w.CloseWithError(err)
	}()
	return r, nil
}

// readText reads a text file or standard input.
func readText(ctx context.Context, path string) (string, error) {
	data, err := readInput(ctx, path)
	return textfile.Decode(data), err
}

func readInput(ctx context.Context, path string) ([]byte, error) {
	file, err := openInput(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxTextBytes+1))
	switch {
	case err != nil:
		return nil, usagef("%w", err)
	case len(data) > maxTextBytes:
		return nil, usagef("%s is larger than %d MiB", inputName(path), maxTextBytes>>20)
	}
	return data, nil
}

func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// textOrStdin returns an argument, or standard input for "-".
func textOrStdin(ctx context.Context, arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	return readText(ctx, arg)
}

// download copies what fetch returns, byte for byte, to a file or standard output.
func (a *app) download(path string, fetch func() (io.ReadCloser, error)) error {
	if isStream(path) && term.IsTerminal(os.Stdout) {
		return usagef("this output is not for a terminal: name a file with -o, or redirect it")
	}
	body, err := fetch()
	if err != nil {
		return err
	}
	defer body.Close()
	if isStream(path) {
		_, err = io.Copy(a.out, body)
	} else if err = writeFile(path, body); err != nil {
		err = fmt.Errorf("%s was not written: %w", path, err)
	}
	return err
}

// writeFile makes path hold all of content, or leaves it as it was. Only its
// owner can read the file, since sessions hold prompts and source code.
func writeFile(path string, content io.Reader) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// A device or a pipe is written to, never replaced.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return cmp.Or(err, file.Close())
	}
	partial := filepath.Join(filepath.Dir(path), ".partial-"+rand.Text())
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return errors.Unwrap(err) // the cause, without a name that the user never chose
	}
	defer os.Remove(partial)
	_, err = io.Copy(file, content)
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

var patchStyles = map[byte]term.Style{'+': term.Green, '-': term.Red, '@': term.Cyan, 'd': term.Bold}

// showPatch prints a patch for a person to read.
func (a *app) showPatch(fetch func() (io.ReadCloser, error)) error {
	patch, err := fetch()
	if err != nil {
		return err
	}
	defer patch.Close()
	for lines := bufio.NewReader(patch); a.out.Err() == nil; {
		line, err := lines.ReadString('\n')
		if line != "" {
			a.out.Printf("%s\n", a.out.Paint(patchStyles[line[0]], term.Clean(strings.TrimSuffix(line, "\n"))))
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return a.out.Err()
}
