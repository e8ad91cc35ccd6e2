// Package openai speaks OpenAI's Responses API, and stores nothing on the server.
package openai

import (
	"context"
	"regexp"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/internal/wire"
)

// minOutput is the lowest output limit that the API accepts.
const minOutput = 16

// chargesForWrites matches the models, from gpt-5.6 on, whose implicit caching can be turned off.
var chargesForWrites = regexp.MustCompile(`^gpt-(5\.[6-9]|[6-9])`)

// reasons matches the models that reason without being asked to.
var reasons = regexp.MustCompile(`^(gpt-[5-9]|o\d)`)

// Provider is a server of the Responses API.
type Provider struct {
	endpoint *wire.Endpoint
	url      string
}

// New returns the adapter for an endpoint.
func New(e *wire.Endpoint) *Provider {
	e.SetHeaders(nil)
	return &Provider{e, e.BaseURL + "/responses"}
}

// Stream implements providers.Provider.
func (p *Provider) Stream(ctx context.Context, req *providers.Request, progress func(providers.Delta)) (providers.Reply, error) {
	reply, err := p.endpoint.Stream(ctx, req, p.url, p.encode, new(decoder).decode, progress)
	return wire.MarkCutOffAtLimit(req, reply), err
}

func (p *Provider) encode(b *wire.Body, req *providers.Request) {
	id := wire.ModelID(req)
	b.Add(`{"model":`).String(id).Add(`,"stream":true,"store":false`)
	if len(req.Tools) > 0 {
		b.Add(`,"tools":[`)
		for _, tool := range req.Tools {
			b.Next(`{"type":"function","strict":false,"name":`).String(tool.Name)
			b.Add(`,"description":`, tool.Description.JSON(), `,"parameters":`).Value(tool.Schema).Add(`}`)
		}
		b.Add(`]`)
	}
	if !wire.Blank(req.System) {
		b.Add(`,"instructions":`, req.System.JSON())
	}
	b.Add(`,"input":[`)
	for turn := range wire.Turns(req) {
		if turn.Assistant {
			addReply(b, turn.Parts)
		} else {
			addInput(b, turn)
		}
	}
	b.Add(`]`)
	if req.MaxOutput > 0 {
		b.Next(`"max_output_tokens":`).Int(max(req.MaxOutput, minOutput))
	}
	addReasoning(b, req)
	if p.endpoint.Azure() && !req.NoEncryptedReasoning { // OpenAI itself sends it unasked
		b.Next(`"include":["reasoning.encrypted_content"]`)
	}
	if req.Flex {
		b.Next(`"service_tier":"flex"`)
	}
	switch cacheable := wire.Cacheable(req); {
	case cacheable && req.SessionID != "":
		b.Next(`"prompt_cache_key":`).String(req.SessionID)
	case !cacheable && chargesForWrites.MatchString(id):
		b.Next(`"prompt_cache_options":{"mode":"explicit"}`) // with no breakpoint, nothing is written
	}
	b.Add(`}`)
}

// addReasoning asks for summaries, which cost nothing and show that a long thought is not a stalled stream.
func addReasoning(b *wire.Body, req *providers.Request) {
	summarize := !req.NoProgress && req.Effort != "none" && (req.Effort != "" || reasons.MatchString(wire.ModelID(req)))
	if req.Effort == "" && !summarize {
		return
	}
	b.Next(`"reasoning":{`)
	if req.Effort != "" {
		b.Add(`"effort":`).String(req.Effort)
	}
	if summarize {
		b.Next(`"summary":"auto"`)
	}
	b.Add(`}`)
}

// addReply keeps reasoning and the items that it led to together. The API knows
// those by their IDs, and refuses either without the other.
func addReply(b *wire.Body, parts []events.Part) {
	linked := false
	for i := range parts {
		p := &parts[i]
		linked = len(p.ProviderData) > 0 && (linked || p.Type == events.PartReasoning)
		switch p.Type {
		case events.PartReasoning:
			if linked = leadsToItem(parts[i:]); !linked {
				continue
			}
			b.Next(`{"type":"reasoning","summary":[`)
			if !p.Text.IsZero() {
				b.Add(`{"type":"summary_text","text":`, p.Text.JSON(), `}`)
			}
			b.Add(`]`)
		case events.PartText:
			b.Next(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":`, p.Text.JSON(), `}]`)
		case events.PartToolCall:
			b.Next(`{"type":"function_call","call_id":`).String(p.CallID).Add(`,"name":`).String(p.Name).Add(`,"arguments":`).Quoted(p.Arguments)
		}
		if linked {
			b.Members(p.ProviderData)
		} else if p.Type == events.PartText && len(p.ProviderData) > 0 {
			addPhase(b, p)
		}
		b.Add(`}`)
	}
}

func leadsToItem(parts []events.Part) bool {
	for i := range parts {
		if parts[i].Type != events.PartReasoning {
			return len(parts[i].ProviderData) > 0
		}
	}
	return false
}

func addPhase(b *wire.Body, p *events.Part) {
	var kept identity
	if wire.Unmarshal(p.ProviderData, &kept) == nil && kept.Phase != "" {
		b.Next(`"phase":`).String(kept.Phase)
	}
}

// addInput gives each text and image an item, so that adding one changes no other.
func addInput(b *wire.Body, turn wire.Turn) {
	const message = `{"type":"message","role":"user","content":[`
	for i := 0; i < len(turn.Parts); i++ {
		switch p := &turn.Parts[i]; p.Type {
		case events.PartText:
			b.Next(message, `{"type":"input_text","text":`, p.Text.JSON(), `}]}`)
		case events.PartBlob:
			addImage(b.Next(message), p).Add(`]}`)
		case events.PartToolResult:
			images := turn.Attached(i)
			addResult(b, p, images)
			i += len(images)
		}
	}
}

func addResult(b *wire.Body, p *events.Part, images []events.Part) {
	b.Next(`{"type":"function_call_output","call_id":`).String(p.CallID).Add(`,"output":`)
	if len(images) == 0 {
		b.Add(p.Content.JSON(), `}`)
		return
	}
	b.Add(`[{"type":"input_text","text":`, p.Content.JSON(), `}`)
	for i := range images {
		addImage(b, &images[i])
	}
	b.Add(`]}`)
}

func addImage(b *wire.Body, p *events.Part) *wire.Body {
	return b.Next(`{"type":"input_image","image_url":`).DataURL(p.MediaType, p.Data).Add(`}`)
}
