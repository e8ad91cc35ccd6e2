package archive

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"harness-node/events"
	"harness-node/events/journal"
)

// maxPadding bounds what may follow the last entry. Tar programs fill up a block.
const maxPadding = 1 << 20

// Spool holds an archive's content while it is checked and stored. An *os.File is one.
type Spool interface {
	io.Writer
	io.ReaderAt
}

// Content is what an archive holds.
type Content struct {
	Sessions []*Session
	Records  []Record
}

// Record is something in an archive that is no session.
type Record struct {
	Kind  string
	spool Spool
	at    span
}

// Bytes reads the record.
func (r Record) Bytes() ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(r.spool, r.at.start, r.at.size))
}

// Read takes in a whole archive before it returns any of its content, so one that
// is cut short or fails its checksum gives none. It is read from the empty spool given.
func Read(r io.Reader, spool Spool) (*Content, error) {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, invalid(err)
	}
	in := &reader{tar: tar.NewReader(zipped), spool: spool, seen: map[string]bool{}}
	if err := in.format(); err != nil {
		return nil, err
	}
	for {
		name, size, err := in.next()
		if err != nil {
			return nil, err
		}
		if name == endEntry {
			break
		}
		if err := in.entry(name, size); err != nil {
			return nil, err
		}
	}
	// The checksum is tested at the end of the stream.
	if _, err := io.CopyN(io.Discard, zipped, maxPadding); !errors.Is(err, io.EOF) {
		return nil, invalid(cmp.Or(err, errors.New("it goes on after its end")))
	}
	return &Content{slices.DeleteFunc(in.sessions, func(s *Session) bool { return s.withdrawn }), in.records}, nil
}

func invalid(cause error) error {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: it is cut short", ErrInvalid)
	}
	return fmt.Errorf("%w: %w", ErrInvalid, cause)
}

type reader struct {
	tar      *tar.Reader
	tally    tally
	spool    Spool
	spooled  int64
	sessions []*Session
	records  []Record
	seen     map[string]bool
}

// Read reads the present entry, and sets the input's errors apart from the spool's.
func (in *reader) Read(p []byte) (int, error) {
	n, err := in.tar.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = invalid(err)
	}
	return n, err
}

func (in *reader) next() (name string, size int64, err error) {
	header, err := in.tar.Next()
	if err != nil {
		return "", 0, invalid(err)
	}
	if header.Typeflag != tar.TypeReg {
		return "", 0, unexpected(header.Name)
	}
	return header.Name, header.Size, in.tally.add(header.Name, header.Size)
}

func unexpected(name string) error {
	return fmt.Errorf("%w: the entry %.200q does not belong there", ErrInvalid, name)
}

func (in *reader) format() error {
	name, _, err := in.next()
	if err != nil {
		return err
	}
	line, err := io.ReadAll(io.LimitReader(in, 100))
	if err != nil {
		return err
	}
	number, ours := strings.CutPrefix(strings.TrimSpace(string(line)), formatPrefix)
	version, err := strconv.Atoi(number)
	switch {
	case name != formatEntry || !ours || err != nil:
		return fmt.Errorf("%w: it is neither an export nor a backup", ErrInvalid)
	case version > events.FormatVersion:
		return fmt.Errorf("%w: its format %d is newer than this node's %d", ErrInvalid, version, events.FormatVersion)
	}
	return nil
}

func (in *reader) entry(name string, size int64) error {
	id, rest, _ := strings.Cut(name, "/")
	folder, escaped, _ := strings.Cut(rest, "/")
	content := span{in.spooled, size}
	if id == recordsFolder {
		in.records = append(in.records, Record{folder, in.spool, content})
		return in.keep(size)
	}
	s := in.session(id)
	if s == nil {
		return unexpected(name)
	}
	object, err := url.PathUnescape(escaped)
	_, repeated := s.objects[object]
	switch {
	case folder == eventsFolder && len(s.objects) == 0 && !s.withdrawn:
		s.events.size += size
	case folder == objectsFolder && err == nil && object != "" && len(object) <= journal.MaxObjectName && !repeated:
		s.objects[object] = content
	case rest == withdrawnEntry:
		s.withdrawn = true
	default:
		return unexpected(name)
	}
	return in.keep(size)
}

// keep copies the present entry to the spool.
func (in *reader) keep(size int64) error {
	in.spooled += size
	_, err := io.Copy(in.spool, in)
	return err
}

// session is nil for a malformed ID, and for a session whose entries do not stand together.
func (in *reader) session(id string) *Session {
	if n := len(in.sessions); n > 0 && in.sessions[n-1].ID == id {
		return in.sessions[n-1]
	}
	if !events.ValidSessionID(id) || in.seen[id] {
		return nil
	}
	s := &Session{ID: id, spool: in.spool, events: span{start: in.spooled}, objects: map[string]span{}}
	in.sessions, in.seen[id] = append(in.sessions, s), true
	in.tally.sessions++
	return s
}
