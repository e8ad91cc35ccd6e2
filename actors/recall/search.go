package recall

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"harness-node/actors/session"
	"harness-node/compaction"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/util/excerpt"
	"harness-node/internal/util/words"
)

// match is a text that holds every word of a query.
type match struct {
	// message holds the text, or points to it.
	message string
	// whole describes the match, and unseen one in the part that the message leaves out, if there is any.
	whole, unseen string
}

// search lists the texts that hold every word of the query, newest first. Those that the
// model still sees are only counted.
func (p past) search(ctx context.Context, args arguments, room int) (string, error) {
	query := newQuery(args.Query)
	var matches []match
	var folds view
	for record, err := range p.store.Read(ctx, p.sessionID, 0) {
		if err != nil {
			return "", err
		}
		folds.follow(record)
		m, ok := query.candidate(record)
		if !ok {
			continue
		}
		if found := query.describe(m.ID, compaction.Render(m), 0); found != "" {
			matches = append(matches, match{message: m.ID, whole: found})
		}
		for _, part := range m.Parts {
			if part.Handle == "" {
				continue
			}
			whole, err := p.readHandle(ctx, part.Handle)
			if err != nil {
				return "", err
			}
			if found := query.describe(part.Handle, whole, 0); found != "" {
				start, end := leftOut(whole, part.Content.String()+part.Text.String(), len(query.phrase))
				matches = append(matches, match{m.ID, found, query.describe(part.Handle, whole[start:end], start)})
			}
		}
	}
	var listed []string
	inView, known := map[string]bool{}, map[string]bool{}
	for _, m := range slices.Backward(matches) {
		text := m.whole
		if folds.shows(m.message) {
			text = m.unseen
		}
		if text == "" {
			inView[m.message] = true
		} else if !known[text] { // an output that was repeated is stored once
			listed, known[text] = append(listed, text), true
		}
	}
	text := page(listed, args.Offset, room)
	if len(inView) > 0 {
		text += fmt.Sprintf("\n[%s in your view also matched]", words.Count(len(inView), "message"))
	}
	return text, nil
}

// view follows a session's folds, to tell which messages its model still sees.
type view struct {
	// summary is the one in view, and replaced are those before it.
	summary  string
	replaced []string
	// folded is the seq of the newest message that a summary has replaced.
	folded uint64
}

func (v *view) follow(record journal.Record) {
	if record.Type != events.TypeHistoryCompacted {
		return
	}
	e, _ := record.Event() // the session was replayed from it
	if fold, ok := e.Body.(*events.HistoryCompacted); ok {
		if fold.LastID != v.summary { // a summary is younger than the messages that follow it
			v.folded, _ = events.MessageSeq(fold.LastID)
		}
		v.replaced, v.summary = append(v.replaced, v.summary), fold.SummaryID
	}
}

func (v *view) shows(message string) bool {
	seq, _ := events.MessageSeq(message)
	return seq > v.folded && !slices.Contains(v.replaced, message)
}

// leftOut finds the middle that a shortened text lacks, with a margin for a match that reaches into it.
func leftOut(whole, shown string, margin int) (start, end int) {
	limit := min(len(whole), len(shown))
	for start < limit && whole[start] == shown[start] {
		start++
	}
	tail := 0
	for start+tail < limit && whole[len(whole)-1-tail] == shown[len(shown)-1-tail] {
		tail++
	}
	return max(0, start-margin+1), min(len(whole), len(whole)-tail+margin-1)
}

// describe words the match in a text that begins at an offset of what handle names, or returns "".
func (q query) describe(handle, text string, offset int) string {
	at, snippet, ok := q.find(text)
	if !ok {
		return ""
	}
	return fmt.Sprintf("%s at offset %d:\n%s\n", handle, offset+at, excerpt.Quote(snippet))
}

func page(matches []string, offset, room int) string {
	if offset >= len(matches) {
		return fmt.Sprintf("%d matches.", len(matches))
	}
	text, end := matches[offset], offset+1
	for ; end < min(len(matches), offset+maxMatches) && events.TextLen(text+matches[end]) <= room; end++ {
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
