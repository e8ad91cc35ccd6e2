package scrub

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"math"

	"github.com/minio/highwayhash"
)

// A block file is a run of records, each laid out as follows. The checksum covers
// everything but the two lengths of four bytes.
//
//	length(4) position(8) time(8) subjectLength(2) subject [headerLength(4) header] data checksum(8)
const (
	prefixBytes   = 22
	checksumBytes = 8

	// hasHeader is a flag in the length.
	hasHeader = 1 << 31
	// erased and tombstone are flags in the position. A tombstone deletes an earlier record.
	erased    = 1 << 63
	tombstone = 1 << 62
	// maxPosition is beyond any stream. It lets a search pass over noise without hashing it.
	maxPosition = 1 << 48
)

// Finding a flipped bit takes time in the square of the record's size: a second or two at this size.
const (
	maxCorrectableBytes = 32 << 10
	maxCorrections      = 8
)

var le = binary.LittleEndian

// newChecksum returns the server's checksum for the file that it knows by that name.
func newChecksum(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	sum, _ := highwayhash.New64(key[:]) // it fails only for a key of another size
	return sum
}

// recordAt returns the length of the sound record with which data begins, or zero.
func recordAt(data []byte, sum hash.Hash64) int {
	if len(data) < prefixBytes+checksumBytes {
		return 0
	}
	length, subjectEnd := int(le.Uint32(data)&^hasHeader), prefixBytes+int(le.Uint16(data[20:]))
	if length > len(data) || length < subjectEnd+checksumBytes || positionOf(data) > maxPosition {
		return 0
	}
	content := data[subjectEnd : length-checksumBytes]
	if le.Uint32(data)&hasHeader != 0 {
		if !headerFits(content) {
			return 0
		}
		content = content[4:]
	}
	sum.Reset()
	sum.Write(data[4:20])
	sum.Write(data[prefixBytes:subjectEnd])
	sum.Write(content)
	if sum.Sum64() != le.Uint64(data[length-checksumBytes:]) {
		return 0
	}
	return length
}

// headerFits checks the header's length, which the checksum leaves out, against the header's own end.
func headerFits(content []byte) bool {
	if len(content) < 4 || uint64(le.Uint32(content)) > uint64(len(content)-4) {
		return false
	}
	return bytes.HasSuffix(content[4:4+le.Uint32(content)], []byte("\r\n\r\n"))
}

func positionOf(record []byte) uint64 { return le.Uint64(record[4:]) &^ (erased | tombstone) }

// placeholder is a record that takes up a position and holds no message.
func placeholder(position uint64, sum hash.Hash64) []byte {
	record := make([]byte, prefixBytes)
	le.PutUint32(record, prefixBytes+checksumBytes)
	le.PutUint64(record[4:], position|erased)
	sum.Reset()
	sum.Write(record[4:20])
	return sum.Sum(record)
}

// salvage is what could be saved of a block.
type salvage struct {
	// records are the sound ones, in order. first is the position of the first that is
	// no tombstone, or zero, and last is the highest position among them.
	records     [][]byte
	first, last uint64
	// corrected counts the records that are sound again because one bit was flipped back.
	corrected int
	// lostBefore is a position that every lost record came before, or zero if none was lost between sound ones.
	lostBefore uint64
	// torn says that the block ends in bytes that are no record.
	torn bool
}

// unbounded is the lostBefore of a loss that no sound message follows.
const unbounded = math.MaxUint64

// salvageBlock goes on behind each bad record, where the server would cut the file off.
func salvageBlock(data []byte, sum hash.Hash64) (s salvage) {
	for attempts := 0; len(data) > 0; {
		length := recordAt(data, sum)
		if length == 0 {
			length = s.nextRecord(data, sum)
			if attempts++; attempts > maxCorrections || !correct(data[:length], sum) {
				if data = data[length:]; len(data) > 0 {
					s.lostBefore = unbounded
				} else {
					s.torn = true
				}
				continue
			}
			s.corrected++
		}
		if s.lostBefore == unbounded && positionOf(data) > s.last && !isTombstone(data) {
			s.lostBefore = positionOf(data)
		}
		if s.first == 0 && !isTombstone(data) {
			s.first = positionOf(data)
		}
		s.records, s.last, data = append(s.records, data[:length]), max(s.last, positionOf(data)), data[length:]
	}
	return s
}

func isTombstone(record []byte) bool { return le.Uint64(record[4:])&tombstone != 0 }

// nextRecord returns the offset of the first sound record after a bad one, or the end of data.
func (s *salvage) nextRecord(data []byte, sum hash.Hash64) int {
	for at := 1; at < len(data); at++ {
		if rest := data[at:]; recordAt(rest, sum) > 0 && (positionOf(rest) > s.last || isTombstone(rest)) {
			return at
		}
	}
	return len(data)
}

// correct tries each bit of a bad record, and leaves flipped the one that makes it sound.
// With a checksum of 64 bits, the chance that a wrong one does is below one in 10^13.
func correct(record []byte, sum hash.Hash64) bool {
	if len(record) > maxCorrectableBytes {
		return false
	}
	for bit := range 8 * len(record) {
		record[bit/8] ^= 1 << (bit % 8)
		if recordAt(record, sum) == len(record) {
			return true
		}
		record[bit/8] ^= 1 << (bit % 8)
	}
	return false
}
