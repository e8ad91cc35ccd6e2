package natsd

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"harness-node/internal/node/natsd/scrub"
)

const (
	witnessFolder = "positions"
	// validFile says when a replica's positions can be believed: see trust.
	validFile      = ".valid"
	stoppedCleanly = "stopped"
	// layoutFile holds a scrub.Layout in JSON, behind its checksum.
	layoutFile = ".layout"
)

// witness keeps, apart from the server's files, the position that each stream has reached,
// and which files there are. Without it a file that was cut short would look like one that was never longer.
//
// A position is written after its message and is never synced, so it costs little and
// may lag, but it does not run ahead. A failure to write one only makes it lag.
type witness struct {
	dir string

	mu      sync.Mutex
	streams map[string]*positionFile

	surveying sync.Mutex
	layout    scrub.Layout
	surveyed  time.Time
}

func newWitness(dataDir string) *witness {
	w := &witness{dir: filepath.Join(dataDir, witnessFolder), streams: map[string]*positionFile{}}
	_ = os.Mkdir(w.dir, 0o700)
	return w
}

// read returns the stored positions, and passes over a damaged one.
func (w *witness) read() map[string]uint64 {
	positions := map[string]uint64{}
	entries, _ := os.ReadDir(w.dir)
	for _, entry := range entries {
		data, _ := os.ReadFile(filepath.Join(w.dir, entry.Name()))
		if position, whole := decodePosition(data); whole {
			positions[entry.Name()] = position
		}
	}
	return positions
}

// raise notes that a stream has reached a position.
func (w *witness) raise(stream string, position uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f := w.streams[stream]
	if f == nil {
		f = &positionFile{path: filepath.Join(w.dir, stream)}
		w.streams[stream] = f
	} else if position <= f.position {
		return
	}
	f.write(position)
}

// update takes the positions of all the streams that there are, and forgets any other.
func (w *witness) update(positions map[string]uint64) {
	for stream, position := range positions {
		w.raise(stream, position)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for stream, f := range w.streams {
		if _, exists := positions[stream]; !exists {
			f.close()
			_ = os.Remove(f.path)
			delete(w.streams, stream)
		}
	}
}

// reset replaces all positions, also by lower ones.
func (w *witness) reset(positions map[string]uint64) {
	w.close()
	for stream := range w.read() {
		if _, exists := positions[stream]; !exists {
			_ = os.Remove(filepath.Join(w.dir, stream))
		}
	}
	w.update(positions)
}

func (w *witness) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.streams {
		f.close()
	}
	clear(w.streams)
}

// readLayout returns an empty layout in place of one that is damaged.
func (w *witness) readLayout() (layout scrub.Layout) {
	data, _ := os.ReadFile(filepath.Join(w.dir, layoutFile))
	if len(data) < 4 || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[4:]) || json.Unmarshal(data[4:], &layout) != nil {
		return scrub.Layout{}
	}
	return layout
}

// noteLayout records the store's files. exact says that the server has stopped.
func (w *witness) noteLayout(store string, exact bool) {
	w.surveying.Lock()
	defer w.surveying.Unlock()
	began, since := time.Now(), w.surveyed.Add(-2*time.Second) // some file systems round their times
	if exact || w.layout.Exact {
		since = time.Time{}
	}
	layout := scrub.Survey(store, w.layout, since)
	if layout.Exact = exact; w.surveyed.IsZero() || exact != w.layout.Exact || !maps.Equal(layout.Sizes, w.layout.Sizes) {
		// An exact layout must not come back after a power cut, once the server has run again.
		w.writeLayout(layout, w.surveyed.IsZero() || w.layout.Exact)
	}
	w.layout, w.surveyed = layout, began
}

// writeLayout leaves no earlier layout if it fails.
func (w *witness) writeLayout(layout scrub.Layout, sync bool) {
	data, _ := json.Marshal(layout) // the names of its files are ASCII
	if f, err := os.Create(filepath.Join(w.dir, layoutFile)); err == nil {
		defer f.Close()
		_, _ = f.Write(append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data)), data...))
		if sync {
			_ = f.Sync()
		}
	}
}

// trust says for how long the positions of a replica hold. A replica syncs its Raft log
// and not its streams, so after a power cut they may be short with nothing lost. The
// positions therefore hold after a clean stop, or else until the machine restarts.
func (w *witness) trust(until string) {
	_ = os.WriteFile(filepath.Join(w.dir, validFile), []byte(until), 0o600)
}

func (w *witness) trusted() bool {
	until, _ := os.ReadFile(filepath.Join(w.dir, validFile))
	return len(until) > 0 && (string(until) == stoppedCleanly || string(until) == thisBoot())
}

// thisBoot names the present run of the machine. It is empty except on Linux.
func thisBoot() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
}
