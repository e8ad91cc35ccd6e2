package workspace

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"
	"syscall"
	"time"
)

// treeFS is a tree as an fs.FS. It follows no link, and fetches a file when that is first read.
type treeFS struct {
	ctx      context.Context
	blobs    blobs
	files    tree
	children func() map[name][]fs.DirEntry
}

func newTreeFS(ctx context.Context, b blobs, files tree) treeFS {
	return treeFS{ctx, b, files, sync.OnceValue(func() map[name][]fs.DirEntry {
		children := map[name][]fs.DirEntry{}
		for _, p := range files.paths() {
			children[p.parent()] = append(children[p.parent()], fs.FileInfoToDirEntry(entryInfo{p, files[p]}))
		}
		return children
	})}
}

func (t treeFS) Open(p string) (fs.File, error) {
	e := t.files[name(p)]
	if p == "." {
		e = entry{Kind: kindFolder, Mode: 0o755}
	}
	if e.isZero() {
		return nil, &fs.PathError{Op: "open", Path: p, Err: fs.ErrNotExist}
	}
	return &treeFile{tree: t, info: entryInfo{name(p), e}}, nil
}

type treeFile struct {
	tree    treeFS
	info    entryInfo
	content io.Reader
	listed  int
}

func (f *treeFile) Stat() (fs.FileInfo, error) { return f.info, nil }

func (f *treeFile) Close() error { return nil }

func (f *treeFile) Read(into []byte) (int, error) {
	if f.info.IsDir() || f.info.entry.Omitted != "" {
		return 0, &fs.PathError{Op: "read", Path: string(f.info.path), Err: fs.ErrInvalid}
	}
	if f.content == nil {
		data, err := content(f.tree.ctx, f.tree.blobs, f.info.entry)
		if err != nil {
			return 0, err
		}
		f.content = bytes.NewReader(data)
	}
	return f.content.Read(into)
}

func (f *treeFile) ReadDir(n int) ([]fs.DirEntry, error) {
	rest := f.tree.children()[f.info.path][f.listed:]
	if n > 0 && len(rest) == 0 {
		return nil, io.EOF
	} else if n > 0 {
		rest = rest[:min(n, len(rest))]
	}
	f.listed += len(rest)
	return append([]fs.DirEntry(nil), rest...), nil
}

type entryInfo struct {
	path  name
	entry entry
}

func (i entryInfo) Name() string       { return path.Base(string(i.path)) }
func (i entryInfo) Size() int64        { return i.entry.size() + int64(len(i.entry.Target)) }
func (i entryInfo) ModTime() time.Time { return time.Unix(0, i.entry.Modified) }
func (i entryInfo) IsDir() bool        { return i.entry.Kind == kindFolder }
func (i entryInfo) Sys() any           { return nil }

func (i entryInfo) Mode() fs.FileMode {
	switch i.entry.Kind {
	case kindFolder:
		return i.entry.Mode | fs.ModeDir
	case kindLink:
		return fs.ModeSymlink | 0o777
	}
	return i.entry.Mode
}

// folderFS is a folder in which the agent writes. No link leads out of it, and no pipe in it blocks.
type folderFS string

func (dir folderFS) Open(p string) (fs.File, error) {
	root, err := os.OpenRoot(string(dir))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(p, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		file.Close()
		return nil, &fs.PathError{Op: "open", Path: p, Err: fs.ErrInvalid}
	}
	return file, nil
}
