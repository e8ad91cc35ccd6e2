package journal

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"harness-node/events"
)

const (
	// searchedBytes is how much of each field a search looks at.
	searchedBytes = 2000
	// keepTexts is how long the texts stay in memory after a search.
	keepTexts = 5 * time.Minute
)

var (
	// idWord is the start of an ID. Fewer digits than these would match IDs by chance.
	idWord     = regexp.MustCompile(`^(ses_[0-9a-f]*|[0-9a-f]{6,32})$`)
	numberWord = regexp.MustCompile(`^\d+$`)
	// madeID is what a node puts in the ID of a session or a batch that it names. Nobody means its digits by a number.
	madeID = regexp.MustCompile(`(ses_|batch-)[0-9a-f]{12,}|@\d{4}-\d\d-\d\dt[\d:]+z`)
)

// searchTexts holds what searches look through. A row has no room for its session's words, so
// the first search reads them from the entries, and later ones read only what has changed.
type searchTexts struct {
	// turn is held by the one search that may use the rest.
	turn   chan struct{}
	byKey  map[key]searchText
	expiry *time.Timer
}

type searchText struct {
	revision Revision
	// Both are in lower case. said has what a row of a list says, and setting the rest.
	said, setting string
}

// search narrows the filter to the sessions that match every word of its text. NAME=VALUE is
// a label, if any session has one of that name. Any other word is text, or the start of an ID.
func (j *Journal) search(ctx context.Context, f *filter) error {
	var words []string
	// The command line shortens an ID with an ellipsis.
	for word := range strings.FieldsFuncSeq(f.Text, func(r rune) bool { return unicode.IsSpace(r) || r == '…' }) {
		if name, value, _ := strings.Cut(word, "="); value != "" && j.indexCache.hasLabel(name) {
			f.labels = append(f.labels, labelTerms(map[string]string{name: value})...)
		} else {
			words = append(words, strings.ToLower(word))
		}
	}
	if len(words) == 0 {
		return nil
	}
	// One search runs at a time, so that a crowd of them takes one core and the memory of one.
	select {
	case j.searchTexts.turn <- struct{}{}:
		defer func() { <-j.searchTexts.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var places []listPosition
	var causes []events.Cause
	j.indexCache.visit(f, func(p listPosition, of *attributes, _ row) {
		places, causes = append(places, p), append(causes, f.causeOf(of))
	})
	if err := j.readTexts(ctx, places); err != nil {
		return err
	}
	tests := make([]wordTest, len(words))
	for i, word := range words {
		tests[i] = testFor(word)
	}
	f.found = map[key]bool{}
	for i, p := range places {
		text := j.searchTexts.byKey[p.key]
		if !slices.ContainsFunc(tests, func(matches wordTest) bool { return !matches(p.key, causes[i], text) }) {
			f.found[p.key] = true
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

type wordTest func(k key, cause events.Cause, text searchText) bool

func testFor(word string) wordTest {
	named := map[events.Cause]bool{}
	for _, c := range events.Causes() {
		named[c.Cause] = strings.Contains(strings.ToLower(c.Title+" "+string(c.Cause)+" "+string(c.Status)), word)
	}
	isID, id := idWord.MatchString(word), "ses_"+strings.TrimPrefix(word, "ses_")
	holds := func(text searchText) bool {
		return strings.Contains(text.said, word) || strings.Contains(text.setting, word)
	}
	if numberWord.MatchString(word) { // "ticket 5" means neither ticket 15, nor every ticket that gpt-5 works on
		whole := regexp.MustCompile(`(^|\D)` + word + `($|\D)`)
		holds = func(text searchText) bool {
			return strings.Contains(text.said, word) && whole.MatchString(text.said) && whole.MatchString(madeID.ReplaceAllLiteralString(text.said, " "))
		}
	}
	return func(k key, cause events.Cause, text searchText) bool {
		return named[cause] || holds(text) || isID && strings.HasPrefix(k.String(), id)
	}
}

// readTexts brings the sessions' texts up to date. What a cancelled search has read is kept for the next.
func (j *Journal) readTexts(ctx context.Context, places []listPosition) error {
	t := &j.searchTexts
	t.keep()
	stale := slices.DeleteFunc(slices.Clone(places), func(p listPosition) bool {
		text, known := t.byKey[p.key]
		return known && text.revision >= p.revision
	})
	slices.SortFunc(stale, listPosition.compare) // neighbours in the list share a bundle
	for some := range slices.Chunk(stale, MaxLimit) {
		entries, err := j.entriesAt(ctx, some)
		if err != nil {
			return err
		}
		for i, p := range some {
			t.byKey[p.key] = textOf(&entries[i].Session, p.revision)
		}
	}
	if len(t.byKey) > 2*j.indexCache.size() { // a page that keeps searching must not keep every deleted session's text
		maps.DeleteFunc(t.byKey, func(k key, _ searchText) bool { return !j.indexCache.listed(k) })
	}
	return nil
}

// keep puts off the time at which the texts are dropped.
func (t *searchTexts) keep() {
	if t.byKey != nil {
		t.expiry.Reset(keepTexts)
		return
	}
	t.byKey = map[key]searchText{}
	t.expiry = time.AfterFunc(keepTexts, func() {
		t.turn <- struct{}{}
		t.byKey = nil
		<-t.turn
	})
}

func textOf(s *events.Session, revision Revision) searchText {
	fields := []string{s.Batch, s.GoalID, s.Damage}
	for name, value := range s.Labels {
		fields = append(fields, name+"="+value)
	}
	if g := s.Goal; g != nil {
		fields = append(fields, g.Condition, g.Check, g.PauseDetail, g.Evidence, g.LastReason, checkInWords(g))
	}
	if s.Result != nil && s.Result.Branch != "" {
		fields = append(fields, "pushed")
	}
	if s.Waiting != nil {
		fields = append(fields, s.Waiting.Detail)
	}
	if a := s.Approval; a != nil {
		fields = append(fields, a.Tool, a.Rule, string(a.Arguments))
	}
	if s.Status() == events.StatusFailed {
		fields = append(fields, s.LastTurn.Error)
	}
	return searchText{revision, searchable(fields...), searchable(s.Model, s.Pin, s.Repo, s.Workdir, s.Submitter, s.Push)}
}

// checkInWords is what a row of the console says of a goal's check.
func checkInWords(g *events.GoalStatus) string {
	switch {
	case g.Paused && g.CheckFails:
		return "The check fails."
	case !g.Achieved:
		return ""
	case g.Checked:
		return "Check passed"
	case g.Check != "":
		return "Not proven by its check"
	}
	return "Judged, with no check"
}

func searchable(fields ...string) string {
	for i, field := range fields {
		fields[i] = field[:min(len(field), searchedBytes)]
	}
	return strings.ToLower(strings.Join(fields, "\n"))
}

func (c *indexCache) hasLabel(name string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	start := "\n" + strconv.Quote(name)
	for _, row := range c.all {
		if strings.Contains(row.labels, start) {
			return true
		}
	}
	return false
}

func (c *indexCache) size() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.all)
}
