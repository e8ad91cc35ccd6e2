// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"bytes"
	"cmp"
	"context"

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

// New sends Anthropic the key as its own SDK does. A gateway may know only the older header, so it gets both.
func New(e *wire.Endpoint) *Provider {
	headers := map[string]string{"Authorization": e.Bearer(), "Anthropic-Version": apiVersion}
	if e.Root() != HostedURL {
		headers["X-Api-Key"] = e.Key
	}
	e.SetHeaders(headers)
	return &Provider{e, e.Root() + "/v1/messages"}
}

// Stream implements providers.Provider.
func (p *Provider) Stream(ctx context.Context, req *providers.Request, progress func(providers.Delta)) (providers.Reply, error) {
	return p.endpoint.Stream(ctx, req, p.url, encode(req), new(decoder).decode, progress)
}

func encode(req *providers.Request) *wire.Body {
	b, mark := wire.NewBody(req), ""
	if wire.Cacheable(req) {
		mark = "," + wire.CacheControl(req)
	}
	b.Add(`{"model":`).String(wire.ModelID(req)).Add(`,"stream":true`)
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
		b.Add(`,"system":[{"type":"text","text":`, req.System.JSON(), mark, `}]`)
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
	return b.Add(`}`)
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
			addResult(b, p, images)
			i += len(images)
		}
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
