// Package actors runs sessions, and does all of their I/O. Each session has one actor,
// which carries out what the pure core in package session decides. The Supervisor
// starts, finds and restarts the actors.
package actors

import (
	"context"
	"iter"
	"log/slog"

	"harness-node/actors/backlog"
	"harness-node/actors/budget"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/providers"
	"harness-node/tool"
)

// Log stores each session's events.
type Log interface {
	// Append stores e if the session's last event is at after, else returns journal.ErrFenced.
	Append(ctx context.Context, e events.Event, after journal.Position) (journal.Position, error)
	// Read yields the session's events behind after, up to the last one.
	Read(ctx context.Context, sessionID string, after journal.Position) iter.Seq2[journal.Record, error]
	// Get returns the event numbered seq.
	Get(ctx context.Context, sessionID string, seq uint64) (journal.Record, error)
	// Last returns the session's last event.
	Last(ctx context.Context, sessionID string, options ...journal.ReadOption) (journal.Record, error)
}

// Snapshots keeps the latest snapshot of each session.
type Snapshots interface {
	SaveSnapshot(ctx context.Context, sessionID string, snapshot journal.Snapshot) error
	LoadSnapshot(ctx context.Context, sessionID string) (journal.Snapshot, error)
}

// Objects keeps a session's large values by name.
type Objects interface {
	PutObject(ctx context.Context, sessionID, name string, data []byte) error
	GetObject(ctx context.Context, sessionID, name string) ([]byte, error)
}

// Index lists sessions, and marks those that need a node.
type Index interface {
	// PutEntry stores the entry if the current one is at over, else returns journal.ErrFenced.
	PutEntry(ctx context.Context, entry journal.Entry, over journal.Revision) (journal.Revision, error)
	// AddEntry stores the entry unless the session has one. It returns journal.ErrFenced if the session is being deleted.
	AddEntry(ctx context.Context, entry journal.Entry) error
	// SetCachedSummary has this node's lists go by now until the next PutEntry, with no write.
	SetCachedSummary(sessionID string, now journal.Summary)
	DeleteEntry(ctx context.Context, sessionID string) error
	// Pack stores a new session's first event and its entry in little room. It returns
	// journal.ErrFenced if the ID is taken, and may return journal.ErrTooLargeToPack.
	Pack(ctx context.Context, first events.Event, entry journal.Entry) error
	// CatchUp returns once TakeMarks has all that was written before, through any node.
	CatchUp(ctx context.Context) error
	// TakeMarks returns the marks that have changed since the last call, and whether the whole index has been read.
	TakeMarks() (marks []journal.Mark, loaded bool)
}

// Store is everything that sessions keep.
type Store interface {
	Log
	Snapshots
	Objects
	Index
}

// Models reaches every configured model, by its "provider/model" name.
type Models interface {
	providers.Provider
	// Discover asks the provider about a model, if it has not lately. Failure is not an error.
	Discover(ctx context.Context, model string)
	// Info returns what is known so far, without waiting.
	Info(model string) providers.Info
}

// Workspaces gives sessions their files and tools.
type Workspaces interface {
	// Open readies the session's files, as of checkpoint if it is a managed workspace.
	Open(ctx context.Context, sessionID string, place events.Place, checkpoint string) (Workspace, error)
	// StopJobs ends the session's background jobs, which outlive a Workspace.
	StopJobs(sessionID string)
	// HasJobs reports whether any of them is running.
	HasJobs(sessionID string) bool
	// Jobs has the start of the command of each that is.
	Jobs(sessionID string) []string
	// Revert undoes the changes to a workdir of a session that has reached checkpoint. It returns
	// the checkpoint afterwards, which is empty if it could not begin.
	Revert(ctx context.Context, sessionID, workdir, checkpoint string) (done events.Reverted, after string, err error)
}

