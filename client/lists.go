package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"regexp"
	"strconv"

	"harness-node/events"
)

// Filter selects sessions. A session has to match every field that is set.
type Filter struct {
	// Statuses are alternatives.
	Statuses []events.Status `json:"status,omitempty"`
	// Causes are alternatives too.
	Causes []events.Cause `json:"cause,omitempty"`
	// Search has words that must all match: a label as NAME=VALUE, the start of an ID, or text in any case.
	Search string `json:"search,omitzero"`
	// Labels must all be present, with these values.
	Labels map[string]string `json:"labels,omitempty"`
	// Parent selects the sub-goals of one session.
	Parent string `json:"parent,omitzero"`
	// Batch selects the sessions of one batch, with their sub-goals.
	Batch string `json:"batch,omitzero"`
	// Prefix is the start of an ID, with or without "ses_".
	Prefix string `json:"prefix,omitzero"`
	// Limit is the size of a page. Zero means the node's default.
	Limit int `json:"limit,omitzero"`
}

// Sessions yields the sessions that match, fetching a page at a time. An error ends it.
func (c *Client) Sessions(ctx context.Context, f Filter) iter.Seq2[events.Session, error] {
	return pages[events.Session](ctx, c, "/session?"+f.query().Encode())
}

// Approvals yields the tool calls that wait for a decision, across all sessions.
func (c *Client) Approvals(ctx context.Context) iter.Seq2[events.Approval, error] {
	return pages[events.Approval](ctx, c, "/approval")
}

func (f Filter) query() url.Values {
	q := url.Values{}
	for _, status := range f.Statuses {
		q.Add("status", string(status))
	}
	for _, cause := range f.Causes {
		q.Add("cause", string(cause))
	}
	for name, value := range f.Labels {
		q.Add("label", name+"="+value)
	}
	setIf(q, "search", f.Search, f.Search != "")
	setIf(q, "parent", f.Parent, f.Parent != "")
	setIf(q, "batch", f.Batch, f.Batch != "")
	setIf(q, "prefix", f.Prefix, f.Prefix != "")
	setIf(q, "limit", strconv.Itoa(f.Limit), f.Limit != 0)
	return q
}

func setIf(q url.Values, name, value string, wanted bool) {
	if wanted {
		q.Set(name, value)
	}
}

var nextLink = regexp.MustCompile(`<(/[^>]*)>; rel="next"`)

func pages[Item any](ctx context.Context, c *Client, first string) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for path := first; path != ""; {
			items, next, err := page[Item](ctx, c, path)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			path = next
		}
	}
}

func page[Item any](ctx context.Context, c *Client, path string) (items []Item, next string, err error) {
	res, err := c.open(ctx, http.MethodGet, path, "", nil)
	if err != nil {
		return nil, "", err
	}
	defer res.Body.Close()
	if link := nextLink.FindStringSubmatch(res.Header.Get("Link")); link != nil {
		next = link[1]
	}
	items, err = decode[[]Item](res)
	return items, next, err
}
