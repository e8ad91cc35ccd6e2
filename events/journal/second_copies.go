package journal

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
)

// secondCopies keeps a stream's last message on each subject a second time, in a file each, for a
// store with no other replica. It is for the tables and the bundles, of which nothing else tells.
// The server's files also hold a row's earlier versions, so one that loses the last brings back
// the one before: a token that was revoked, or a budget as it was before it was spent.
//
// A copy is written after its message and is never synced, so it may lag but does not run ahead.
// One that is ahead of the stream therefore shows a loss. A nil secondCopies keeps nothing.
type secondCopies struct {
	dir string

	mu sync.Mutex
	// at is the position of each subject's copy.
	at map[string]Position
	// floor is the position up to which no copy is written any more.
	floor Position
}

// A copy is laid out as checksum(4) position(8) subject " " data.
const copyPrefixBytes = 12

func (j *Journal) secondCopiesOf(s *stream) *secondCopies {
	if j.options.CopyDir == "" {
		return nil
	}
	c := &secondCopies{dir: filepath.Join(j.options.CopyDir, s.name), at: map[string]Position{}}
	_ = os.MkdirAll(c.dir, 0o700)
	return c
}

func (c *secondCopies) file(subject string) string {
	name := sha256.Sum256([]byte(subject))
	return filepath.Join(c.dir, hex.EncodeToString(name[:16]))
}

// read returns the copies that are there. One that is damaged is passed over, and so a row's is written anew.
func (c *secondCopies) read() (found []message) {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		data, _ := os.ReadFile(filepath.Join(c.dir, entry.Name()))
		if len(data) > copyPrefixBytes && binary.BigEndian.Uint32(data) == crc32.ChecksumIEEE(data[4:]) {
			subject, row, _ := strings.Cut(string(data[copyPrefixBytes:]), " ")
			m := message{subject: subject, position: Position(binary.BigEndian.Uint64(data[4:])), data: []byte(row)}
			c.at[subject], found = m.position, append(found, m)
		}
	}
	return found
}

// put writes a copy, unless a later one is there. A failure only makes the copy lag.
func (c *secondCopies) put(m message) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.position <= max(c.at[m.subject], c.floor) {
		return
	}
	data := binary.BigEndian.AppendUint64(make([]byte, 4), uint64(m.position))
	data = append(append(data, m.subject+" "...), m.data...)
	binary.BigEndian.PutUint32(data, crc32.ChecksumIEEE(data[4:]))
	// Writing over the old copy needs no more room, and emptying it first would make ext4 flush it.
	f, err := os.OpenFile(c.file(m.subject), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	_, err = f.Write(data)
	if errors.Join(err, f.Truncate(int64(len(data))), f.Close()) == nil {
		c.at[m.subject] = m.position
	}
}

// remove also refuses any copy up to floor that is still on its way: a bundle
// can be unpacked before its writer has heard that it is stored.
func (c *secondCopies) remove(subject string, floor Position) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.at, subject)
	c.floor = max(c.floor, floor)
	_ = os.Remove(c.file(subject)) // there may be none
}

// restore stores again each of those copies that is ahead of its row. It comes before any other write.
func (t *Table[Row]) restore(ctx context.Context, copies []message) (restored int, err error) {
	for _, m := range copies {
		if name, err := t.nameOf(m.subject); err != nil || m.position <= t.cached(name).at {
			continue
		}
		if m.position, err = t.stream.put(ctx, &nats.Msg{Subject: m.subject, Data: m.data}); err != nil {
			return restored, err
		}
		t.copies.remove(m.subject, 0) // a stream that was made anew gives a lower position
		if err := t.keep(m); err != nil {
			return restored, err
		}
		restored++
	}
	return restored, nil
}