// Workspace runs one session's tools. When a ctx ends, so does whatever runs under it.
type Workspace interface {
	Evidence
	// Run runs a call. A failure is an output with IsError set. Read-only calls may overlap.
	Run(ctx context.Context, call tool.Call) tool.Result
	// Check runs a goal's check. The error means that it could not be started.
	Check(ctx context.Context, command string) (output tool.Result, passed bool, err error)
	// AwaitJob returns when a background job has ended, or at once if there is no such job.
	AwaitJob(ctx context.Context, job string) tool.Result
	// Checkpoint saves a managed workspace. The ID is empty if nothing changed or
	// nothing is kept; the note tells the model what was left out.
	Checkpoint(ctx context.Context) (id, note string, err error)
	Close()
}

// Peers is what a node knows of the others.
type Peers interface {
	backlog.Peers
	// Alone reports whether no other node can ever share the store.
	Alone() bool
}

// NoPeers is the Peers of a lone node.
type NoPeers struct{}

// Alive is false: whoever wrote before this node has stopped.
func (NoPeers) Alive(events.NodeID) bool { return false }

// Chosen is true, since there is nobody else to choose.
func (NoPeers) Chosen(journal.Mark) bool { return true }

// HasRoom is true, which leaves it to the node's own count.
func (NoPeers) HasRoom(string) bool { return true }

// Alone is true.
func (NoPeers) Alone() bool { return true }

// Family connects a session to its parent and children, wherever they run.
// Every method may be called again after a crash, with no further effect.
type Family interface {
	// StartChild creates the child from parent's setup, with a copy of its files, and sets its goal.
	StartChild(ctx context.Context, parentID string, parent events.SessionCreated, child events.Child) error
	// Send gives a command to another session.
	Send(ctx context.Context, sessionID string, command session.Command) error
	// FetchWork puts a child's changes in files that the parent's tools can read.
	FetchWork(ctx context.Context, parentID, childID string) (ChildWork, error)
}

// ChildWork is what a sub-goal changed. It is zero if that is nothing.
type ChildWork struct {
	// Files are paths, each behind the kind of its change.
	Files []string
	// Patch and MergeScript are paths. The script merges the children whose IDs it is given.
	Patch, MergeScript string
}

// Preparer makes the workspaces of submitted sessions, and pushes their changes.
type Preparer interface {
	// Prepare may be called again after a crash. A refusal pauses the goal, unless
	// it is of the kind Unavailable; after any other error there is another try.
	Prepare(ctx context.Context, sessionID string, setup events.SessionCreated) (events.SessionPrepared, error)
	// Prepared says that a session will not need its repository again.
	Prepared(ctx context.Context, sessionID string)
	// Push may be called again too, and fails as Prepare does. It returns no commit if nothing has changed.
	Push(ctx context.Context, sessionID string, push session.Push) (commit string, err error)
}

// Config is what a Supervisor works with.
type Config struct {
	Node       events.NodeID
	Store      Store
	Models     Models
	Workspaces Workspaces
	Family     Family
	Preparer   Preparer
	// Settings are the operator's; a session's project settings lie over them.
	Settings events.Settings
	// Gate may be nil: no call needs approval.
	Gate  session.Gate
	Peers Peers
	// Capacity is how many sessions may work on this node at once. Zero is no limit.
	Capacity int
	// Limits, if set, gives the limits that a payer's sessions share, and Ledger keeps them to those.
	// It is called often, so it has to answer from memory.
	Limits func(events.Payer) []budget.Limit
	Ledger *budget.Ledger
	// Live, if set, is given streamed text for the sessions that Watched accepts.
	Live    func(events.Delta)
	Watched func(sessionID string) bool
	// Observe, if set, sees each event after it is stored. It must not block.
	Observe func(events.Event)
	Logger  *slog.Logger
	// SnapshotEvery is how many events lie between two snapshots of a running session. Zero means 1,000.
	SnapshotEvery uint64
}
