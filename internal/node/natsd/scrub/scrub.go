// Package scrub checks the files of an embedded NATS server before the server opens them.
//
// The server trusts its files after a clean stop. After an unclean one it cuts each file
// off at the first bad checksum, which drops the good records behind it and tells nobody.
// So this package reads them first. It keeps a copy of each damaged file, saves what is
// sound, and writes a report of what is not. It knows the server's file format, which
// the tests hold against a real server.
package scrub

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
)

const (
	// Account is the one that has streams.
	Account       = "NODE"
	streamsFolder = "streams"
	raftFolder    = "_js_"
	blocksFolder  = "msgs"
	// ConsumersFolder, in a stream's, has a folder for each consumer.
	ConsumersFolder = "obs"
	// stateFile is the server's summary of the blocks. Without it, the server reads them anew.
	stateFile = blocksFolder + "/index.db"
	// compressed begins a block that the server has compressed, which is left unchecked. No record is that long.
	compressed = "cmp"
)

// log is the folder of one stream, or of one Raft group's log.
type log struct {
	// dir lies below the store, with slashes.
	dir    string
	blocks []*block
	// badFiles are the damaged files other than blocks.
	badFiles []string
	// acknowledged is a position that the stream is known to have reached.
	acknowledged uint64
}

type block struct {
	number int
	empty  bool
	// salvage has no records, which are too large to keep for a whole store.
	salvage
}

func (l *log) name() string   { return path.Base(l.dir) }
func (l *log) isStream() bool { return path.Base(path.Dir(l.dir)) == streamsFolder }

func (l *log) file(b *block) string {
	return fmt.Sprintf("%s/%s/%d.blk", l.dir, blocksFolder, b.number)
}

func (l *log) checksum(b *block) hash.Hash64 {
	return newChecksum(l.name() + "-" + strconv.Itoa(b.number))
}

func (l *log) last() (position uint64) {
	for _, b := range l.blocks {
		position = max(position, b.last)
	}
	return position
}

// Result is the outcome of Run.
type Result struct {
	// Last holds the last position of each stream.
	Last map[string]uint64
	// Report has no findings if all was well.
	Report Report
}

// Known is what was noted of a store apart from its files, while it was sound.
type Known struct {
	// Positions holds, by stream, a position that the stream is known to have reached.
	Positions map[string]uint64
	Layout    Layout
}

// Run checks every stream in a server's jetstream folder, and mends the files. If any is
// damaged, its copy and a report go into a new folder under keep, before anything is
// changed. What may or may not be damage gets a report of its own, which is Unsure.
func Run(store, keep string, known Known) (Result, error) {
	logs, err := check(store, known.Positions)
	if err != nil {
		return Result{}, err
	}
	last := map[string]uint64{}
	sure, unsure := Report{Last: last}, Report{Last: last, Unsure: true}
	for _, l := range logs {
		sure.Findings = append(sure.Findings, l.findings()...)
		if l.isStream() {
			last[l.name()] = l.last()
		}
	}
	for _, f := range known.Layout.shortfalls(store, logs) {
		switch {
		case sure.Losses()[f.Stream] >= f.LostBefore:
		case known.Layout.Exact:
			sure.Findings = append(sure.Findings, f)
		default:
			unsure.Findings = append(unsure.Findings, f)
		}
	}
	if err := errors.Join(sure.save(store, keep), unsure.save(store, keep)); err != nil {
		return Result{}, err
	}
	for _, l := range logs {
		err = errors.Join(err, l.mend(store))
	}
	return Result{last, sure}, err
}

func check(store string, acknowledged map[string]uint64) ([]*log, error) {
	logs, err := list(store, acknowledged)
	if err != nil {
		return nil, err
	}
	var reading errgroup.Group
	reading.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for _, l := range logs {
		l.badFiles = l.badMetadata(store)
		for _, b := range l.blocks {
			reading.Go(func() (err error) {
				b.salvage, err = l.read(store, b)
				b.empty, b.records = len(b.records) == 0 && !b.torn, nil
				return err
			})
		}
	}
	return logs, reading.Wait()
}

