package cli

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/term"
)

const (
	idPrefix = "ses_"
	// shortIDLength covers an ID's millisecond and the counter within it, so
	// that what a table shows stays unique as sessions are added.
	shortIDLength = len(idPrefix) + 16
	// maxMatches is how many sessions an ambiguous prefix lists.
	maxMatches        = 10
	maxCompletions    = 100
	completionTimeout = 2 * time.Second
)

func shortID(id string) string { return id[:min(len(id), shortIDLength)] }

// fullPrefix adds the "ses_" that a user may leave out.
func fullPrefix(typed string) (string, error) {
	digits := strings.TrimPrefix(typed, idPrefix)
	if digits == "" || strings.Trim(digits, "0123456789abcdef") != "" {
		return "", failf(exitNotFound, "%q is not a session ID or the start of one", typed)
	}
	return idPrefix + digits, nil
}

// resolve returns the ID of the one session that starts with what the user typed.
func resolve(ctx context.Context, c *client.Client, typed string) (string, error) {
	prefix, err := fullPrefix(typed)
	if err != nil || events.ValidSessionID(prefix) {
		return prefix, err
	}
	sessions, err := take(c.Sessions(ctx, client.Filter{Prefix: prefix, Limit: maxMatches + 1}), maxMatches+1)
	if err != nil {
		return "", err
	}
	match, err := only(sessions, "session", typed, func(s events.Session) string {
		return fmt.Sprintf("%s  %-8s  %s", s.ID, s.Status(), term.Line(topic(s)))
	})
	return match.ID, err
}

// only returns the one match, or an error that lists them.
func only[T any](matches []T, what, typed string, describe func(T) string) (match T, err error) {
	switch len(matches) {
	case 0:
		return match, failf(exitNotFound, "no %s matches %q", what, typed)
	case 1:
		return matches[0], nil
	}
	var list strings.Builder
	for _, m := range matches[:min(len(matches), maxMatches)] {
		list.WriteString("\n  " + term.Clip(describe(m), 100))
	}
	if len(matches) > maxMatches {
		list.WriteString("\n  and more")
	}
	return match, failf(exitNotFound, "more than one %s matches %q:%s", what, typed, &list)
}

// take collects up to n items, or all of them if n is zero.
func take[T any](seq iter.Seq2[T, error], n int) (items []T, err error) {
	for item, err := range seq {
		if err != nil {
			return nil, err
		}
		if items = append(items, item); len(items) == n {
			break
		}
	}
	return items, nil
}

// completeSession offers the IDs of sessions with one of the statuses, as a command's first argument.
func (a *app) completeSession(statuses ...events.Status) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		c, err := a.connect()
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		filter := client.Filter{Statuses: statuses, Limit: maxCompletions}
		filter.Prefix, _ = fullPrefix(typed)                         // with too little typed, every session is offered
		sessions, _ := take(c.Sessions(ctx, filter), maxCompletions) // a shell has no place for an error
		for _, s := range sessions {
			about := term.Clip(term.Line(string(s.Status())+": "+topic(s)), 60)
			ids = append(ids, cobra.CompletionWithDesc(term.Line(s.ID), about))
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}
