package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// diskObjects keeps objects as files in a folder, where a power cut does not lose them.
// A file is never changed, so histories can share it by a hard link.
type diskObjects string

func (d diskObjects) PutObject(_ context.Context, _, name string, data []byte) error {
	path := filepath.Join(string(d), name)
	file, err := os.CreateTemp(string(d), "draft-")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // else it goes with its session
	}
	return err
}

func (d diskObjects) GetObject(_ context.Context, _, name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(string(d), name))
}

// syncFolder makes the names in a folder outlast a power cut. Windows has no such call.
func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
