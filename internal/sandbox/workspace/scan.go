package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"harness-node/internal/sandbox/watch"
)

// errTooMany means that a workspace cannot be saved at all.
var errTooMany = fmt.Errorf("there are more files and folders than a checkpoint can list (at most %d)", maxEntries)

// fingerprint is what a file's metadata says of its content. A program can set
// the time of modification, but not that of the last change.
type fingerprint struct {
	Inode    uint64      `json:"i"`
	Size     int64       `json:"s"`
	Modified int64       `json:"m"`
	Changed  int64       `json:"c"`
	Mode     fs.FileMode `json:"p"`
}

// unread is a file whose content may differ from the last checkpoint.
type unread struct {
	path name
	fingerprint
}

// scan compares a folder with its last checkpoint. All access is through
// root, so no link leads out, even one that appears meanwhile.
type scan struct {
	root *os.Root
	// merged is set if root is the upper folder of an overlay, and is the overlay itself. All that has
	// ever changed is in root. So what merged shows and root lacks is as it was saved, and is not visited.
	merged *os.Root
	limits Limits
	saved  *checkpoint
	// clean holds the files that are known to match saved.
	clean map[name]fingerprint
	watch *watch.Set

	// last is the part of saved that is visited, and found is that part now, with each unread file
	// still at its last version.
	last, found tree
	unread      []unread
	// bytes counts found, and the part of saved that is not visited. So does entries.
	bytes int64
}

func (s *scan) entries() int { return s.saved.index().entries - len(s.last) + len(s.found) }

// walk lists a folder and all below it, reading no file.
func (s *scan) walk(ctx context.Context, folder name) error {
	infos, err := s.listWatched(folder)
	if err != nil {
		if folder == "." {
			return err
		}
		if errors.Is(err, fs.ErrNotExist) { // one that cannot be read does not pass for emptied
			s.dropBelow(folder)
		}
		return s.failed(folder, err)
	}
	if len(s.found)+len(infos) > maxEntries {
		return errTooMany
	}
	for _, info := range infos {
		if err := s.visit(ctx, folder.child(info.Name()), info); err != nil {
			return err
		}
	}
	return cmp.Or(s.dropUnlisted(folder), ctx.Err())
}

// take counts a path as visited, so that it is gone unless it is found.
func (s *scan) take(p name) entry {
	e := s.saved.at(p)
	if _, taken := s.last[p]; !taken && !e.isZero() {
		s.last[p] = e
		s.bytes -= e.size()
	}
	return e
}

// drop takes a path with all below it.
func (s *scan) drop(p name) {
	if s.take(p).Kind == kindFolder {
		s.dropBelow(p)
	}
}

func (s *scan) dropBelow(folder name) {
	for p := range s.saved.children(folder) {
		s.drop(p)
	}
}

// dropUnlisted drops what the walk of a folder has not met, unless an overlay still shows it.
func (s *scan) dropUnlisted(folder name) (err error) {
	var shown map[name]bool
	for p := range s.saved.children(folder) {
		if _, met := s.last[p]; met {
			continue
		}
		if s.merged != nil && shown == nil {
			if shown, err = s.shownIn(folder); err != nil {
				return err
			}
		}
		if !shown[p] {
			s.drop(p)
		}
	}
	return nil
}

// shownIn lists a folder of the overlay. Nothing comes back once it is gone, so any other failure fails the scan.
func (s *scan) shownIn(folder name) (map[name]bool, error) {
	shown := map[name]bool{}
	f, err := openIn(s.merged, folder)
	var names []string
	if err == nil {
		defer f.Close()
		names, err = f.Readdirnames(-1)
	}
	for _, each := range names {
		shown[folder.child(each)] = true
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		err = nil
	}
	return shown, err
}

func (s *scan) lstat(p name) (fs.FileInfo, error) { return s.root.Lstat(string(p)) }

