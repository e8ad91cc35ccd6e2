// Package recall is the tool with which a model searches and reads what has left its
// context: compacted messages, and the whole of outputs that were cut.
package recall

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"harness-node/actors/session"
	"harness-node/compaction"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/util/excerpt"
	"harness-node/tool"
)

const (
	// maxMatches is how many matches one search shows, and snippetBytes how much of each.
	maxMatches   = 10
	snippetBytes = 400
	// framing is the room that a result keeps for its own first line.
	framing = 120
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
		"Search all earlier messages and full tool outputs, compacted ones too, for the words in query; or read one by handle, from a byte offset.",
		func(ctx context.Context, call tool.Call, args arguments) (tool.Result, error) {
			text, err := past{store, call.SessionID}.recall(ctx, args, call.Room-framing)
			return tool.Result{Text: text}, err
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
	end := start + min(len(whole)-start, cmp.Or(args.Limit, room), room)
	for events.NewText(whole[start:end]).Len() > room {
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

// search lists the texts that hold every word of the query, newest first.
func (p past) search(ctx context.Context, args arguments, room int) (string, error) {
	query := newQuery(args.Query)
	var matches []string
	consider := func(handle, text string) {
		if at, snippet, ok := query.find(text); ok {
			matches = append(matches, fmt.Sprintf("%s at offset %d:\n%s\n", handle, at, excerpt.Quote(snippet)))
		}
	}
	searched := map[string]bool{}
	for record, err := range p.store.Read(ctx, p.sessionID, 0) {
		if err != nil {
			return "", err
		}
		m, ok := query.candidate(record)
		if !ok {
			continue
		}
		consider(m.ID, compaction.Render(m))
		for _, part := range m.Parts {
			if part.Handle == "" || searched[part.Handle] {
				continue
			}
			whole, err := p.readHandle(ctx, part.Handle)
			if err != nil {
				return "", err
			}
			searched[part.Handle] = true
			consider(part.Handle, whole)
		}
	}
	slices.Reverse(matches)
	return page(matches, args.Offset, room), nil
}

func page(matches []string, offset, room int) string {
	if offset >= len(matches) {
		return fmt.Sprintf("%d matches.", len(matches))
	}
	text, end := matches[offset], offset+1
	for ; end < min(len(matches), offset+maxMatches) && events.NewText(text+matches[end]).Len() <= room; end++ {
		text += matches[end]
	}
	return fmt.Sprintf("Matches %d to %d of %d, newest first (offset skips matches):\n%s", offset+1, end, len(matches), excerpt.Head(text, room))
}

// query is a search, in lower case.
type query struct {
	phrase string
	words  []string
	// escaped are the words as they stand in an event's JSON.
	escaped [][]byte
}

func newQuery(text string) query {
	q := query{phrase: strings.ToLower(strings.TrimSpace(text))}
	q.words = strings.Fields(q.phrase)
	for _, word := range q.words {
		literal := events.NewText(word).JSON()
		q.escaped = append(q.escaped, []byte(literal[1:len(literal)-1]))
	}
	return q
}

// candidate decodes a record only if its bytes hold every word or point to a stored text.
func (q query) candidate(record journal.Record) (events.Message, bool) {
	if record.Type != events.TypeMessage {
		return events.Message{}, false
	}
	if !bytes.Contains(record.Data, []byte(`"handle":`)) {
		lower := bytes.ToLower(record.Data)
		for i, word := range q.escaped {
			// In a call's arguments a word is escaped only once, and so stands as it is.
			if !bytes.Contains(lower, word) && !bytes.Contains(lower, []byte(q.words[i])) {
				return events.Message{}, false
			}
		}
	}
	e, err := record.Event()
	added, ok := e.Body.(*events.MessageAdded)
	if err != nil || !ok {
		return events.Message{}, false
	}
	// A search would otherwise find itself.
	added.Message.Parts = slices.DeleteFunc(added.Message.Parts, func(p events.Part) bool { return p.Name == session.RecallTool })
	return added.Message, true
}

// find returns the text around the phrase or, failing that, the first word.
func (q query) find(text string) (offset int, snippet string, ok bool) {
	lower := strings.ToLower(text)
	at := strings.Index(lower, q.phrase)
	if at < 0 {
		if slices.ContainsFunc(q.words, func(word string) bool { return !strings.Contains(lower, word) }) {
			return 0, "", false
		}
		at = strings.Index(lower, q.words[0])
	}
	if len(lower) != len(text) { // lowering changed some widths, so count in runes
		at = len(string([]rune(text)[:len([]rune(lower[:at]))]))
	}
	start := min(len(text), max(0, at-snippetBytes/4))
	return start, text[start:min(len(text), start+snippetBytes)], true
}
