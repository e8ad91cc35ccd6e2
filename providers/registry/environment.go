package registry

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const ollamaPort = "11434"

// withEnvironment gives a built-in provider the address and headers that its vendor's
// SDK would take from the environment. An address in the configuration outranks both,
// since they belong to another server. A bad value is an error, never a reason to fall
// back on the vendor's own service: that would send it the gateway's key and the prompts.
func (p ProviderConfig) withEnvironment(b builtin, getenv func(string) string) (ProviderConfig, error) {
	if p.BaseURL != "" || b.urlVariable == "" {
		return p, nil
	}
	if p.BaseURL = strings.TrimSpace(getenv(b.urlVariable)); p.BaseURL != "" {
		if b.name == "ollama" {
			p.BaseURL = ollamaURL(p.BaseURL)
		}
		if err := validateURL(p.BaseURL); err != nil {
			return p, fmt.Errorf("%s: %w", b.urlVariable, err)
		}
	}
	if b.headersVariable == "" {
		return p, nil
	}
	headers := map[string]string{}
	for line := range strings.Lines(getenv(b.headersVariable)) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			headers[http.CanonicalHeaderKey(strings.TrimSpace(name))] = strings.TrimSpace(value)
		}
	}
	if err := validateHeaders(headers); err != nil {
		return p, fmt.Errorf("%s: %w", b.headersVariable, err)
	}
	for name, value := range maps.All(p.ExtraHeaders) {
		headers[http.CanonicalHeaderKey(name)] = value
	}
	p.ExtraHeaders = headers
	return p, nil
}

// ollamaURL reads OLLAMA_HOST, in which the scheme, the host and the port may each be left out.
// Ollama's server reads it too, so it often names every interface, which here means this machine.
func ollamaURL(address string) string {
	address = strings.Trim(address, `"'`)
	if ip := net.ParseIP(address); ip != nil {
		address = net.JoinHostPort(address, ollamaPort)
	}
	port := ""
	if !strings.Contains(address, "://") {
		address, port = "http://"+address, ollamaPort
	}
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	host := u.Hostname()
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	u.Host = strings.TrimSuffix(net.JoinHostPort(host, cmp.Or(u.Port(), port)), ":")
	return u.String()
}
