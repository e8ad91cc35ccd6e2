package upkeep

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/background"
	"harness-node/internal/node/cluster"
	"harness-node/internal/node/disk"
	"harness-node/internal/node/natsd"
	"harness-node/internal/node/store"
	"harness-node/internal/sandbox/workspace"
	"harness-node/internal/util/clock"
)

const (
	// diskPoll lets a command that writes a gigabyte a second be stopped within the margin.
	diskPoll = 100 * time.Millisecond
	// restartLimit bounds the wait for a server that has been given room to start again.
	restartLimit = 30 * time.Second
)

// DiskGuard acts when the node's disk is short of room: it suspends the node's work,
// stops the session that is filling the disk, and sees that the journal can still be written.
type DiskGuard struct {
	Space *disk.Space
	// Reserves says that the store is on this disk, so that room is reserved for it.
	Reserves bool
	// Needed reports whether the store cannot be written without this disk.
	Needed     func() bool
	Link       *natsd.Link
	Store      store.Store
	Supervisor *actors.Supervisor
	Cluster    cluster.Cluster
	Workspaces *workspace.Manager
	// WorkspacesDir has a folder for each session that has run on this node.
	WorkspacesDir string
	Log           *slog.Logger

	// released and steppedDown say what has been done since the disk became short.
	released, steppedDown   bool
	nextSearch, nextReserve time.Time
	// since is the time from which a session's writes count against it.
	since time.Time
}

// Start begins to watch the disk.
func (g *DiskGuard) Start(jobs *background.Jobs) { jobs.Every(diskPoll, "guarding the disk", g.check) }

func (g *DiskGuard) check(ctx context.Context) error {
	usage := g.Space.Usage()
	g.since = g.Space.DecliningSince(usage)
	if usage.Short(g.Supervisor.Suspended()) || g.Link.Broken() {
		return g.shed(ctx, usage)
	}
	if g.Supervisor.Suspended() {
		g.released, g.steppedDown = false, false
		g.Supervisor.Suspend(false)
		g.Log.Info("the disk has room again, and work goes on")
	}
	if !g.Reserves || time.Now().Before(g.nextReserve) {
		return nil
	}
	if err := g.Space.Reserve(); err != nil {
		g.nextReserve = time.Now().Add(time.Minute)
		return fmt.Errorf("no room is reserved for the journal: %w", err)
	}
	return nil
}

// shed takes its steps in an order that needs no write until there is room for one, and
// gives none of the reserve to a command that is still filling the disk.
func (g *DiskGuard) shed(ctx context.Context, usage disk.Usage) error {
	// The search comes first, since a clone or a setup that is cancelled removes its files.
	filler, found := g.findFiller(ctx, g.activeSessions(), usage)
	if !g.Supervisor.Suspended() {
		g.Supervisor.Suspend(true)
		g.Cluster.Announce()
		g.Log.Error("the disk is full, so this node starts no work until it has room", "free_mib", usage.Free>>20)
	}
	var err error
	if found {
		err = g.halt(ctx, filler)
	}
	if !g.released && g.Needed() && g.Space.Usage().Exhausted() {
		g.released = true
		g.Space.ReleaseSpare()
	}
	if !g.Needed() && g.Space.Usage().Gone() {
		g.Link.StopReplica()
	}
	if found {
		return errors.Join(err, g.pause(ctx, filler))
	}
	if !g.steppedDown && !g.Link.Broken() {
		g.steppedDown = true
		_ = g.Link.StepDown(ctx) // it only spares the others an election, should this server fail
	}
	return nil
}

// activeSessions lists those that may be writing to this disk.
func (g *DiskGuard) activeSessions() (ids []string) {
	folders, _ := os.ReadDir(g.WorkspacesDir)
	for _, folder := range folders {
		if id := folder.Name(); events.ValidSessionID(id) && (g.Supervisor.Holds(id) || g.Workspaces.HasJobs(id)) {
			ids = append(ids, id)
		}
	}
	return ids
}

