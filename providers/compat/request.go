// Package compat speaks chat completions, as OpenRouter, Ollama, llama.cpp, vLLM and many others do.
package compat

import (
	"context"
	"slices"
	"strings"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/internal/wire"
)

// Provider is a server of chat completions.
type Provider struct {
	endpoint   *wire.Endpoint
	url        string
	openRouter bool
	// limitMember names the output limit. OpenAI refuses the name that all others read.
	limitMember string
}

// New returns the adapter for an endpoint.
func New(e *wire.Endpoint) *Provider {
	e.SetHeaders(nil)
	p := &Provider{endpoint: e, url: e.BaseURL + "/chat/completions", limitMember: `"max_tokens":`}
	p.openRouter = e.Name == "openrouter" || strings.Contains(p.url, "openrouter.ai/")
	if strings.Contains(p.url, "api.openai.com/") || e.Azure() {
		p.limitMember = `"max_completion_tokens":`
	}
	return p
}

// Stream implements providers.Provider.
func (p *Provider) Stream(ctx context.Context, req *providers.Request, progress func(providers.Delta)) (providers.Reply, error) {
	s := new(decoder)
	reply, err := p.endpoint.Stream(ctx, req, p.url, p.encode, s.decode, progress)
	if err == nil {
		s.finish(&reply)
	}
	return wire.MarkCutOffAtLimit(req, reply), err
}

func (p *Provider) encode(b *wire.Body, req *providers.Request) {
	id := wire.ModelID(req)
	b.Add(`{"model":`).String(id).Add(`,"stream":true,"stream_options":{"include_usage":true}`)
	if len(req.Tools) > 0 {
		b.Add(`,"tools":[`)
		for _, tool := range req.Tools {
			b.Next(`{"type":"function","function":{"name":`).String(tool.Name)
			b.Add(`,"description":`, tool.Description.JSON(), `,"parameters":`).Value(tool.Schema).Add(`}}`)
		}
		b.Add(`]`)
	}
	b.Add(`,"messages":[`)
	if !wire.Blank(req.System) {
		b.Add(`{"role":"system","content":`, req.System.JSON(), `}`)
	}
	for turn := range wire.Turns(req) {
		if turn.Assistant {
			p.addReply(b, turn.Parts, req.ReasoningOnCalls)
		} else {
			addInput(b, turn.Parts, req.NoUserAfterTool)
		}
	}
	p.addOptions(b.Add(`]`), req)
	b.Add(`}`)
}

func (p *Provider) addOptions(b *wire.Body, req *providers.Request) {
	if req.MaxOutput > 0 {
		b.Next(p.limitMember).Int(req.MaxOutput)
	}
	if !p.openRouter {
		if req.Effort != "" {
			b.Next(`"reasoning_effort":`).String(req.Effort)
		}
		return
	}
	b.Next(`"plugins":[{"id":"context-compression","enabled":false}]`) // it would cut the history in silence
	if req.SessionID != "" {                                           // it keeps a session with the upstream that has its cache
		b.Next(`"session_id":`).String(req.SessionID)
	}
	if req.Effort != "" {
		b.Next(`"reasoning":{"effort":`).String(req.Effort).Add(`}`)
	}
	if wire.Cacheable(req) && strings.Contains(req.Model, "anthropic/") {
		b.Next(wire.CacheControl(req))
	}
}

// addReply sends reasoning back in the member that it came in.
func (p *Provider) addReply(b *wire.Body, parts []events.Part, reasoningOnCalls bool) {
	addTexts(b.Next(`{"role":"assistant","content":`), parts)
	calls := false
	var reasoning *events.Part
	for i := range parts {
		switch p := &parts[i]; p.Type {
		case events.PartReasoning:
			reasoning = p
		case events.PartToolCall:
			if !calls {
				calls = true
				b.Add(`,"tool_calls":[`)
			}
			b.Next(`{"id":`).String(p.CallID).Add(`,"type":"function","function":{"name":`).String(p.Name)
			b.Add(`,"arguments":`).Quoted(p.Arguments).Add(`}`).Members(p.ProviderData).Add(`}`)
		}
	}
	if calls {
		b.Add(`]`)
	}
	if calls && reasoningOnCalls && (reasoning == nil || p.openRouter) {
		addReasoningContent(b, reasoning)
	} else if reasoning != nil {
		addReasoning(b, reasoning)
	}
	b.Add(`}`)
}

func addReasoning(b *wire.Body, p *events.Part) {
	if p.ProviderData.Kind() == '"' {
		b.Next().Value(p.ProviderData).Add(`:`, p.Text.JSON())
	} else {
		b.Members(p.ProviderData)
	}
}

// addReasoningContent is for a model that refuses a call without reasoning_content, and counts
// an empty one as missing. A call has none after a compaction, or if another model made it.
func addReasoningContent(b *wire.Body, p *events.Part) {
	text := `" "`
	if p != nil {
		b.Members(p.ProviderData)
		if !p.Text.IsZero() {
			text = p.Text.JSON()
		}
	}
	b.Next(`"reasoning_content":`, text)
}

// addInput puts the images of results in the user's message, since a result holds only text.
func addInput(b *wire.Body, parts []events.Part, noUserAfterTool bool) {
	for i := range parts {
		if p := &parts[i]; p.Type == events.PartToolResult {
			b.Next(`{"role":"tool","tool_call_id":`).String(p.CallID).Add(`,"content":`, p.Content.JSON(), `}`)
		}
	}
	if noUserAfterTool && has(parts, events.PartToolResult) && (has(parts, events.PartBlob) || has(parts, events.PartText)) {
		b.Next(`{"role":"assistant","content":"I have the results."}`)
	}
	switch {
	case has(parts, events.PartBlob):
		b.Next(`{"role":"user","content":[`)
		for i := range parts {
			switch p := &parts[i]; p.Type {
			case events.PartText:
				b.Next(`{"type":"text","text":`, p.Text.JSON(), `}`)
			case events.PartBlob:
				b.Next(`{"type":"image_url","image_url":{"url":`).DataURL(p.MediaType, p.Data).Add(`}}`)
			}
		}
		b.Add(`]}`)
	case has(parts, events.PartText):
		addTexts(b.Next(`{"role":"user","content":`), parts).Add(`}`)
	}
}

// addTexts joins texts into one string, which is all that some chat templates read.
func addTexts(b *wire.Body, parts []events.Part) *wire.Body {
	b.Add(`"`)
	separator := ""
	for i := range parts {
		if parts[i].Type == events.PartText {
			literal := parts[i].Text.JSON()
			b.Add(separator, literal[1:len(literal)-1])
			separator = `\n\n`
		}
	}
	return b.Add(`"`)
}

func has(parts []events.Part, t events.PartType) bool {
	return slices.ContainsFunc(parts, func(p events.Part) bool { return p.Type == t })
}
