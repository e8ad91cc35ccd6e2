package compat

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/internal/wire"
)

var stops = map[string]events.Stop{
	"stop": events.StopDone, "tool_calls": events.StopDone, "function_call": events.StopDone,
	"eos": events.StopDone, "eos_token": events.StopDone, "end_turn": events.StopDone, "stop_sequence": events.StopDone,
	"length": events.StopCutOff, "model_length": events.StopCutOff, "max_tokens": events.StopCutOff,
	"content_filter": events.StopRefused,
}

type chunk struct {
	Choices []choice       `json:"choices"`
	Usage   *usage         `json:"usage"`
	Error   jsontext.Value `json:"error"`
	// Object is "error" in the flat errors of older vLLM.
	Object string `json:"object"`
}

type choice struct {
	Delta struct {
		Content          content     `json:"content"`
		Refusal          string      `json:"refusal"`
		ReasoningContent string      `json:"reasoning_content"`
		Reasoning        string      `json:"reasoning"`
		Details          []detail    `json:"reasoning_details"`
		Calls            []callDelta `json:"tool_calls"`
	} `json:"delta"`
	FinishReason string         `json:"finish_reason"`
	Error        jsontext.Value `json:"error"`
}

type callDelta struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	// Extra carries Gemini's signatures.
	Extra jsontext.Value `json:"extra_content"`
}

// arguments is a piece of JSON in a string or, from some servers, the object itself.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*a = arguments(data)
		return nil
	}
	return wire.Unmarshal(data, (*string)(a))
}

// content is a piece of text or, from Mistral, a list of pieces of text and of reasoning.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return wire.Unmarshal(data, &c.text)
	}
	type piece struct {
		Text string `json:"text"`
	}
	var pieces []struct {
		piece
		Thinking []piece `json:"thinking"`
	}
	err := wire.Unmarshal(data, &pieces)
	var text, thinking strings.Builder
	for _, p := range pieces {
		text.WriteString(p.Text)
		for _, thought := range p.Thinking {
			thinking.WriteString(thought.Text)
		}
	}
	c.text, c.thinking = text.String(), thinking.String()
	return err
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	CacheHit   int `json:"prompt_cache_hit_tokens"`
	Details    struct {
		Cached  int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	// Cost is dollars from OpenRouter, and has other shapes elsewhere.
	Cost jsontext.Value `json:"cost"`
	// With the user's own upstream key, Cost is only OpenRouter's fee, and the upstream bills the rest.
	OwnKey      bool           `json:"is_byok"`
	CostDetails jsontext.Value `json:"cost_details"`
}

func (u *usage) disjoint() events.Usage {
	total := wire.Split(u.Prompt, cmp.Or(u.Details.Cached, u.CacheHit), u.Details.Written, u.Completion)
	total.CostUSD = u.dollars()
	return total
}

// dollars is the whole cost, or zero if the server does not give it.
func (u *usage) dollars() (cost float64) {
	if u.Cost.Kind() == '0' && wire.Unmarshal(u.Cost, &cost) != nil {
		return 0
	}
	if !u.OwnKey {
		return cost
	}
	var details struct {
		Upstream float64 `json:"upstream_inference_cost"`
	}
	if wire.Unmarshal(u.CostDetails, &details) != nil || details.Upstream <= 0 {
		return 0
	}
	return cost + details.Upstream
}

// detail is a piece of OpenRouter's reasoning_details.
type detail map[string]jsontext.Value

type call struct {
	*wire.Block
	index int
}

type decoder struct {
	chunk chunk
	// A message has one text and one reasoning, however their pieces interleave.
	text, reasoning *wire.Block
	calls           []call
	details         []detail
	refused         bool
}

