package nodetest

import (
	"io"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

// NewSession creates an idle session, and returns its ID.
func (l *Lab) NewSession() string { return must.Get(l.Create(l.Context(), client.NewSession{})).ID }

// Pursue submits a goal, and returns its session's ID once the goal is achieved or paused.
func (l *Lab) Pursue(condition string) string {
	id := must.Get(l.Submit(l.Ctx, client.Submission{Goal: events.Goal{Condition: condition}})).SessionID
	must.Get(l.Wait(l.Ctx, id, client.UntilIdle))
	return id
}

// Turn sends a prompt, and returns the model's answer.
func (l *Lab) Turn(id, text string) string {
	must.Get(l.Prompt(l.Ctx, id, client.Text(text)))
	return l.AwaitAnswer(id)
}

// AwaitAnswer waits until a session is idle, and returns the text of its last message.
func (l *Lab) AwaitAnswer(id string) string {
	must.Get(l.Wait(l.Ctx, id, client.UntilIdle))
	history := must.Get(l.Messages(l.Ctx, id, false))
	return history[len(history)-1].Text()
}

// AwaitEvent follows a session up to its first event of a type.
func (l *Lab) AwaitEvent(id string, t events.Type) events.Event {
	for update, err := range l.Follow(l.Ctx, client.Stream{Session: id}) {
		if must.Get(update, err).Event.Body.Type() == t {
			return update.Event
		}
	}
	panic("the stream ended")
}

// AwaitStatus waits until a session has the status want. Meeting one of the
// statuses in never before that fails the test at once.
func (l *Lab) AwaitStatus(id string, want events.Status, never ...events.Status) (session events.Session) {
	l.Helper()
	must.Eventually(l, id+" is "+string(want), func() bool {
		session = must.Get(l.Session(l.Context(), id))
		now := session.Status()
		if now != want && slices.Contains(never, now) {
			l.Fatalf("the goal is %s, not %s: %+v", now, want, session.Goal)
		}
		return now == want
	})
	return session
}

// Folder makes a workdir that the node accepts. files holds pairs of a name and a text.
func (l *Lab) Folder(files ...string) string {
	dir := must.Get(os.MkdirTemp(l.Config.WorkdirRoots[0], ""))
	for pair := range slices.Chunk(files, 2) {
		l.OK(os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o644))
	}
	return dir
}

// Raw sends an HTTP request as it is given. headers holds pairs of a name and a
// value; the token is sent unless they replace it.
func (l *Lab) Raw(method, path, body string, headers ...string) (status int, reply string) {
	l.Helper()
	req := must.Get(http.NewRequestWithContext(l.Ctx, method, l.URL+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+Token)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	res, err := l.HTTP.Do(req)
	l.OK(err)
	defer res.Body.Close()
	return res.StatusCode, string(must.Get(io.ReadAll(res.Body)))
}

// OK ends the test on an error.
func (l *Lab) OK(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// Refused checks that err is the node's answer, with an HTTP status and some words.
func (l *Lab) Refused(err error, status int, words string) {
	l.Helper()
	if client.StatusOf(err) != status || !strings.Contains(err.Error(), words) {
		l.Errorf("got %d %v, want %d with %q", client.StatusOf(err), err, status, words)
	}
}

// ErrOf keeps only the error of a call.
func ErrOf[T any](_ T, err error) error { return err }

// All collects a listing or a stream that ends, and panics on its error.
func All[T any](items iter.Seq2[T, error]) (list []T) {
	for item, err := range items {
		list = append(list, must.Get(item, err))
	}
	return list
}
