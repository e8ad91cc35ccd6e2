package workspace

import (
	"context"
	"io"
	"os"
	"strings"
)

// spool holds the content of some files, end to end in one scratch file. Packs come in any
// order and each is to be read once, while readers want whole files in an order of their own.
type spool struct {
	file   *os.File
	files  tree
	starts map[name]int64
}

func (m *Manager) spool(ctx context.Context, b blobs, files tree) (*spool, error) {
	file, err := os.CreateTemp(m.scratchDir(), "")
	if err != nil {
		return nil, err
	}
	s, end := &spool{file, files, make(map[name]int64, len(files))}, int64(0)
	for _, p := range files.paths() {
		s.starts[p], end = end, end+files[p].size()
	}
	err = unpack(ctx, b, files, func(p piece, data []byte) error {
		_, err := file.WriteAt(data, s.starts[p.path]+p.at)
		return err
	})
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// open reads a file. Anything else is empty.
func (s *spool) open(p name) *io.SectionReader {
	return io.NewSectionReader(s.file, s.starts[p], s.files[p].size())
}

// blob is open as git sees things: a link holds the name of its target.
func (s *spool) blob(p name) *io.SectionReader {
	if target := string(s.files[p].Target); target != "" {
		return io.NewSectionReader(strings.NewReader(target), 0, int64(len(target)))
	}
	return s.open(p)
}

func (s *spool) close() {
	s.file.Close()
	_ = os.Remove(s.file.Name()) // the next start tries again
}

// content reads one file, or a link's target, into memory.
func content(ctx context.Context, b blobs, e entry) ([]byte, error) {
	if e.Kind == kindLink {
		return []byte(e.Target), nil
	}
	data := make([]byte, e.size())
	return data, unpack(ctx, b, tree{"": e}, func(p piece, part []byte) error {
		copy(data[p.at:], part)
		return nil
	})
}
