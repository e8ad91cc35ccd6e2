package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"harness-node/events"
)

// inbox is the folder of a managed workspace that holds delivered files.
const inbox = ".harness-inbox"

// Deliver gives a session a file that is no part of its work, and returns the path by
// which its tools reach it. A managed workspace keeps it in a folder that git ignores,
// so that it follows the session. An operator's folder is left as it is.
func (m *Manager) Deliver(ctx context.Context, sessionID string, place events.Place, checkpoint, name string, data []byte) (string, error) {
	w, err := m.open(ctx, sessionID, place, checkpoint)
	if err != nil {
		return "", err
	}
	defer w.Close()
	w.local.untouched.Store(nil)
	if !w.managed {
		return w.PutFile(name, data)
	}
	root, err := w.Root()
	if err != nil {
		return "", err
	}
	if err := root.MkdirAll(inbox, 0o755); err != nil {
		return "", err
	}
	file := path.Join(inbox, name)
	return file, errors.Join(replace(root, path.Join(inbox, ".gitignore"), strings.NewReader("*\n"), 0o644), replace(root, file, bytes.NewReader(data), 0o644))
}

// replace writes a new file, whatever link or pipe the agent has left in its place.
func replace(root *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	if err := root.RemoveAll(name); err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
