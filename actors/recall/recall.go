// Package recall is the tool with which a model searches and reads what has left its
// context: compacted messages, and the whole of outputs that were cut.
package recall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"

	"harness-node/actors/session"
	"harness-node/compaction"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/tool"
)

const (
	// maxMatches is how many matches one search shows, and snippetBytes how much of each.
	maxMatches   = 10
	snippetBytes = 400
	// framing is the room that a result keeps for its own first line.
	framing = 160
	// defaultRange is how many bytes of a text are read if the call does not say.
	defaultRange = 48_000
)

// Store is the part of the journal that holds a session's past.
type Store interface {
	Read(ctx context.Context, sessionID string, after journal.Position) iter.Seq2[journal.Record, error]
	Get(ctx context.Context, sessionID string, seq uint64) (journal.Record, error)
	GetObject(ctx context.Context, sessionID, name string) ([]byte, error)
}

// New returns the tool.
func New(store Store) tool.Tool {
	return tool.New(session.RecallTool,
		"Search what you no longer see (compacted messages, cut tool outputs) for the words in query; or read one by handle, from a byte offset.",
		func(ctx context.Context, call tool.Call, args arguments) (tool.Result, error) {
			text, err := past{store, call.SessionID}.recall(ctx, args, call.Room-framing)
			return tool.Result{Text: text, Paged: true}, err
		}).ReadOnly()
}

// past is everything that one session has stored.
type past struct {
	store     Store
	sessionID string
}

var outputHandle = regexp.MustCompile(`^` + compaction.OutputHandlePrefix + `[0-9a-f]{16}$`)

type arguments struct {
	Query  string `json:"query,omitzero"`
	Handle string `json:"handle,omitzero"`
	// Offset is in bytes with a handle, and in matches with a query.
	Offset int `json:"offset,omitzero"`
	Limit  int `json:"limit,omitzero"`
}

// recall answers in at most room characters, so that its result is never itself cut.
func (p past) recall(ctx context.Context, args arguments, room int) (string, error) {
	switch {
	case args.Offset < 0 || args.Limit < 0:
		return "", errors.New("offset and limit must not be negative")
	case args.Handle != "":
		return p.readRange(ctx, args, room)
	case strings.TrimSpace(args.Query) != "":
		return p.search(ctx, args, room)
	}
	return "", errors.New("give a query or a handle")
}

func (p past) readRange(ctx context.Context, args arguments, room int) (string, error) {
	whole, err := p.readHandle(ctx, args.Handle)
	if errors.Is(err, journal.ErrNotFound) {
		return "", fmt.Errorf("nothing has the handle %q", args.Handle)
	} else if err != nil {
		return "", err
	}
	start := min(args.Offset, len(whole))
	end := start + min(len(whole)-start, cmp.Or(args.Limit, defaultRange), room)
	for events.TextLen(whole[start:end]) > room {
		end -= (end-start)/8 + 1
	}
	return fmt.Sprintf("Bytes %d to %d of %d:\n%s", start, end, len(whole), whole[start:end]), nil
}

func (p past) readHandle(ctx context.Context, handle string) (string, error) {
	if outputHandle.MatchString(handle) {
		data, err := p.store.GetObject(ctx, p.sessionID, handle)
		return string(data), err
	}
	seq, ok := events.MessageSeq(handle)
	if !ok {
		return "", journal.ErrNotFound
	}
	record, err := p.store.Get(ctx, p.sessionID, seq)
	if err != nil {
		return "", err
	}
	e, err := record.Event()
	switch body := e.Body.(type) {
	case *events.MessageAdded:
		return compaction.Render(body.Message), nil
	case *events.InputQueued:
		return events.TextOf(body.Parts), nil
	}
	return "", cmp.Or(err, journal.ErrNotFound)
}