// openIn does not block on a pipe that has taken the place of a file or folder.
func openIn(root *os.Root, p name) (*os.File, error) {
	return root.OpenFile(string(p), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (s *scan) list(folder name) ([]fs.FileInfo, error) {
	f, err := openIn(s.root, folder)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	infos, err := f.Readdir(maxEntries + 1)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return infos, err
}

func (s *scan) visit(ctx context.Context, p name, info fs.FileInfo) error {
	mode := info.Mode()
	if s.take(p).Kind == kindFolder && !mode.IsDir() {
		s.dropBelow(p)
	}
	switch {
	case s.merged != nil && isWhiteout(mode):
	case len(p) > maxPath:
		s.found[p] = entry{Omitted: omitLongPath}
	case mode.IsDir():
		s.found[p] = entry{Kind: kindFolder, Mode: mode.Perm()}
		return s.walk(ctx, p)
	case mode.IsRegular():
		s.visitFile(p, fingerprintOf(info))
	case mode&fs.ModeSymlink != 0:
		return s.visitLink(p)
	default:
		s.found[p] = entry{Omitted: omitSpecial}
	}
	return nil
}

func (s *scan) visitFile(p name, now fingerprint) {
	last := s.last[p]
	if last.Kind != kindFile {
		last = entry{}
	}
	s.found[p] = last
	s.bytes += last.size()
	if last.Kind != kindFile || last.Omitted != "" || s.clean[p] != now {
		s.unread = append(s.unread, unread{p, now})
	}
}

func (s *scan) visitLink(p name) error {
	target, err := s.root.Readlink(string(p))
	switch {
	case err != nil:
		return s.failed(p, err)
	case len(target) > maxPath:
		s.found[p] = entry{Omitted: omitLongPath}
	default:
		s.found[p] = entry{Kind: kindLink, Target: name(target)}
	}
	return nil
}

// failed deals with a path that could not be read. A shortage on this machine
// fails the checkpoint, since the path would be lost for no fault of its own.
func (s *scan) failed(p name, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		delete(s.found, p)
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.ENOMEM):
		return err
	default:
		s.omit(p, omitUnreadable)
	}
	return nil
}

func (s *scan) omit(p name, why omission) {
	e := s.found[p]
	e.Omitted = why
	s.found[p] = e
}

// omitFile stamps a file that is left out, so that a change to it still shows.
func (s *scan) omitFile(u unread, why omission) {
	e := s.found[u.path]
	e.Omitted, e.Stamp = why, u.Changed
	s.found[u.path] = e
}

// admit returns the unread files that fit the limits, by path. The smallest
// are served first, so that build output does not crowd out source code.
func (s *scan) admit() []unread {
	slices.SortFunc(s.unread, func(a, b unread) int { return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.path, b.path)) })
	var admitted []unread
	for _, u := range s.unread {
		switch growth := u.Size - s.found[u.path].size(); {
		case u.Size > s.limits.MaxFileBytes:
			s.omitFile(u, omitOversized)
		case s.bytes+growth > s.limits.MaxBytes:
			s.omitFile(u, omitOverflow)
		default:
			s.bytes += growth
			admitted = append(admitted, u)
		}
	}
	slices.SortFunc(admitted, func(a, b unread) int { return cmp.Compare(a.path, b.path) })
	return admitted
}

// read stores the content of files.
func (s *scan) read(ctx context.Context, b blobs, files []unread) error {
	p := newPacker(ctx, b, s.saved)
	for _, u := range files {
		if p.ctx.Err() != nil {
			break
		}
		if err := s.readFile(p, u); err != nil {
			if err = s.failed(u.path, err); err != nil {
				return errors.Join(err, p.finish())
			}
			if s.found[u.path].Omitted == omitUnreadable {
				s.omitFile(u, omitUnreadable)
			}
		}
	}
	return p.finish()
}

func (s *scan) readFile(p *packer, u unread) error {
	f, err := openIn(cmp.Or(s.merged, s.root), u.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, fs.ErrNotExist)
	}
	chunks, err := p.add(f, u.Size)
	if err == nil {
		s.found[u.path] = entry{Kind: kindFile, Mode: u.Mode.Perm(), Modified: u.Modified, Chunks: chunks}
	}
	return err
}

func fingerprintOf(info fs.FileInfo) fingerprint {
	inode, changed := inodeAndChange(info)
	return fingerprint{inode, info.Size(), info.ModTime().UnixNano(), changed, info.Mode()}
}
