package workspace

import (
	"archive/tar"
	"context"
	"errors"
	"io"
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
	files := saved.tree()
	content, err := m.spool(ctx, m.blobs(sessionID), files)
	if err != nil {
		return err
	}
	defer content.close()
	return writeTar(w, files, content)
}

func writeTar(w io.Writer, files tree, content *spool) error {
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
		if _, err := io.Copy(archive, content.open(p)); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}
