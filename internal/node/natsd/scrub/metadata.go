package scrub

import (
	"bytes"
	"encoding/hex"
	"io/fs"
	"os"
	"path"
	"regexp"
)

const (
	configFile = "meta.inf"
	configSum  = "meta.sum"
	// peersFile has no checksum. It holds the group's size, a count, that many IDs and two bytes more.
	peersFile   = "peers.idx"
	peerIDBytes = 8
)

var snapshotName = regexp.MustCompile(`^snap\.\d+\.\d+$`)

// badMetadata returns the log's damaged files other than blocks, where the server does not get over
// them. It passes over a stream with a bad configuration, stops one whose consumer has one, and does
// not start a Raft group with a bad snapshot or list of peers. It does get over a bad stateFile, term or commit.
func (l *log) badMetadata(store string) (bad []string) {
	files := os.DirFS(store)
	check := func(file string, sound func(data []byte) bool) {
		if data, err := fs.ReadFile(files, file); err == nil && !sound(data) {
			bad = append(bad, file)
		}
	}
	// A crash as a configuration is made leaves no checksum, which is no damage.
	checkConfig := func(dir, key string) {
		check(dir+"/"+configFile, func(config []byte) bool {
			stored, err := fs.ReadFile(files, dir+"/"+configSum)
			return err != nil || hex.EncodeToString(checksumOf(key, config)) == string(stored)
		})
	}
	if l.isStream() {
		checkConfig(l.dir, l.name())
		consumers, _ := fs.ReadDir(files, path.Join(l.dir, ConsumersFolder))
		for _, consumer := range consumers {
			checkConfig(path.Join(l.dir, ConsumersFolder, consumer.Name()), l.name()+"/"+consumer.Name())
		}
		return bad
	}
	check(l.dir+"/"+peersFile, soundPeers)
	snapshots, _ := fs.ReadDir(files, l.dir+"/snapshots")
	for _, snapshot := range snapshots {
		if snapshotName.MatchString(snapshot.Name()) {
			check(l.dir+"/snapshots/"+snapshot.Name(), func(data []byte) bool {
				end := len(data) - checksumBytes
				return end > 0 && bytes.Equal(checksumOf(l.name(), data[:end]), data[end:])
			})
		}
	}
	return bad
}

func checksumOf(key string, data []byte) []byte {
	sum := newChecksum(key)
	sum.Write(data)
	return sum.Sum(nil)
}

func soundPeers(data []byte) bool {
	return len(data) >= 8 && uint64(len(data)) == 8+peerIDBytes*uint64(le.Uint32(data[4:]))+2
}
