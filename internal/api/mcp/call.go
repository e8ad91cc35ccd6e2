package mcp

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/internal/api/protocol"
	"harness-node/internal/node/commands"
)

const (
	// maxResultBytes and pageSize keep a result from filling the caller's context.
	maxResultBytes = 64 << 10
	pageSize       = "20"
)

// call sends a tool's arguments to its command's route, and returns the reply as text.
func call(ctx context.Context, connect func() (*client.Client, error), c commands.Command, arguments []byte) (string, error) {
	asked := reflect.New(c.Request.Type).Interface()
	if err := protocol.DecodeRequest(arguments, c.Request, asked); err != nil {
		return "", err
	}
	node, err := connect()
	if err != nil {
		return "", err
	}
	req, err := requestOf(ctx, node.URL, c, asked)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+node.Token)
	req.Close = true // the client serves this one call
	res, err := cmp.Or(node.HTTP, http.DefaultClient).Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, maxResultBytes+1))
	text := strings.ToValidUTF8(string(body), "?")
	switch {
	case err != nil:
		return "", err
	case res.StatusCode >= http.StatusMultipleChoices:
		return "", fmt.Errorf("%s: %s", res.Status, text)
	case len(body) > maxResultBytes:
		return fmt.Sprintf("%s\n[Cut off at %d KiB. Ask for less, or fetch all of it with the harness-node command.]", text, maxResultBytes>>10), nil
	case c.Reply.Page != nil:
		return fmt.Sprintf(`{"items":%s,"next":%q}`, strings.TrimSpace(text), nextPage(res)), nil
	}
	return cmp.Or(text, "Done; the reply is empty."), nil
}

// requestOf spreads a request over the path, headers, query and body, as package api expects it.
func requestOf(ctx context.Context, base string, c commands.Command, asked any) (*http.Request, error) {
	path, query, header := c.Route.Path, url.Values{}, http.Header{}
	for _, p := range c.Request.Params {
		for _, text := range textsOf(p.Of(asked)) {
			switch p.In {
			case commands.InPath:
				path = strings.Replace(path, "{"+p.Name+"}", url.PathEscape(text), 1)
			case commands.InQuery:
				query.Add(p.Name, text)
			case commands.InHeader:
				header.Set(p.Name, text)
			}
		}
	}
	if c.Reply.Page != nil && !query.Has("limit") {
		query.Set("limit", pageSize)
	}
	var body bytes.Buffer
	if c.Request.Body.Type != nil {
		if err := json.MarshalWrite(&body, c.Request.BodyOf(asked)); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, c.Route.Method, base+path+"?"+query.Encode(), &body)
	if err == nil {
		req.Header = header
	}
	return req, err
}

func textsOf(v reflect.Value) (texts []string) {
	switch {
	case v.IsZero():
	case v.Kind() == reflect.Slice:
		for _, item := range v.Seq2() {
			texts = append(texts, item.String())
		}
	case v.Kind() == reflect.Map:
		for name, value := range v.Seq2() {
			texts = append(texts, name.String()+"="+value.String())
		}
	default:
		texts = append(texts, fmt.Sprint(reflect.Indirect(v)))
	}
	return texts
}

func nextPage(res *http.Response) string {
	link, _, _ := strings.Cut(res.Header.Get("Link"), ">")
	_, query, _ := strings.Cut(link, "?")
	values, _ := url.ParseQuery(query)
	return values.Get("after")
}
