package actors_test

import (
	"context"
	"net/http"

	"harness-node/actors"
	"harness-node/providers"
)

// sessionHeader tells the lab's model server whose request it has.
const sessionHeader = "Lab-Session"

func sessionOf(r request) string { return r.Header.Get(sessionHeader) }

type callerKey struct{}

// labModels is the real registry, with each call's session passed down to the transport.
type labModels struct{ actors.Models }

func (m labModels) Stream(ctx context.Context, r *providers.Request, onDelta func(providers.Delta)) (providers.Reply, error) {
	return m.Models.Stream(context.WithValue(ctx, callerKey{}, r.SessionID), r, onDelta)
}

type labTransport struct{ server http.RoundTripper }

func (t labTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if id, ok := r.Context().Value(callerKey{}).(string); ok {
		r = r.Clone(r.Context())
		r.Header.Set(sessionHeader, id)
	}
	return t.server.RoundTrip(r)
}
