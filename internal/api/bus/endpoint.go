package bus

import (
	"context"
	"io"
	"reflect"

	"github.com/go-json-experiment/json"

	"harness-node/internal/api/protocol"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// endpoint is a handler together with the types that it reads and writes. Both
// come from one signature, so the AsyncAPI document cannot drift from the code.
type endpoint struct {
	serve func(ctx context.Context, request []byte, reply io.Writer) error
	// A request is one object, with the members of both address and body.
	address, body reflect.Type
	// reply is nil if it is not JSON.
	reply reflect.Type
}

// address holds what HTTP has in the path and the Idempotency-Key header.
type address interface {
	target() (request.Target, error)
}

type (
	// empty is a body, a reply or an address that has no members.
	empty struct{}

	keyed struct {
		Key string `json:"id,omitzero"`
	}
	toSession struct {
		ID  string `json:"session_id"`
		Key string `json:"id,omitzero"`
	}
	toApproval struct {
		ID  string `json:"approval_id"`
		Key string `json:"id,omitzero"`
	}
)

func (empty) target() (request.Target, error)       { return request.Target{}, nil }
func (a keyed) target() (request.Target, error)     { return request.Target{Key: a.Key}, nil }
func (a toSession) target() (request.Target, error) { return require("session_id", request.Target(a)) }
func (a toApproval) target() (request.Target, error) {
	return require("approval_id", request.Target(a))
}

func require(field string, to request.Target) (request.Target, error) {
	if to.ID == "" {
		return to, refusal.New(refusal.Invalid, "%s: must be set", field)
	}
	return to, nil
}

// stream serves a command that writes its own reply.
func stream[Address address, Body any](run func(context.Context, request.Target, Body, io.Writer) error) endpoint {
	serve := func(ctx context.Context, data []byte, reply io.Writer) error {
		var request struct {
			Address Address `json:",embed"`
			Body    Body    `json:",embed"`
		}
		if err := protocol.Decode(data, &request); err != nil {
			return err
		}
		to, err := request.Address.target()
		if err != nil {
			return err
		}
		return run(ctx, to, request.Body, reply)
	}
	return endpoint{serve: serve, address: reflect.TypeFor[Address](), body: reflect.TypeFor[Body]()}
}

// call serves a command with a JSON reply.
func call[Address address, Body, Reply any](run func(context.Context, request.Target, Body) (Reply, error)) endpoint {
	e := stream[Address](func(ctx context.Context, to request.Target, body Body, w io.Writer) error {
		reply, err := run(ctx, to, body)
		if err != nil {
			return err
		}
		return json.MarshalWrite(w, &reply, protocol.ReplyOptions)
	})
	e.reply = reflect.TypeFor[Reply]()
	return e
}

// action serves a session's command that has neither a body nor a reply.
func action(run func(context.Context, request.Target) error) endpoint {
	return call[toSession](func(ctx context.Context, to request.Target, _ empty) (empty, error) { return empty{}, run(ctx, to) })
}

// report serves something that the node says of itself.
func report[Reply any](run func(context.Context) (Reply, error)) endpoint {
	return call[empty](func(ctx context.Context, _ request.Target, _ empty) (Reply, error) { return run(ctx) })
}