// list finds the logs on the disk, and adds the acknowledged streams of which nothing is left.
func list(store string, acknowledged map[string]uint64) (logs []*log, err error) {
	files, present := os.DirFS(store), map[string]bool{}
	streams, _ := fs.Glob(files, "*/"+streamsFolder+"/[^.]*") // it fails only for a bad pattern
	groups, _ := fs.Glob(files, "*/"+raftFolder+"/*")
	for _, dir := range slices.Concat(streams, groups) {
		l := &log{dir: dir, acknowledged: acknowledged[path.Base(dir)]}
		entries, err := fs.ReadDir(files, dir+"/"+blocksFolder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if number := blockNumber(entry.Name()); number > 0 {
				l.blocks = append(l.blocks, &block{number: number})
			}
		}
		slices.SortFunc(l.blocks, func(a, b *block) int { return cmp.Compare(a.number, b.number) })
		logs, present[l.name()] = append(logs, l), true
	}
	for name, position := range acknowledged {
		if !present[name] {
			logs = append(logs, &log{dir: path.Join(Account, streamsFolder, name), acknowledged: position})
		}
	}
	return logs, nil
}

func (l *log) read(store string, b *block) (salvage, error) {
	data, err := os.ReadFile(filepath.Join(store, l.file(b)))
	if bytes.HasPrefix(data, []byte(compressed)) {
		return salvage{records: [][]byte{data}}, err
	}
	return salvageBlock(data, l.checksum(b)), err
}

// findings tells damage from the traces of a crash. A crash can tear the last write of the
// last block, but that write was never acknowledged.
func (l *log) findings() (found []Finding) {
	for _, file := range l.badFiles {
		found = append(found, Finding{Stream: l.name(), File: file})
	}
	cutShort := l.acknowledged > l.last()
	for i, b := range l.blocks {
		f := Finding{Stream: l.name(), File: l.file(b), Corrected: b.corrected, LostBefore: b.lostBefore}
		if final := i == len(l.blocks)-1; final && cutShort || !final && (b.torn || b.empty) {
			f.LostBefore = unbounded
		}
		if f.Corrected > 0 || f.LostBefore > 0 {
			found = append(found, f)
		}
	}
	if len(l.blocks) == 0 && cutShort {
		found = append(found, Finding{Stream: l.name(), File: l.dir, LostBefore: unbounded})
	}
	return found
}

// mend leaves only sound records. A stream that was cut short gets a placeholder at its
// acknowledged end, so that no position, and so no reader's cursor, comes to mean another message.
// A bad configuration is removed: whoever uses the stream or the consumer makes it again, over the same files.
func (l *log) mend(store string) error {
	dir := filepath.Join(store, l.dir)
	for _, file := range l.badFiles {
		if err := os.Remove(filepath.Join(store, file)); err != nil {
			return err
		}
	}
	if len(l.blocks) == 0 && l.acknowledged > 0 {
		first := &block{number: 1}
		if err := os.MkdirAll(filepath.Join(dir, blocksFolder), 0o700); err != nil {
			return err
		}
		return errors.Join(os.RemoveAll(filepath.Join(dir, stateFile)), writeSynced(filepath.Join(store, l.file(first)), placeholder(l.acknowledged, l.checksum(first))))
	}
	for i, b := range l.blocks {
		final := i == len(l.blocks)-1
		extend := final && l.acknowledged > l.last()
		if b.corrected == 0 && b.lostBefore == 0 && !b.torn && !extend && (final || !b.empty) {
			continue
		}
		if err := os.RemoveAll(filepath.Join(dir, stateFile)); err != nil {
			return err
		}
		saved, err := l.read(store, b)
		if err != nil {
			return err
		}
		if extend {
			saved.records = append(saved.records, placeholder(l.acknowledged, l.checksum(b)))
		}
		data, file := bytes.Join(saved.records, nil), filepath.Join(store, l.file(b))
		if b.corrected == 0 && b.lostBefore == 0 && !extend {
			err = os.Truncate(file, int64(len(data))) // unlike a rewrite, this works on a full disk
		} else {
			err = writeSynced(file, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
