// Package storetest lets tests damage a store's files and fill its disk.
package storetest

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"harness-node/internal/util/must"
)

// Harm changes the bytes of a file, at an offset.
type Harm func(data []byte, at int) []byte

// Flip flips one bit.
func Flip(data []byte, at int) []byte {
	data[at] ^= 1
	return data
}

// Smash changes more than can be corrected.
func Smash(data []byte, at int) []byte {
	data[at] ^= 0xff
	return data
}

// Cut ends the file.
func Cut(data []byte, at int) []byte { return data[:at] }

// Blocks lists the files that hold the messages of a data folder's streams whose names contain part.
func Blocks(dataDir, part string) (files []string) {
	must.Do(filepath.WalkDir(dataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "damaged" || entry.Name() == "workspaces") {
			return fs.SkipDir
		}
		stream := filepath.Dir(filepath.Dir(path))
		if filepath.Ext(path) == ".blk" && filepath.Base(filepath.Dir(stream)) == "streams" && strings.Contains(filepath.Base(stream), part) {
			files = append(files, path)
		}
		return err
	}))
	return files
}

// Damage harms the first of those files that holds text, at the text's last occurrence, and returns its path.
func Damage(t testing.TB, dataDir, part, text string, harm Harm) string {
	t.Helper()
	for _, file := range Blocks(dataDir, part) {
		data := must.Get(os.ReadFile(file))
		if at := bytes.LastIndex(data, []byte(text)); at >= 0 {
			must.Do(os.WriteFile(file, harm(data, at), 0o600))
			return file
		}
	}
	t.Fatalf("no stream with %q in its name holds %q", part, text)
	return ""
}
