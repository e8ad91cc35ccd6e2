package natsd

import (
	"encoding/binary"
	"os"
	"runtime/debug"

	"github.com/edsrzf/mmap-go"
)

// storedPosition is a position followed by its complement, which shows damage.
type storedPosition [16]byte

func encodePosition(position uint64) (data storedPosition) {
	binary.BigEndian.PutUint64(data[:], position)
	binary.BigEndian.PutUint64(data[8:], ^position)
	return data
}

func decodePosition(data []byte) (position uint64, whole bool) {
	if len(data) != len(storedPosition{}) {
		return 0, false
	}
	position = binary.BigEndian.Uint64(data)
	return position, storedPosition(data) == encodePosition(position)
}

// positionFile holds one stream's position. It is written after every message, so it is mapped
// into memory: a store there takes no system call, and outlasts a killed process as a write does.
type positionFile struct {
	path   string
	mapped mmap.MMap
	// position is the last one that was written.
	position uint64
}

// write leaves the file as it was if it fails.
func (f *positionFile) write(position uint64) {
	if data := encodePosition(position); f.store(data) || f.open(data) {
		f.position = position
	}
}

// store survives the memory fault by which a mapping reports a full disk, or a file that was emptied.
func (f *positionFile) store(data storedPosition) (stored bool) {
	if f.mapped == nil {
		return false
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { stored = recover() == nil }()
	*(*storedPosition)(f.mapped) = data
	return true
}

// open writes data the ordinary way, which gives the file its size, and maps it anew.
func (f *positionFile) open(data storedPosition) (written bool) {
	f.close()
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return false
	}
	defer file.Close()
	if _, err := file.WriteAt(data[:], 0); err != nil {
		return false
	}
	f.mapped, _ = mmap.MapRegion(file, len(data), mmap.RDWR, 0, 0) // without a mapping, each write comes here
	return true
}

func (f *positionFile) close() {
	if f.mapped != nil {
		_ = f.mapped.Unmap() // it fails only for what is not mapped
		f.mapped = nil
	}
}
