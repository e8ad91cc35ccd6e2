//go:build unix

package workspace

import (
	"crypto/rand"
	"fmt"
	"testing"

	"harness-node/actors"
	"harness-node/internal/util/must"
)

// BenchmarkLargeWorkspace works on 10,000 files of 2,000 bytes, in 100 folders.
func BenchmarkLargeWorkspace(b *testing.B) {
	c := newCluster(b)
	m, other := c.node(), c.node()
	s, edits := start(b, m, ""), 0
	edit := func() {
		s.write(fmt.Sprintf("folder%d/file%d", edits%100, edits/100%100), noise(2000))
		edits++
	}
	for range 10_000 {
		edit()
	}
	s.save()
	s.save() // which begins to watch
	measure := func(name string, before, do func()) {
		b.Run(name, func(b *testing.B) {
			c.store.reset()
			for b.Loop() {
				b.StopTimer()
				before()
				b.StartTimer()
				do()
			}
			b.ReportMetric(float64(c.store.bytes.Load())/float64(b.N), "uploaded-B/op")
			b.ReportMetric(float64(c.store.puts.Load()+c.store.gets.Load())/float64(b.N), "objects/op")
		})
	}
	remove := func() { must.Do(other.Remove(s.id)) }
	restore := func() { must.Get(other.Open(b.Context(), s.id, s.place, s.checkpoint)).Close() }
	measure("first", func() {}, func() { must.Get(m.saveWhole(b.Context(), s.id, "repo", s.dir, m.scratchDir())) })
	measure("restore", remove, restore)
	measure("unchanged", func() {}, func() { s.save() })
	measure("edit", edit, func() { s.save() })

	// A long history is made without walking the folder at each step.
	tracked := s.Workspace.(*workspace).local.tracker
	for _, p := range tracked.saved.tree().paths()[:2000] {
		if e := tracked.saved.at(p); e.Kind == kindFile {
			packer := newPacker(b.Context(), tracked.blobs, &checkpoint{})
			e.Chunks = must.Get(packer.add(rand.Reader, 2000))
			must.Do(packer.finish())
			must.Do(tracked.saved.extend(b.Context(), tracked.blobs, tree{p: e}))
		}
	}
	s.checkpoint = tracked.saved.id()
	measure("restore-after-2000", remove, restore)
}

// BenchmarkStep is a call of bash and its checkpoint, in folders of 100 files each. A session that
// began empty has made the files itself.
func BenchmarkStep(b *testing.B) {
	for _, files := range []int{10, 5000, 50_000} {
		for _, kind := range []string{"empty", "repo", "workdir"} {
			b.Run(fmt.Sprintf("%s/%d", kind, files), func(b *testing.B) {
				c := newCluster(b)
				s := start(b, c.node(), "")
				if kind != "empty" {
					s = startIn(b, c.node(), c.project("git init -q"))
				}
				for i := range files {
					s.write(fmt.Sprintf("folder%d/file%d", i/100, i), noise(200))
				}
				if kind == "repo" {
					shell(b, s.dir, "git -c core.looseCompression=0 add .; git -c gc.auto=0 commit -qm files")
					s = makeSession(b, c.node(), Recipe{Repo: s.dir})
				}
				for _, command := range []string{"true", "echo more >>folder0/file0"} {
					step := func() {
						if result := s.call("bash", fmt.Sprintf(`{"command":%q}`, command)); result.IsError {
							b.Fatal(result.Text)
						}
						s.save()
					}
					step()
					step()
					b.Run(command[:4], func(b *testing.B) {
						for b.Loop() {
							step()
						}
					})
				}
			})
		}
	}
}

// BenchmarkLargeWorkdir works on 50,000 files of 2,000 bytes, in 500 folders.
func BenchmarkLargeWorkdir(b *testing.B) {
	c := newCluster(b)
	m, dir := c.node(), c.project("")
	s := startIn(b, m, dir)
	for i := range 50_000 {
		s.write(fmt.Sprintf("folder%d/file%d", i%500, i), noise(2000))
	}
	measure := func(name string, do func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				do()
			}
		})
	}
	look := func(s *session) { must.Do(s.opened().history.look(b.Context())) }
	measure("first", func() { look(startIn(b, c.node(), dir)) })
	look(s)
	measure("next-session", func() { look(startIn(b, m, dir)) })
	measure("next-goal", func() { s.baseline(); look(s) })
	baseline := s.baseline()
	s.work("echo new >folder0/file0")
	measure("compare", func() { s.compare(baseline) })
	measure("trial", func() {
		_, _, err := s.opened().Try(b.Context(), actors.Trial{Command: "true", Baseline: baseline, Reset: []string{"folder0/file0"}})
		must.Do(err)
	})
}
