//go:build linux

package integration

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"harness-node/internal/node/storetest"
	"harness-node/internal/util/must"
)

// mountDisks gives each node a small disk of its own, if the test has the right to mount.
func (f *fleet) mountDisks(mib int) {
	for _, n := range f.nodes {
		disk := filepath.Join(n.home, "disk")
		must.Do(os.Mkdir(disk, 0o700))
		if err := storetest.MountDisk(f.t, disk, mib); err != nil {
			f.t.Logf("no disk will be filled, since none can be mounted: %v", err)
			return
		}
		n.disk, n.dir = disk, filepath.Join(disk, "data")
	}
}

// fillDisk keeps a node's disk full for a time, during which the node has to say that it is not ready.
func (n *node) fillDisk(length time.Duration) {
	if n.disk == "" {
		return
	}
	defer storetest.Fill(n.t, n.disk)()
	eventually(n.t, n.name+" is not ready", func() bool {
		ctx, cancel := context.WithTimeout(n.t.Context(), time.Second)
		defer cancel()
		_, err := n.Health(ctx)
		return err != nil
	})
	time.Sleep(length)
}

// flipBits flips two neighbouring bits in one file of a stopped node's journal, which is
// more than can be corrected, and one bit in each of the others.
func (n *node) flipBits(random *rand.Rand) {
	files := slices.DeleteFunc(storetest.Blocks(n.dir, "JOURNAL"), func(file string) bool { return must.Get(os.Stat(file)).Size() == 0 })
	random.Shuffle(len(files), func(a, b int) { files[a], files[b] = files[b], files[a] })
	for i, file := range files {
		data, bits := must.Get(os.ReadFile(file)), byte(1)
		if i == 0 {
			bits = 3
		}
		data[random.IntN(len(data))] ^= bits << random.IntN(7)
		must.Do(os.WriteFile(file, data, 0o600))
	}
}
