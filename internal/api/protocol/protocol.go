// Package protocol is what HTTP and the bus have in common: how a request is read, how
// a reply is written, the status of an error, and the schemas that describe them.
package protocol

import (
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"harness-node/internal/node/commands"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// ReplyOptions let through a file name or an error text that is not UTF-8, with U+FFFD in it.
var ReplyOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// DecodeRequest reads a command's whole request from one JSON object, or refuses it.
func DecodeRequest(data []byte, shape commands.Shape, into any) error {
	if err := request.Decode(data, into); err != nil {
		return err
	}
	for _, p := range shape.Params {
		if p.In == commands.InPath && p.Of(into).IsZero() {
			name, _, _ := strings.Cut(p.Field.Tag.Get("json"), ",")
			return refusal.New(refusal.Invalid, "%s: must be set", name)
		}
	}
	return nil
}

// Bearer returns the token in an Authorization header, or "" if it has none.
func Bearer(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

var statusOfKind = map[refusal.Kind]int{
	refusal.Invalid:      http.StatusBadRequest,
	refusal.Unauthorized: http.StatusUnauthorized,
	refusal.Forbidden:    http.StatusForbidden,
	refusal.NotFound:     http.StatusNotFound,
	refusal.Conflict:     http.StatusConflict,
	refusal.TooLarge:     http.StatusRequestEntityTooLarge,
	refusal.Full:         http.StatusTooManyRequests,
	refusal.Upstream:     http.StatusBadGateway,
	refusal.Unavailable:  http.StatusServiceUnavailable,
}

// Status is the code for err. Whatever is not a refusal is the store's trouble, and worth another try.
func Status(err error) (status int, refused bool) {
	if cause, ok := errors.AsType[*refusal.Error](err); ok {
		return statusOfKind[cause.Kind], true
	}
	return http.StatusServiceUnavailable, false
}
