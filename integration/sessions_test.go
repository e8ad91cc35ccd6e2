//go:build linux

package integration

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"slices"

	"harness-node/client"
	"harness-node/events"
)

// This file is what the tests do with sessions. Any error ends the test.

func goal(condition string) client.Submission {
	return client.Submission{Goal: events.Goal{Condition: condition}}
}

func (n *node) create() string {
	n.t.Helper()
	return try(n.Create(n.t.Context(), client.NewSession{})).in(n.t).ID
}

func (n *node) submit(s client.Submission) string {
	n.t.Helper()
	return try(n.Submit(n.t.Context(), s)).in(n.t).SessionID
}

func (n *node) session(id string) events.Session {
	n.t.Helper()
	return try(n.Session(n.t.Context(), id)).in(n.t)
}

func (n *node) history(id string) []events.Message {
	n.t.Helper()
	return try(n.Messages(n.t.Context(), id, false)).in(n.t)
}

func (n *node) list(filter client.Filter) (all []events.Session) {
	n.t.Helper()
	for session, err := range n.Sessions(n.t.Context(), filter) {
		all = append(all, try(session, err).in(n.t))
	}
	return all
}

// converse sends a prompt, and sees its turn completed.
func (n *node) converse(id, text string) events.Session {
	n.t.Helper()
	try(n.Prompt(n.t.Context(), id, client.Text(text))).in(n.t)
	try(n.Wait(n.t.Context(), id, client.UntilIdle)).in(n.t)
	session := n.session(id)
	if turn := session.LastTurn; turn == nil || turn.Outcome != events.OutcomeCompleted {
		n.t.Fatalf("the turn for %.40q ended with %+v", text, turn)
	}
	return session
}

// reaches waits for a session to have a status.
func (n *node) reaches(id string, status events.Status) (session events.Session) {
	n.t.Helper()
	eventually(n.t, id+" is "+string(status), func() bool {
		session = n.session(id)
		if now := session.Status(); now != status && (now == events.StatusPaused || now == events.StatusAchieved) {
			n.t.Fatalf("the goal is %s, not %s: %+v", now, status, session.Goal)
		}
		return session.Status() == status
	})
	return session
}

// journal returns a session's events, which have to be numbered from 1 with no gap.
func (n *node) journal(id string) (all []events.Event) {
	n.t.Helper()
	for update, err := range n.Follow(n.t.Context(), client.Stream{Session: id, StoredOnly: true}) {
		if all = append(all, try(update, err).in(n.t).Event); update.Event.Seq != uint64(len(all)) {
			n.t.Fatalf("event %d of %s has seq %d", len(all), id, update.Event.Seq)
		}
	}
	return all
}

func eventsOfType(journal []events.Event, kind events.Type) []events.Event {
	return slices.DeleteFunc(slices.Clone(journal), func(e events.Event) bool { return e.Body.Type() != kind })
}

// results returns the tool results of a journal.
func results(journal []events.Event) (all []events.Part) {
	for _, e := range eventsOfType(journal, events.TypeMessage) {
		if m := e.Body.(*events.MessageAdded).Message; m.Role == events.RoleTool {
			all = append(all, m.Parts...)
		}
	}
	return all
}

// file reads from the latest checkpoint of a managed workspace. A missing file is empty.
func (n *node) file(id, name string) string {
	n.t.Helper()
	archive := try(n.Archive(n.t.Context(), id)).in(n.t)
	defer archive.Close()
	for entries := tar.NewReader(try(gzip.NewReader(archive)).in(n.t)); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return ""
		}
		if try(header, err).in(n.t).Name == name {
			return string(try(io.ReadAll(entries)).in(n.t))
		}
	}
}

// prompts returns what the operator told the model.
func prompts(journal []events.Event) (texts []string) {
	for _, e := range eventsOfType(journal, events.TypeMessage) {
		if m := e.Body.(*events.MessageAdded).Message; m.Origin == events.OriginOperator {
			texts = append(texts, m.Text())
		}
	}
	return texts
}