func (s *decoder) decode(d *wire.Draft, data []byte) error {
	s.chunk = chunk{Choices: s.chunk.Choices[:0]}
	if err := wire.Unmarshal(data, &s.chunk); err != nil {
		return err
	}
	if u := s.chunk.Usage; u != nil && u.Prompt+u.Completion > 0 {
		d.Usage = u.disjoint()
	}
	if wire.Present(s.chunk.Error) || s.chunk.Object == "error" {
		return wire.Reported(data)
	}
	if len(s.chunk.Choices) == 0 {
		return nil
	}
	c := &s.chunk.Choices[0]
	if wire.Present(c.Error) {
		return wire.Reported(c.Error)
	}
	s.addReasoning(d, c)
	if piece := c.Delta.Content.text + c.Delta.Refusal; piece != "" {
		if s.text == nil {
			s.text = d.Open(events.PartText, "")
		}
		s.refused = s.refused || c.Delta.Refusal != ""
		d.Write(s.text, piece)
	}
	for i := range c.Delta.Calls {
		s.addCall(d, &c.Delta.Calls[i])
	}
	if c.FinishReason != "" {
		d.End(c.FinishReason, stops)
	}
	return nil
}

// addReasoning keeps as ProviderData the name of the member in which the reasoning came.
// Reasoning from within the content gets none, and so is not sent back.
func (s *decoder) addReasoning(d *wire.Draft, c *choice) {
	piece := cmp.Or(c.Delta.ReasoningContent, c.Delta.Reasoning, c.Delta.Content.thinking)
	if piece == "" && len(c.Delta.Details) == 0 {
		return
	}
	if s.reasoning == nil {
		s.reasoning = d.Open(events.PartReasoning, "")
		if c.Delta.ReasoningContent != "" {
			s.reasoning.Data = jsontext.Value(`"reasoning_content"`)
		} else if c.Delta.Content.thinking == "" {
			s.reasoning.Data = jsontext.Value(`"reasoning"`)
		}
	}
	d.Write(s.reasoning, piece)
	for _, next := range c.Delta.Details {
		for name, value := range next {
			d.Count(len(name) + len(value))
		}
		if n := len(s.details); len(next) > 0 && (n == 0 || !s.details[n-1].absorb(next)) {
			s.details = append(s.details, next)
		}
	}
}

// absorb joins the pieces of one text, because its signature covers the whole.
func (d detail) absorb(next detail) bool {
	kind := string(next["type"])
	if kind != `"reasoning.text"` && kind != `"reasoning.summary"` || kind != string(d["type"]) || !bytes.Equal(d["index"], next["index"]) {
		return false
	}
	for name, value := range next {
		switch old := d[name]; {
		case (name == "text" || name == "summary") && old.Kind() == '"' && value.Kind() == '"':
			d[name] = append(old[:len(old)-1], value[1:]...)
		case wire.Present(value) && string(value) != `""`:
			d[name] = value
		}
	}
	return true
}

// addCall allows for servers that give every call one index, or one ID, or none.
func (s *decoder) addCall(d *wire.Draft, delta *callDelta) {
	name := delta.Function.Name
	var c call
	for _, open := range slices.Backward(s.calls) {
		if open.index == delta.Index {
			c = open
			break
		}
	}
	if c.Block == nil || c.endsBefore(delta) {
		c = call{d.Open(events.PartToolCall, name), delta.Index}
		s.calls = append(s.calls, c)
	}
	c.Name, c.CallID = cmp.Or(c.Name, name), cmp.Or(c.CallID, delta.ID)
	d.Write(c.Block, string(delta.Function.Arguments))
	if wire.Present(delta.Extra) {
		c.Data = wire.Opaque(detail{"extra_content": delta.Extra})
		d.Count(len(c.Data))
	}
}

func (c call) endsBefore(delta *callDelta) bool {
	if delta.Function.Name == "" || c.Name == "" {
		return false
	}
	return delta.ID != "" && delta.ID != c.CallID || strings.HasPrefix(string(delta.Function.Arguments), "{") && jsontext.Value(c.Content).IsValid()
}

// finish settles what only the whole reply shows.
func (s *decoder) finish(reply *providers.Reply) {
	if s.refused {
		reply.Stop = events.StopRefused
	}
	for i := range reply.Parts {
		if p := &reply.Parts[i]; p.Type == events.PartReasoning && len(s.details) > 0 {
			p.ProviderData = wire.Opaque(map[string][]detail{"reasoning_details": s.details})
		}
	}
}
