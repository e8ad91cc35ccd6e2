// Package journal stores sessions in JetStream: their events, their snapshots and large
// objects, and an index of them all. Any number of nodes may share a store.
//
// Two ideas keep that safe. A write is fenced: it names the position of the last message
// that its writer knows of, and the server refuses it if another has come since. And work
// that takes several writes, a delete or an import, runs under a hold, which hides the
// session until the work is complete.
package journal

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync"

	"github.com/nats-io/nats.go"

	"harness-node/events"
)

const (
	// DefaultPrefix begins every subject, unless Options say otherwise.
	DefaultPrefix = "harness"
	// DefaultPartitions lets that many appends sync to disk at once.
	DefaultPartitions = 8
	// MaxPartitions is the most that a store may have.
	MaxPartitions = 32

	// maxMessageBytes is NATS's default limit, and headerRoom what we leave of it for headers.
	maxMessageBytes = 1 << 20
	headerRoom      = 4 << 10
)

var (
	// ErrFull means that the store has no room. What it acknowledged is safe.
	ErrFull = errors.New("the journal's disk or storage limit is full")
	// ErrUnavailable means that the store did not answer for longer than an
	// election takes. A write that ends so may still have been stored.
	ErrUnavailable = errors.New("the journal is unavailable")
	// ErrNewerFormat means that a later version made the store.
	ErrNewerFormat = errors.New("the store has a newer format than this version reads")
	// ErrBadCursor means that a cursor did not come from this store.
	ErrBadCursor = errors.New("the cursor is not valid")
)

// Options say which store to open. Partitions and Replicas count only when it is made.
type Options struct {
	// Prefix keeps installations apart on one NATS. The default is DefaultPrefix.
	Prefix string
	// Partitions defaults to DefaultPartitions.
	Partitions int
	// Replicas defaults to three where NATS is clustered, and else to one.
	Replicas int
	// Full, if set, reports that the server's disk is full. A write then fails at once, and not by timing out.
	Full func() bool
	// Acknowledged, if set, is told of each message as soon as the server has stored it.
	Acknowledged func(stream string, position uint64)
	// AwaitRoom, if set, comes before each message of a named object, and may hold it back.
	// That keeps the last of the disk for events.
	AwaitRoom func(ctx context.Context, sessionID string, bytes int) error
	// MakeRoom, if set, comes before each purge, and may refuse it. A purge writes a marker for each
	// message, and nats-server 2.15 locks the stream for good if that write meets a full disk.
	MakeRoom func() error
	// Alone says that no other Journal has the store open, so that this one knows of every write.
	Alone bool
	// CopyDir, if set, is a folder for a second copy of each table's rows, and of each bundle.
	// It is for a store that has one replica and one user.
	CopyDir string
	// Repairing, if set, reports that the store may have lost records, and has yet to be looked at.
	// A lapsed hold is left alone meanwhile, since the loss may have brought back an old one.
	Repairing func() bool
	// MaxBytes is what the streams share where the account requires each to have a limit.
	// The default is the account's own.
	MaxBytes int64
	Logger   *slog.Logger
}

// Journal is an open store. It is safe for concurrent use.
type Journal struct {
	prefix     string
	replicas   int
	options    Options
	partitions []*partition
	objects    *stream
	bundles    bundles
	// inlineBytes is the most that one message holds.
	inlineBytes int
	hub         *hub
	indexCache  *indexCache
	searchTexts searchTexts
	logger      *slog.Logger

	// running ends at Close.
	running    context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// partition holds the events and index entries of a share of the sessions.
type partition struct {
	number        int
	events, index *stream
}

var prefixPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,31}$`)

// CheckPrefix says why prefix cannot begin subjects and stream names, if it cannot.
func CheckPrefix(prefix string) error {
	if !prefixPattern.MatchString(prefix) {
		return fmt.Errorf("must be 1 to 32 lower-case letters, digits, - or _, not %q", prefix)
	}
	return nil
}

// Open opens the store, and makes it if it is not there. While a cluster is still
// forming, it waits until ctx ends. The index loads in the background.
func Open(ctx context.Context, nc *nats.Conn, opts Options) (*Journal, error) {
	j := &Journal{
		prefix:      cmp.Or(opts.Prefix, DefaultPrefix),
		inlineBytes: min(maxMessageBytes, int(nc.MaxPayload())) - headerRoom,
		options:     opts,
		hub:         newHub(nc),
		logger:      cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
	}
	if err := CheckPrefix(j.prefix); err != nil {
		return nil, fmt.Errorf("journal: prefix %w", err)
	}
	if opts.Partitions < 0 || opts.Partitions > MaxPartitions {
		return nil, fmt.Errorf("journal: partitions must be from 1 to %d, not %d", MaxPartitions, opts.Partitions)
	}
	if j.inlineBytes < headerRoom {
		return nil, fmt.Errorf("journal: NATS must be connected, with a max_payload of at least %d bytes", 2*headerRoom)
	}
	if err := j.openStreams(ctx, nc, opts); err != nil {
		return nil, fmt.Errorf("journal: %w", err)
	}
	j.bundles.copies = j.secondCopiesOf(j.bundles.stream)
	j.indexCache = newIndexCache(len(j.partitions))
	j.searchTexts.turn = make(chan struct{}, 1)

	ctx, j.stop = context.WithCancel(context.WithoutCancel(ctx))
	j.running = ctx
	for _, p := range j.partitions {
		j.background.Go(func() { j.followIndex(ctx, p) })
	}
	j.background.Go(func() { j.followBundles(ctx) })
	j.background.Go(func() { j.sweep(ctx) })
	j.background.Go(func() { j.hub.alertOnReconnect(ctx) })
	return j, nil
}

// Close ends the journal's background work. The connection stays open.
func (j *Journal) Close() {
	j.stop()
	j.background.Wait()
}

// Prefix is the first token of the store's subjects.
func (j *Journal) Prefix() string { return j.prefix }

// key is a session ID in its compact form.
type key [16]byte

const idPrefix = "ses_"

func (k key) String() string { return idPrefix + hex.EncodeToString(k[:]) }

// session is a well-formed session ID, with the partition that it falls in.
type session struct {
	id  string
	key key
	*partition
}

// locate is the only way from a caller's ID to a subject, so no ID can inject a token.
func (j *Journal) locate(id string) (session, error) {
	if !events.ValidSessionID(id) {
		return session{}, fmt.Errorf("session %.64q: %w", id, ErrNotFound)
	}
	s := session{id: id}
	_, err := hex.Decode(s.key[:], []byte(id[len(idPrefix):]))
	s.partition = j.partitionOf(s.key)
	return s, err
}

// partitionOf goes by the end of an ID, which is random whichever way the ID was made.
func (j *Journal) partitionOf(k key) *partition {
	return j.partitions[binary.BigEndian.Uint32(k[12:])%uint32(len(j.partitions))]
}

// eventFilter matches the session's events.
func (s session) eventFilter() string { return s.events.root + s.id + ".>" }

// objectFilter matches the session's objects.
func (j *Journal) objectFilter(s session) string { return j.objects.root + s.id + ".>" }

// entrySubject holds the session's index entry.
func (s session) entrySubject() string { return s.index.root + s.id }
