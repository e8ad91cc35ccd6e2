package commands

import (
	"context"
	"io"

	"harness-node/internal/node/request"
)

// These are the requests that many commands share. [Shape] explains their tags.
type (
	// idempotencyKey is part of each request that changes something.
	idempotencyKey struct {
		Key string `json:"id,omitzero" header:"Idempotency-Key" doc:"Makes the command safe to repeat"`
	}
	// headerKey replaces idempotencyKey where the JSON form has no "id", or uses that name in its body.
	headerKey struct {
		Key string `json:"-" header:"Idempotency-Key" doc:"Makes the command safe to repeat"`
	}
	toSession struct {
		ID string `json:"session_id" path:"id" doc:"The session's ID"`
		idempotencyKey
	}
)

func (r toSession) target() request.Target { return request.Target{ID: r.ID, Key: r.Key} }

// method is the usual form of the node's methods: what the command is for, and then its body.
type method[Body, Result any] = func(context.Context, request.Target, Body) (Result, error)

// onSession is for a command to one session.
func onSession[Body, Result any](run method[Body, Result]) Handler {
	type withBody struct {
		toSession
		Body Body `json:",embed"`
	}
	return Call(func(ctx context.Context, r withBody) (Result, error) { return run(ctx, r.target(), r.Body) })
}

// onApproval is for a command to one approval.
func onApproval[Body, Result any](run method[Body, Result]) Handler {
	type withBody struct {
		ID string `json:"approval_id" path:"id" doc:"The approval's ID"`
		idempotencyKey
		Body Body `json:",embed"`
	}
	return Call(func(ctx context.Context, r withBody) (Result, error) {
		return run(ctx, request.Target{ID: r.ID, Key: r.Key}, r.Body)
	})
}

// onNode is for a command that names nothing in its path.
func onNode[Body, Result any](run method[Body, Result]) Handler {
	type withBody struct {
		idempotencyKey
		Body Body `json:",embed"`
	}
	return Call(func(ctx context.Context, r withBody) (Result, error) {
		return run(ctx, request.Target{Key: r.Key}, r.Body)
	})
}

// bodyOnly is like onNode, but its JSON form is the body and nothing else.
func bodyOnly[Body, Result any](run method[Body, Result]) Handler {
	type withBody struct {
		headerKey
		Body Body `json:",embed"`
	}
	return Call(func(ctx context.Context, r withBody) (Result, error) {
		return run(ctx, request.Target{Key: r.Key}, r.Body)
	})
}

// upload is for a command that reads an archive. The limits of a JSON body do not apply to it.
func upload[Result any](run func(context.Context, io.Reader) (Result, error)) Handler {
	type withBody struct {
		headerKey
		Body io.Reader
	}
	return Call(func(ctx context.Context, r withBody) (Result, error) { return run(ctx, r.Body) })
}

// sessionFile is for a command that answers with a file made from one session.
func sessionFile(mediaType string, write func(ctx context.Context, id string, w io.Writer) error) Handler {
	return download(mediaType, func(ctx context.Context, r toSession, w io.Writer) error { return write(ctx, r.ID, w) })
}
