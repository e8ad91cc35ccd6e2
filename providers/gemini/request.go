// Package gemini speaks the Gemini API.
package gemini

import (
	"bytes"
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/internal/wire"
)

// unsigned is the documented stand-in for the signature of a call that the model did not make.
const unsigned = `"thoughtSignature":"skip_thought_signature_validator"`

// Gemini has fewer levels of effort than others, and 2.5 has budgets in their place.
var (
	levels  = map[string]string{"none": "minimal", "xhigh": "high", "max": "high"}
	budgets = map[string]int{"minimal": 512, "low": 1024, "medium": 8192, "high": 24576}
)

// Provider is a server of the Gemini API.
type Provider struct{ endpoint *wire.Endpoint }

// New returns the adapter for an endpoint.
func New(e *wire.Endpoint) *Provider {
	e.SetHeaders(nil)
	return &Provider{e}
}

// ModelURL is where a model is described. It uses v1beta, since v1 lacks previews and aliases.
func ModelURL(e *wire.Endpoint, id string) string {
	id = url.PathEscape(strings.TrimPrefix(id, "models/"))
	if e.Vertex() {
		return e.BaseURL + "/publishers/google/models/" + id
	}
	return e.Root() + "/v1beta/models/" + id
}

// Stream implements providers.Provider.
func (p *Provider) Stream(ctx context.Context, req *providers.Request, progress func(providers.Delta)) (providers.Reply, error) {
	address := ModelURL(p.endpoint, wire.ModelID(req)) + ":streamGenerateContent?alt=sse"
	return p.endpoint.Stream(ctx, req, address, encode, decode, progress)
}

func encode(b *wire.Body, req *providers.Request) {
	b.Add(`{`)
	if len(req.Tools) > 0 {
		b.Add(`"tools":[{"functionDeclarations":[`)
		for _, tool := range req.Tools {
			b.Next(`{"name":`).String(tool.Name).Add(`,"description":`, tool.Description.JSON(), `,"parametersJsonSchema":`).Value(tool.Schema).Add(`}`)
		}
		b.Add(`]}]`)
	}
	if !wire.Blank(req.System) {
		b.Next(`"systemInstruction":{"parts":[{"text":`, req.System.JSON(), `}]}`)
	}
	b.Next(`"contents":[`)
	called := map[string]string{}
	for turn := range wire.Turns(req) {
		if turn.Assistant {
			clear(called)
			addReply(b, slices.Concat(turn.Parts, turn.Trailing), called)
		} else {
			addResults(b, turn.Parts, called)
			addInput(b, turn.Parts)
		}
	}
	b.Add(`]`)
	if req.Flex {
		b.Next(`"serviceTier":"flex"`)
	}
	b.Next(`"generationConfig":{`)
	if req.MaxOutput > 0 {
		b.Add(`"maxOutputTokens":`).Int(req.MaxOutput)
	}
	switch level := cmp.Or(levels[req.Effort], req.Effort); {
	case level == "":
	case strings.Contains(req.Model, "gemini-2.5"):
		b.Next(`"thinkingConfig":{"thinkingBudget":`).Int(budgets[level]).Add(`}`)
	default:
		b.Next(`"thinkingConfig":{"thinkingLevel":`).String(strings.ToUpper(level)).Add(`}`)
	}
	b.Add(`}}`)
}

// addReply notes the name of each call by its ID, for the results.
func addReply(b *wire.Body, parts []events.Part, called map[string]string) {
	b.Next(`{"role":"model","parts":[`)
	for i := range parts {
		p := &parts[i]
		switch p.Type {
		case events.PartText:
			b.Next(`{"text":`, p.Text.JSON())
		case events.PartReasoning:
			if b.Next(`{`); !bytes.HasPrefix(p.ProviderData, []byte(`{"text":`)) { // else it is a whole emptyText
				b.Add(`"thought":true,"text":`, p.Text.JSON())
			}
		case events.PartToolCall:
			b.Next(`{"functionCall":{"id":`).String(p.CallID).Add(`,"name":`).String(p.Name).Add(`,"args":`).Value(p.Arguments).Add(`}`)
			if len(called) == 0 && len(p.ProviderData) == 0 {
				b.Next(unsigned)
			}
			called[p.CallID] = p.Name
		}
		b.Members(p.ProviderData).Add(`}`)
	}
	b.Add(`]}`)
}

// addResults gives results a turn of their own: anything mixed in can make the model answer nothing.
func addResults(b *wire.Body, parts []events.Part, called map[string]string) {
	if len(called) == 0 {
		return
	}
	b.Next(`{"role":"user","parts":[`)
	for i := range parts {
		if p := &parts[i]; p.Type == events.PartToolResult {
			member := `"output":`
			if p.IsError {
				member = `"error":`
			}
			b.Next(`{"functionResponse":{"id":`).String(p.CallID).Add(`,"name":`).String(called[p.CallID])
			b.Add(`,"response":{`, member, p.Content.JSON(), `}}}`)
		}
	}
	b.Add(`]}`)
}

func addInput(b *wire.Body, parts []events.Part) {
	open := false
	for i := range parts {
		p := &parts[i]
		if p.Type != events.PartToolResult && !open {
			open = true
			b.Next(`{"role":"user","parts":[`)
		}
		switch {
		case p.Type == events.PartText:
			b.Next(`{"text":`, p.Text.JSON(), `}`)
		case p.MediaType == "image/gif":
			b.Next(`{"text":"(a GIF image, which this model cannot read)"}`)
		case p.Type == events.PartBlob:
			b.Next(`{"inlineData":{"mimeType":`).String(p.MediaType).Add(`,"data":"`, p.Data, `"}}`)
		}
	}
	if open {
		b.Add(`]}`)
	}
}
