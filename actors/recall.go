package actors

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/util/excerpt"
)

const (
	// maxMatches is how many matches one search shows, and snippetBytes how much of each.
	maxMatches   = 10
	snippetBytes = 400
	// recallFraming is the room that a result keeps for its own first line.
	recallFraming = 120
)

var recallSpec = events.ToolSpec{
	Name:        "recall",
	Description: events.NewText("Search all earlier messages and full tool outputs, compacted ones too, for the words in query; or read one by handle, from a byte offset."),
	Schema:      jsontext.Value(`{"type":"object","properties":{"query":{"type":"string"},"handle":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"}}}`),
	ReadOnly:    true,
}

var outputHandle = regexp.MustCompile(`^` + compaction.OutputHandlePrefix + `[0-9a-f]{16}$`)

type recallArguments struct {
	Query  string `json:"query"`
	Handle string `json:"handle"`
	// Offset is in bytes with a handle, and in matches with a query.
	Offset int `json:"offset"`
	Limit  int `json:"limit"`
}

// recall answers in at most room characters, so that its result is never itself cut.
func recall(ctx context.Context, env taskEnv, call events.ToolCall, room int) events.ToolOutput {
	args, err := arguments[recallArguments](call)
	var text string
	switch {
	case err != nil:
	case args.Offset < 0 || args.Limit < 0:
		err = errors.New("offset and limit must not be negative")
	case args.Handle != "":
		text, err = env.readRange(ctx, args, room-recallFraming)
	case strings.TrimSpace(args.Query) != "":
		text, err = env.search(ctx, args, room-recallFraming)
	default:
		err = errors.New("give a query or a handle")
	}
	if err != nil {
		return events.ToolOutput{Text: err.Error(), IsError: true}
	}
	return events.ToolOutput{Text: text}
}

func (env taskEnv) readRange(ctx context.Context, args recallArguments, room int) (string, error) {
	whole, err := env.readHandle(ctx, args.Handle)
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

func (env taskEnv) readHandle(ctx context.Context, handle string) (string, error) {
	if outputHandle.MatchString(handle) {
		data, err := env.Store.GetObject(ctx, env.sessionID, handle)
		return string(data), err
	}
	seq, ok := events.MessageSeq(handle)
	if !ok {
		return "", journal.ErrNotFound
	}
	record, err := env.Store.Get(ctx, env.sessionID, seq)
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
func (env taskEnv) search(ctx context.Context, args recallArguments, room int) (string, error) {
	query := newQuery(args.Query)
	var matches []string
	consider := func(handle, text string) {
		if at, snippet, ok := query.find(text); ok {
			matches = append(matches, fmt.Sprintf("%s at offset %d:\n%s\n", handle, at, excerpt.Quote(snippet)))
		}
	}
	searched := map[string]bool{}
	for record, err := range env.Store.Read(ctx, env.sessionID, 0) {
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
			whole, err := env.readHandle(ctx, part.Handle)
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
	added.Message.Parts = slices.DeleteFunc(added.Message.Parts, func(p events.Part) bool { return p.Name == recallSpec.Name })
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
