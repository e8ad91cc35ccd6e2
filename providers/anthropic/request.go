// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"bytes"
	"cmp"
	"context"
	"net/url"
	"strings"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/internal/wire"
)

// HostedURL is Anthropic's own service.
const HostedURL = "https://api.anthropic.com"

const (
	apiVersion = "2026-10-21"
	// defaultMaxOutput is for a request that sets no limit, since the API needs one.
	defaultMaxOutput = 8192
)

// Provider is a server of the Messages API.
type Provider struct {
	endpoint *wire.Endpoint
	url      string
}

// New returns the adapter for an endpoint.
func New(e *wire.Endpoint) *Provider {
	if e.Vertex() {
		e.SetHeaders(nil)
	} else {
		e.SetHeaders(map[string]string{"Anthropic-Version": apiVersion})
	}
	return &Provider{e, e.Root() + "/v1/messages"}
}

// Stream implements providers.Provider. Vertex takes the model in the path, and the API's version in the body.
func (p *Provider) Stream(ctx context.Context, req *providers.Request, progress func(providers.Delta)) (providers.Reply, error) {
	address := p.url
	if p.endpoint.Vertex() {
		address = p.endpoint.BaseURL + "/publishers/anthropic/models/" + url.PathEscape(wire.ModelID(req)) + ":streamRawPredict"
	}
	return p.endpoint.Stream(ctx, req, address, p.encode, new(decoder).decode, progress)
}

func (p *Provider) encode(b *wire.Body, req *providers.Request) {
	if p.endpoint.Vertex() {
		b.Add(`{"anthropic_version":`).String(apiVersion)
	} else {
		b.Add(`{"model":`).String(wire.ModelID(req))
	}
	mark := ""
	if wire.Cacheable(req) {
		mark = "," + wire.CacheControl(req)
	}
	b.Add(`,"stream":true`)
	if len(req.Tools) > 0 {
		b.Add(`,"tools":[`)
		for _, tool := range req.Tools {
			b.Next(`{"name":`).String(tool.Name).Add(`,"description":`, tool.Description.JSON(), `,"input_schema":`).Value(tool.Schema)
			if !req.NoProgress { // else a long argument, such as a file, comes in one piece after minutes of silence
				b.Add(`,"eager_input_streaming":true`)
			}
			b.Add(`}`)
		}
		b.Add(`]`)
	}
	if !wire.Blank(req.System) {
		addSystem(b, req.System.JSON(), mark)
	}
	b.Add(`,"messages":[`)
	for turn := range wire.Turns(req) {
		addTurn(b, turn)
		// A breakpoint looks back only 20 blocks, so the previous request's end has its own.
		if turn.Following == 0 || turn.Following == 2 {
			b.Add(mark)
		}
		b.Add(`}]}`)
	}
	b.Add(`],"max_tokens":`).Int(cmp.Or(req.MaxOutput, defaultMaxOutput))
	addEffort(b, req.Effort)
	b.Add(`}`)
}

// addSystem puts the breakpoint before the part of a prompt that is one session's own. Only whole
// blocks are cached, so otherwise sessions in different folders would share nothing.
func addSystem(b *wire.Body, literal, mark string) {
	b.Add(`,"system":[{"type":"text","text":`)
	if at := strings.LastIndex(literal, providers.SessionHeading+`\n`); at > len(`"`) {
		b.Add(literal[:at], `"`, mark, `},{"type":"text","text":"`, literal[at:], `}]`)
	} else {
		b.Add(literal, mark, `}]`)
	}
}

func addEffort(b *wire.Body, effort string) {
	switch effort {
	case "":
	case "none":
		b.Add(`,"thinking":{"type":"disabled"}`)
	case "minimal":
		addEffort(b, "low")
	default:
		// Thinking that is not displayed costs the same, and looks like a stalled stream.
		b.Add(`,"thinking":{"type":"adaptive","display":"summarized"},"output_config":{"effort":`).String(effort).Add(`}`)
	}
}

// addTurn leaves the last block open, for a breakpoint.
func addTurn(b *wire.Body, turn wire.Turn) {
	if turn.Assistant {
		b.Next(`{"role":"assistant","content":[{`)
	} else {
		b.Next(`{"role":"user","content":[{`)
	}
	var displaced []events.Part
	for i := 0; i < len(turn.Parts); i++ {
		if i > 0 {
			b.Add(`},{`)
		}
		switch p := &turn.Parts[i]; p.Type {
		case events.PartText:
			b.Add(`"type":"text","text":`, p.Text.JSON())
		case events.PartBlob:
			addImage(b, p)
		case events.PartReasoning:
			b.Members(p.ProviderData)
			if !bytes.Contains(p.ProviderData, []byte(`"redacted_thinking"`)) {
				b.Next(`"thinking":`, p.Text.JSON())
			}
		case events.PartToolCall:
			b.Add(`"type":"tool_use","id":`).String(p.CallID).Add(`,"name":`).String(p.Name).Add(`,"input":`).Value(p.Arguments)
		case events.PartToolResult:
			images := turn.Attached(i)
			i += len(images)
			if p.IsError { // it may hold only text, so its images go behind all the results
				displaced, images = append(displaced, images...), nil
			}
			addResult(b, p, images)
		}
	}
	for i := range displaced {
		addImage(b.Add(`},{`), &displaced[i])
	}
}

func addResult(b *wire.Body, p *events.Part, images []events.Part) {
	b.Add(`"type":"tool_result","tool_use_id":`).String(p.CallID)
	if p.IsError {
		b.Add(`,"is_error":true`)
	}
	if len(images) == 0 {
		b.Add(`,"content":`, p.Content.JSON())
		return
	}
	b.Add(`,"content":[{"type":"text","text":`, p.Content.JSON())
	for i := range images {
		addImage(b.Add(`},{`), &images[i])
	}
	b.Add(`}]`)
}

func addImage(b *wire.Body, p *events.Part) {
	b.Add(`"type":"image","source":{"type":"base64","media_type":`).String(p.MediaType).Add(`,"data":"`, p.Data, `"}`)
}