// filler is a session, with the bytes that it has lately written.
type filler struct {
	id    string
	bytes int64
	// discard says that the node's own folder for the session holds enough of them to be worth deleting.
	discard bool
}

// findFiller returns the session that has lately written the most, if that is at least half of
// the margin. Otherwise something else has filled the disk, and no session is to blame.
func (g *DiskGuard) findFiller(ctx context.Context, active []string, usage disk.Usage) (worst filler, found bool) {
	began := time.Now()
	if began.Before(g.nextSearch) || !usage.Short(true) {
		return worst, false
	}
	blame := usage.Margin() / 2
	var deleted []disk.OpenDeleted
	if len(active) > 0 {
		deleted = disk.FindOpenDeleted(usage, g.since)
	}
	for _, id := range active {
		own := disk.WrittenSince(filepath.Join(g.WorkspacesDir, id), g.since)
		bytes := own + g.Space.StoredLately(id) + g.writtenInWorkdir(ctx, id, usage)
		for _, file := range deleted {
			if file.Under(id) {
				bytes += file.Bytes
			}
		}
		if bytes > worst.bytes {
			worst = filler{id, bytes, own >= blame}
		}
	}
	g.nextSearch = time.Now().Add(4 * time.Since(began)) // large workspaces take long to walk
	return worst, worst.bytes >= blame
}

// writtenInWorkdir counts a workdir only if it is on a disk of the same size, and so most likely on the same one.
func (g *DiskGuard) writtenInWorkdir(ctx context.Context, id string, usage disk.Usage) int64 {
	ctx, cancel := context.WithTimeout(ctx, diskPoll)
	defer cancel()
	entry, _, err := g.Store.GetEntry(ctx, id)
	if err != nil || entry.Session.Workdir == "" {
		return 0
	}
	if theirs, err := disk.Measure(entry.Session.Workdir); err != nil || theirs.Total != usage.Total {
		return 0
	}
	return disk.WrittenSince(entry.Session.Workdir, g.since)
}

// halt ends a session's commands and jobs, and frees what it holds on this node. It writes nothing.
func (g *DiskGuard) halt(ctx context.Context, f filler) error {
	g.Log.Error("stopping a session that is filling the disk", "session", f.id, "written_mib", f.bytes>>20)
	if err := g.Supervisor.Evict(ctx, f.id); err != nil || !f.discard {
		return err
	}
	return g.Workspaces.Remove(f.id)
}

func (g *DiskGuard) pause(ctx context.Context, f filler) error {
	stop := session.StopForDisk{Detail: fmt.Sprintf("it was filling the node's disk, with %d MiB", f.bytes>>20)}
	if f.discard {
		stop.Detail += "; what it had on the node and in no checkpoint was deleted"
	}
	return g.WithRoom(ctx, func() error {
		_, err := g.Cluster.Send(ctx, f.id, "", stop)
		return err
	})
}

// WithRoom runs a write that has to succeed on a full disk, as a deletion does. If the
// journal has no room for it, it gets some of the reserve. The write may be run twice.
func (g *DiskGuard) WithRoom(ctx context.Context, write func() error) error {
	if err := g.restoreWrites(ctx); err != nil {
		return err
	}
	err := write()
	if err == nil || !errors.Is(err, journal.ErrFull) && !g.Link.Broken() {
		return err
	}
	if err := g.restoreWrites(ctx); err != nil {
		return err
	}
	return write()
}

// restoreWrites returns once a server that has met a full disk is running again.
func (g *DiskGuard) restoreWrites(ctx context.Context) error {
	if !g.Link.Broken() || !g.Needed() {
		return nil
	}
	if g.Space.Usage().Exhausted() {
		g.Space.Release()
	}
	for giveUp := time.Now().Add(restartLimit); g.Link.Broken() || !g.Link.Conn.IsConnected(); {
		if time.Now().After(giveUp) || g.Space.Usage().Free == 0 {
			return journal.ErrFull
		}
		if err := clock.Sleep(ctx, diskPoll); err != nil {
			return err
		}
	}
	return nil
}
