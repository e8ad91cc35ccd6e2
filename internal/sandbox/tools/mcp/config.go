package mcp

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"time"
)

const (
	defaultTimeout = 5 * time.Minute
	maxTimeout     = 24 * time.Hour
	maxServerName  = 24
)

// Config is one entry of "mcp_servers": a program to speak to over stdio, or a URL.
// In the values of Env and Headers, ${NAME} stands for a variable of the node.
type Config struct {
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitempty"`
	// Timeout is how many seconds a call may take.
	Timeout float64 `json:"timeout_s,omitzero"`
}

var (
	// serverName has no "__", which ends it in a tool's name.
	serverName = regexp.MustCompile(`^[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$`)
	variable   = regexp.MustCompile(`\$\{\w+\}`)
)

// Validate returns an error that names the first bad key of the server called name.
func (c Config) Validate(name string) error {
	key := "mcp_servers." + name
	address, err := url.Parse(c.URL)
	switch {
	case !serverName.MatchString(name) || len(name) > maxServerName:
		return fmt.Errorf(`mcp_servers: the name %q must be at most %d letters and digits, with single "-" or "_" between them`, name, maxServerName)
	case (c.Command == "") == (c.URL == ""):
		return fmt.Errorf("%s: needs either command or url", key)
	case c.URL != "" && (err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https")):
		return fmt.Errorf("%s.url: must be an http or https URL", key)
	case c.URL != "" && len(c.Args)+len(c.Env) > 0:
		return fmt.Errorf("%s: args and env go with command, not url", key)
	case c.Command != "" && len(c.Headers) > 0:
		return fmt.Errorf("%s.headers: go with url, not command", key)
	case c.Timeout < 0 || c.Timeout > maxTimeout.Seconds():
		return fmt.Errorf("%s.timeout_s: must be between 0 and %.0f", key, maxTimeout.Seconds())
	}
	return nil
}

func (c Config) timeout() time.Duration {
	return cmp.Or(time.Duration(c.Timeout*float64(time.Second)), defaultTimeout)
}

// expand fills in the variables of the setting named key.
func expand(key string, values map[string]string) (expanded map[string]string, err error) {
	expanded = make(map[string]string, len(values))
	for name, value := range values {
		expanded[name] = variable.ReplaceAllStringFunc(value, func(reference string) string {
			found, set := os.LookupEnv(reference[len("${") : len(reference)-len("}")])
			if !set {
				err = fmt.Errorf("%s.%s: %s is not set", key, name, reference)
			}
			return found
		})
	}
	return expanded, err
}
