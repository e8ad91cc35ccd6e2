package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"harness-node/events"
	"harness-node/internal/sandbox/tools/picture"
	"harness-node/tool"
)

const (
	maxTools    = 1000
	maxToolName = 64
	maxImages   = 8
)

// Prefix begins the name of every tool of an MCP server.
const Prefix = "mcp__"

// remoteTool is a tool of an MCP server.
type remoteTool struct {
	server *server
	spec   events.ToolSpec
	// remoteName is the name that the server knows it by.
	remoteName string
}

func (t remoteTool) Spec() events.ToolSpec { return t.spec }

// Run sends the call at most once.
func (t remoteTool) Run(ctx context.Context, call tool.Call) (tool.Result, error) {
	return t.server.call(ctx, call.ToolCall)
}

func (s *server) list(ctx context.Context, session *sdk.ClientSession) (map[string]remoteTool, error) {
	tools := map[string]remoteTool{}
	for t, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		} else if len(tools) == maxTools {
			return nil, fmt.Errorf("there are more than %d", maxTools)
		}
		if spec, err := specOf(s.name, t); err != nil {
			s.logger.Warn("MCP tool left out", "server", s.name, "error", err)
		} else {
			tools[spec.Name] = remoteTool{s, spec, t.Name}
		}
	}
	return tools, nil
}

// specOf never sets ReadOnly: a server's hint is not reason enough to run a call twice.
func specOf(server string, t *sdk.Tool) (events.ToolSpec, error) {
	if t == nil {
		return events.ToolSpec{}, errors.New("it is null")
	}
	schema, _ := t.InputSchema.(object)
	if schema["type"] != "object" {
		return events.ToolSpec{}, fmt.Errorf("the input of %q is not an object", t.Name)
	}
	encoded, err := portableSchema(schema)
	return events.ToolSpec{Name: toolName(server, t.Name), Description: events.NewText(t.Description), Schema: encoded}, err
}

func namespace(server string) string { return Prefix + server + "__" }

var unportable = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// toolName is valid on every provider. A name that had to change gets a hash, so that no two collide.
func toolName(server, remote string) string {
	name := namespace(server) + remote
	if len(name) <= maxToolName && !unportable.MatchString(name) {
		return name
	}
	sum := sha256.Sum256([]byte(remote))
	return fmt.Sprintf("%.*s_%x", maxToolName-len("_01234567"), unportable.ReplaceAllString(name, "_"), sum[:4])
}

func resultOf(result *sdk.CallToolResult) tool.Result {
	output := tool.Result{IsError: result.IsError}
	var texts []string
	for _, content := range result.Content {
		image, isImage := content.(*sdk.ImageContent)
		if !isImage || len(output.Images) == maxImages {
			texts = append(texts, textOf(content))
		} else if blob, caption, err := picture.Fit(image.Data); err != nil {
			texts = append(texts, "[image left out: "+err.Error()+"]")
		} else {
			texts, output.Images = append(texts, caption), append(output.Images, blob)
		}
	}
	if len(texts) == 0 && result.StructuredContent != nil {
		encoded, _ := json.Marshal(result.StructuredContent, json.Deterministic(true)) // it was decoded from JSON
		texts = append(texts, string(encoded))
	}
	output.Text = cmp.Or(strings.Join(texts, "\n"), "[no output]")
	return output
}

func textOf(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ResourceLink:
		return fmt.Sprintf("[resource %s: %s]", c.Name, c.URI)
	case *sdk.EmbeddedResource:
		if c.Resource != nil {
			return fmt.Sprintf("[resource %s]\n%s", c.Resource.URI, cmp.Or(c.Resource.Text, "[not text]"))
		}
	case *sdk.ImageContent:
		return fmt.Sprintf("[image left out: a result holds at most %d]", maxImages)
	}
	return "[content left out: not text or an image]"
}
