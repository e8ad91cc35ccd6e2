package tools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/internal/sandbox/tools/mcp"
	"harness-node/tool"
)

// portableName is what every provider accepts as the name of a tool.
var portableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)

// sessionTools are answered by the session itself, so their calls never reach a toolbox.
var sessionTools = []string{"delegate", "recall", "wait"}

// byName indexes the built-in tools and the program's own. It refuses a tool that
// would hide another, or for which a provider would refuse every request.
func byName(custom []tool.Tool) (map[string]tool.Tool, error) {
	all := map[string]tool.Tool{}
	for i, t := range slices.Concat(builtins, custom) {
		if t == nil {
			return nil, fmt.Errorf("tool %d is nil", i-len(builtins))
		}
		spec := t.Spec()
		if all[spec.Name] != nil || slices.Contains(sessionTools, spec.Name) {
			return nil, fmt.Errorf("tool %q: another tool has that name", spec.Name)
		}
		if err := checkSpec(spec); err != nil {
			return nil, fmt.Errorf("tool %q: %w", spec.Name, err)
		}
		all[spec.Name] = t
	}
	return all, nil
}

func checkSpec(spec events.ToolSpec) error {
	var schema struct {
		Type string `json:"type"`
	}
	switch {
	case !portableName.MatchString(spec.Name):
		return errors.New(`a name is 1 to 64 letters, digits, "_" and "-", and begins with a letter or "_"`)
	case strings.HasPrefix(spec.Name, mcp.Prefix):
		return fmt.Errorf("names that begin with %q are kept for MCP servers", mcp.Prefix)
	case json.Unmarshal(spec.Schema, &schema) != nil || schema.Type != "object":
		return errors.New(`its schema must be a JSON object with "type":"object"`)
	}
	return nil
}

// find returns the tool with this name, or nil.
func (t *Toolbox) find(name string) tool.Tool {
	if found := t.tools[name]; found != nil {
		return found
	}
	return t.servers.Find(name)
}

// specs describes every tool, in the order of their names.
func (t *Toolbox) specs(ctx context.Context) (specs []events.ToolSpec) {
	for _, each := range slices.AppendSeq(t.servers.Tools(ctx), maps.Values(t.tools)) {
		specs = append(specs, each.Spec())
	}
	slices.SortFunc(specs, func(a, b events.ToolSpec) int { return strings.Compare(a.Name, b.Name) })
	return specs
}
