package api

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/protocol"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// param is a query parameter. Its kind is a JSON Schema type; an "array" is repeated strings.
type param struct{ name, kind, description string }

var (
	statusParam  = param{"status", "array", "Only sessions with one of these statuses"}
	labelParam   = param{"label", "array", "Only sessions with all of these labels, each NAME=VALUE"}
	parentParam  = param{"parent", "string", "Only the sub-goals of this session"}
	prefixParam  = param{"prefix", "string", "Only sessions whose ID starts so"}
	limitParam   = param{"limit", "integer", "The size of a page"}
	afterParam   = param{"after", "string", "Where the page starts; the Link header of the one before supplies it"}
	allParam     = param{"all", "boolean", "Add the messages that were folded"}
	untilParam   = param{"until", "string", "idle (the default) or goal-done"}
	timeoutParam = param{"timeout_s", "number", "Seconds after which to answer anyway"}
	sessionParam = param{"session", "string", "The one session to follow; without it, all"}
	fromParam    = param{"from", "string", `The id of the last event seen, or "now"; Last-Event-ID overrides it`}
	liveParam    = param{"live", "boolean", "Add streamed text, as events named delta"}
	followParam  = param{"follow", "boolean", "If false, end at the last stored event"}
)

// checkQuery refuses a misspelt parameter, which would otherwise widen a filter unnoticed.
func (rt route) checkQuery(r *http.Request) error {
	if r.URL.RawQuery == "" || rt.public {
		return nil
	}
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return refusal.New(refusal.Invalid, "the query: %v", err)
	}
	for name := range values {
		if !slices.ContainsFunc(rt.params, func(p param) bool { return p.name == name }) {
			return refusal.New(refusal.Invalid, "%.100q: unknown query parameter", name)
		}
	}
	return nil
}

// query reads parameters, and keeps the error of a bad one.
type query struct {
	values url.Values
	err    error
}

func queryOf(r *http.Request) *query { return &query{values: r.URL.Query()} }

func (q *query) text(p param) string { return q.values.Get(p.name) }

func parseParam[T any](q *query, p param, absent T, want string, parse func(string) (T, bool)) T {
	if q.text(p) == "" {
		return absent
	}
	value, ok := parse(q.text(p))
	if !ok {
		q.err = refusal.New(refusal.Invalid, "%s: must be %s", p.name, want)
	}
	return value
}

func (q *query) flag(p param, absent bool) bool {
	return parseParam(q, p, absent, "true or false", func(s string) (bool, bool) {
		b, err := strconv.ParseBool(s)
		return b, err == nil
	})
}

func (q *query) count(p param) int {
	return parseParam(q, p, 0, "a whole number, 1 or more", func(s string) (int, bool) {
		n, err := strconv.Atoi(s)
		return n, err == nil && n > 0
	})
}

func (q *query) seconds(p param, absent time.Duration) time.Duration {
	return parseParam(q, p, absent, "a number of seconds", func(s string) (time.Duration, bool) {
		n, err := strconv.ParseFloat(s, 32)
		d, ok := protocol.Seconds(n)
		return d, ok && err == nil
	})
}

func (q *query) filter() client.Filter {
	f := client.Filter{Parent: q.text(parentParam), Prefix: q.text(prefixParam), Limit: q.count(limitParam), Labels: map[string]string{}}
	for _, list := range q.values[statusParam.name] {
		for status := range strings.SplitSeq(list, ",") {
			f.Statuses = append(f.Statuses, events.Status(status))
		}
	}
	for _, label := range q.values[labelParam.name] {
		name, value, ok := strings.Cut(label, "=")
		if !ok {
			q.err = refusal.New(refusal.Invalid, "label: must be NAME=VALUE")
		}
		f.Labels[name] = value
	}
	return f
}

// paged serves one page of a list, with a Link to the next.
func paged[Item any](list func(ctx context.Context, f client.Filter, after string) (request.Page[Item], error)) endpoint {
	return endpoint{status: http.StatusOK, reply: jsonOf[[]Item](), serve: func(w http.ResponseWriter, r *http.Request) error {
		q := queryOf(r)
		filter := q.filter()
		if q.err != nil {
			return q.err
		}
		page, err := list(r.Context(), filter, q.text(afterParam))
		if err != nil {
			return err
		}
		if page.Next != "" {
			q.values.Set(afterParam.name, page.Next)
			w.Header().Set("Link", "<"+r.URL.Path+"?"+q.values.Encode()+`>; rel="next"`)
		}
		return writeJSON(w, http.StatusOK, page.Items)
	}}
}
