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

// Health reports whether the node is ready for work. It needs no token.
func (c *Client) Health(ctx context.Context) (Health, error) {
	return call[Health](ctx, c, http.MethodGet, "/health", nil)
}

// Stats counts the sessions by status.
func (c *Client) Stats(ctx context.Context) (Stats, error) {
	return call[Stats](ctx, c, http.MethodGet, "/stats", nil)
}

// Nodes lists the running nodes.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	return call[[]Node](ctx, c, http.MethodGet, "/node", nil)
}

// Models lists the models that the node's configuration names.
func (c *Client) Models(ctx context.Context) ([]Model, error) {
	return call[[]Model](ctx, c, http.MethodGet, "/model", nil)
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
	for name, value := range f.Labels {
		q.Add("label", name+"="+value)
	}
	setIf(q, "parent", f.Parent, f.Parent != "")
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
