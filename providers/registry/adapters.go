package registry

import (
	"context"
	"net/http"
	"strings"

	"harness-node/providers"
	"harness-node/providers/anthropic"
	"harness-node/providers/compat"
	"harness-node/providers/gemini"
	"harness-node/providers/internal/wire"
	"harness-node/providers/openai"
)

func newAdapter(t Type, e *wire.Endpoint) providers.Provider {
	switch t {
	case TypeAnthropic:
		return anthropic.New(e)
	case TypeOpenAI:
		return openai.New(e)
	case TypeGemini:
		return gemini.New(e)
	}
	return compat.New(e)
}

// keyHeaders names the headers in which a server wants its key.
func (p *provider) keyHeaders(key string) []string {
	const bearer = "Authorization"
	e, wireType := p.endpoint, p.config.Type
	switch {
	case e.Vertex(), e.Azure() && strings.HasPrefix(key, "eyJ"): // an OAuth or Entra ID token
		return []string{bearer}
	case wireType == TypeGemini:
		return []string{"X-Goog-Api-Key"}
	case e.Azure() && wireType == TypeAnthropic:
		return []string{"X-Api-Key"}
	case e.Azure():
		return []string{"Api-Key"}
	case wireType == TypeAnthropic && e.Root() != anthropic.HostedURL && p.key.variable != anthropicToken:
		return []string{bearer, "X-Api-Key"} // a gateway may know only the older one
	}
	return []string{bearer}
}

// authorize puts the present key on a request, unless extra_headers has taken its place.
func (p *provider) authorize(ctx context.Context, header http.Header) error {
	key, err := p.key.get(ctx)
	if key == "" {
		return err
	}
	for _, name := range p.keyHeaders(key) {
		switch {
		case header.Get(name) != "":
		case name == "Authorization":
			header.Set(name, "Bearer "+key)
		default:
			header.Set(name, key)
		}
	}
	return nil
}
