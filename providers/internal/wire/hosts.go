package wire

import (
	"regexp"
	"strings"
)

var (
	azureURL = regexp.MustCompile(`(?i)^https?://[^/]+\.(openai|cognitiveservices|services\.ai|api\.cognitive)\.(azure|microsoft)\.(com|us|cn)(:\d+)?(/|$)|^https?://[^/]+\.azure-api\.net(/|$)`)
	// vertexURL goes by the path, so that it also knows Vertex behind a proxy.
	vertexURL = regexp.MustCompile(`/projects/[^/]+/locations/[^/]+$`)
)

// Azure reports whether the server is Azure OpenAI or Foundry, under any of their host
// names. An api-version shows one behind a name of the company's own.
func (e *Endpoint) Azure() bool { return e.azure }

// Vertex reports whether the server is Google's Vertex AI.
func (e *Endpoint) Vertex() bool { return e.vertex }

// SetURL takes the server's address, whose query goes on every request.
func (e *Endpoint) SetURL(address string) {
	address, e.query, _ = strings.Cut(address, "?")
	e.BaseURL = strings.TrimRight(address, "/")
	e.azure, e.vertex = azureURL.MatchString(e.BaseURL) || e.query != "", vertexURL.MatchString(e.BaseURL)
}

// Root is the base URL without an API version.
func (e *Endpoint) Root() string {
	return strings.TrimSuffix(strings.TrimSuffix(e.BaseURL, "/v1"), "/v1beta")
}
