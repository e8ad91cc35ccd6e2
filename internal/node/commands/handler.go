package commands

import (
	"context"
	"io"
	"reflect"

	"harness-node/events"
	"harness-node/internal/node/feed"
	"harness-node/internal/node/request"
)

// The media types of requests and replies.
const (
	JSONType        = "application/json"
	GzipType        = "application/gzip"
	DiffType        = "text/x-diff"
	EventStreamType = "text/event-stream"
)

// Handler is a command's function, with the types that it reads and writes. All of
// them come from the function's signature, so no document can drift from the code.
type Handler struct {
	Request Shape
	Reply   Content
	// Run carries out the command. It passes a pointer to a new request struct to
	// fill, with which the interface reads the caller's message into it.
	Run func(ctx context.Context, fill func(request any) error) (Reply, error)
}

// Content describes the body of a request or a reply. The zero value means that there is none.
type Content struct {
	MediaType string
	// Type is the Go type of the JSON. It is nil for other bytes.
	Type reflect.Type
	// Page is set if the JSON is a part of a longer list. Type is then that of the
	// items alone, and Page that of the items together with their cursor.
	Page reflect.Type
}

// Reply is what a command answers: a [Value], [Nothing], a [Page], a [File] or [Events].
// Each interface has its own way to send each of them.
type Reply interface{ reply() }

type (
	// Value is sent as JSON.
	Value struct{ JSON any }
	// Nothing only says that the command succeeded.
	Nothing struct{}
	// Page is a part of a list. Next, unless it is empty, is the "after" that gives the rest.
	Page struct {
		Items any    `json:"items"`
		Next  string `json:"next,omitzero"`
	}
	// File writes bytes as they are made. It may still refuse the request, before it has written any.
	File func(io.Writer) error
	// Events is a feed, which lasts as long as the context of the command.
	Events struct {
		*feed.Feed
		// Finite means that the feed is meant to end at the last stored event.
		Finite bool
		// Notes asks for each event in words too.
		Notes bool
	}
)

func (Value) reply()   {}
func (Nothing) reply() {}
func (Page) reply()    {}
func (File) reply()    {}
func (Events) reply()  {}

// newHandler hides the type of the request, so that all rows fit into one table.
func newHandler[Request any](reply Content, run func(context.Context, Request) (Reply, error)) Handler {
	return Handler{
		Request: shapeOf(reflect.TypeFor[Request]()),
		Reply:   reply,
		Run: func(ctx context.Context, fill func(any) error) (Reply, error) {
			var r Request
			if err := fill(&r); err != nil {
				return nil, err
			}
			return run(ctx, r)
		},
	}
}

// Call makes the handler of a command that answers with JSON.
func Call[Request, Result any](run func(context.Context, Request) (Result, error)) Handler {
	return newHandler(Content{MediaType: JSONType, Type: reflect.TypeFor[Result]()}, func(ctx context.Context, r Request) (Reply, error) {
		result, err := run(ctx, r)
		return Value{&result}, err
	})
}

// Report makes the handler of a command that takes nothing, and answers with JSON.
func Report[Result any](run func(context.Context) (Result, error)) Handler {
	return Call(func(ctx context.Context, _ struct{}) (Result, error) { return run(ctx) })
}

// action is for a command to a session that has neither a body nor a result.
func action(run func(context.Context, request.Target) error) Handler {
	return newHandler(Content{}, func(ctx context.Context, r toSession) (Reply, error) {
		return Nothing{}, run(ctx, r.target())
	})
}

// paged is for a command that answers with one page of a list.
func paged[Request, Item any](list func(context.Context, Request) (request.Page[Item], error)) Handler {
	content := Content{MediaType: JSONType, Type: reflect.TypeFor[[]Item](), Page: reflect.TypeFor[request.Page[Item]]()}
	return newHandler(content, func(ctx context.Context, r Request) (Reply, error) {
		page, err := list(ctx, r)
		return Page{page.Items, page.Next}, err
	})
}

// download is for a command that answers with a file.
func download[Request any](mediaType string, write func(context.Context, Request, io.Writer) error) Handler {
	return newHandler(Content{MediaType: mediaType}, func(ctx context.Context, r Request) (Reply, error) {
		return File(func(w io.Writer) error { return write(ctx, r, w) }), nil
	})
}

// stream is for a command that answers with events.
func stream[Request any](open func(context.Context, Request) (Events, error)) Handler {
	content := Content{MediaType: EventStreamType, Type: reflect.TypeFor[events.Event]()}
	return newHandler(content, func(ctx context.Context, r Request) (Reply, error) { return open(ctx, r) })
}
