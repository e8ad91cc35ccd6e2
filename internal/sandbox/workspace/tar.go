package workspace

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/gzip"
)

// Archive writes a session's files at a checkpoint as a gzipped tar file. It needs
// no local copy, and writes nothing before all the content has been fetched.
func (m *Manager) Archive(ctx context.Context, sessionID, checkpoint string, w io.Writer) error {
	saved, err := m.load(ctx, sessionID, checkpoint)
	if err != nil {
		return err
	}
	scratch, discard, err := m.Scratch()
	if err != nil {
		return err
	}
	defer discard()
	// Packs come in any order, so the files are first laid end to end in one.
	content, err := os.Create(filepath.Join(scratch, "content"))
	if err != nil {
		return err
	}
	defer content.Close()
	starts, end := make(map[name]int64, len(saved.files)), int64(0)
	for _, p := range saved.files.paths() {
		starts[p], end = end, end+saved.files[p].size()
	}
	err = unpack(ctx, m.blobs(sessionID), saved.files, func(p piece, data []byte) error {
		_, err := content.WriteAt(data, starts[p.path]+p.at)
		return err
	})
	if err != nil {
		return err
	}
	return writeTar(w, saved.files, io.NewSectionReader(content, 0, end))
}

func writeTar(w io.Writer, files tree, content io.Reader) error {
	zipped := gzip.NewWriter(w)
	archive, now := tar.NewWriter(zipped), time.Now()
	for _, p := range files.paths() {
		e := files[p]
		header := &tar.Header{Name: string(p), Mode: int64(e.Mode), Size: e.size(), ModTime: now.Truncate(time.Second), Format: tar.FormatGNU}
		switch e.Kind {
		case kindNone:
			continue
		case kindFile:
			header.Typeflag, header.ModTime = tar.TypeReg, time.Unix(0, e.Modified)
		case kindFolder:
			header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
		case kindLink:
			header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, string(e.Target), 0o777
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyN(archive, content, header.Size); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}
