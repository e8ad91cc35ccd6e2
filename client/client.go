// Package client talks to a harness node over HTTP. Its request and reply types
// are the ones that the node itself uses; sessions, messages and events are in
// package events.
package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
)

// maxErrorBytes bounds what is read of a refusal, which may be a proxy's page.
const maxErrorBytes = 16 << 10

// Client calls one node, which answers for any session of its cluster. It is safe for concurrent use.
type Client struct {
	// URL is the node's address, such as "http://127.0.0.1:7777".
	URL   string
	Token string
	// HTTP, if set, replaces http.DefaultClient. A Timeout on it would cut waits and streams short.
	HTTP *http.Client
}

// New returns a client for the node at url. A bare HOST:PORT means http.
func New(url, token string) *Client {
	if !strings.Contains(url, "://") {
		url = "http://" + url
	}
	return &Client{URL: strings.TrimRight(url, "/"), Token: token}
}

// Error is a request that the node refused or failed.
type Error struct {
	// Status is the HTTP status code.
	Status int `json:"-"`
	// Message says what went wrong, and names the field at fault if there is one.
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// StatusOf returns the HTTP status of err, or zero if it is not a node's answer.
func StatusOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

type idempotencyKey struct{}

// WithKey returns a context whose command carries an idempotency key. Sent again
// with the same key, say after a timeout, the command takes effect once.
func WithKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, idempotencyKey{}, key)
}

// open sends a request. The response that it returns is a success, and the caller closes it.
func (c *Client) open(ctx context.Context, method, path, contentType string, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.Token)
	if body != nil {
		req.Header.Set("Content-Type", contentType)
	}
	if key, _ := ctx.Value(idempotencyKey{}).(string); key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	res, err := cmp.Or(c.HTTP, http.DefaultClient).Do(req)
	if err != nil {
		return nil, err
	}
	if res.StatusCode < http.StatusMultipleChoices {
		return res, nil
	}
	defer res.Body.Close()
	refusal := &Error{Status: res.StatusCode}
	if json.UnmarshalRead(io.LimitReader(res.Body, maxErrorBytes), refusal) != nil || refusal.Message == "" {
		refusal.Message = fmt.Sprintf("%s answered %s", c.URL, res.Status)
	}
	return nil, refusal
}

func decode[Reply any](res *http.Response) (reply Reply, err error) {
	if res.StatusCode == http.StatusNoContent {
		return reply, nil
	}
	if err := json.UnmarshalRead(res.Body, &reply); err != nil {
		return reply, fmt.Errorf("reading the node's reply: %w", err)
	}
	return reply, nil
}

// call sends request, unless it is nil, as JSON.
func call[Reply any](ctx context.Context, c *Client, method, path string, request any) (reply Reply, err error) {
	var body io.Reader
	if request != nil {
		data, err := json.Marshal(request)
		if err != nil {
			return reply, err
		}
		body = bytes.NewReader(data)
	}
	res, err := c.open(ctx, method, path, "application/json", body)
	if err != nil {
		return reply, err
	}
	defer res.Body.Close()
	return decode[Reply](res)
}

// do sends a command that has neither a body nor a reply.
func (c *Client) do(ctx context.Context, method, path string) error {
	_, err := call[struct{}](ctx, c, method, path, nil)
	return err
}

// download returns a body that the caller closes. If the node fails midway, so does reading it.
func (c *Client) download(ctx context.Context, path string) (io.ReadCloser, error) {
	res, err := c.open(ctx, http.MethodGet, path, "", nil)
	if err != nil {
		return nil, err
	}
	return res.Body, nil
}
