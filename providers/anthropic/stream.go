package anthropic

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
	"harness-node/providers/internal/wire"
)

var stops = map[string]events.Stop{
	"end_turn": events.StopDone, "stop_sequence": events.StopDone, "tool_use": events.StopDone,
	"max_tokens": events.StopCutOff, "model_context_window_exceeded": events.StopCutOff, "pause_turn": events.StopCutOff,
	"refusal": events.StopRefused,
}

type event struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	Block content        `json:"content_block"`
	Delta content        `json:"delta"`
	Usage usage          `json:"usage"`
	Error jsontext.Value `json:"error"`
}

// content is the start of a block, or an addition to a block or to the message.
type content struct {
	Type        string         `json:"type"`
	Text        string         `json:"text"`
	Thinking    string         `json:"thinking"`
	Signature   string         `json:"signature"`
	Data        string         `json:"data"`
	Name        string         `json:"name"`
	Input       jsontext.Value `json:"input"`
	PartialJSON string         `json:"partial_json"`
	StopReason  string         `json:"stop_reason"`
}

type usage struct {
	Input      *int `json:"input_tokens"`
	Output     *int `json:"output_tokens"`
	CacheRead  *int `json:"cache_read_input_tokens"`
	CacheWrite *int `json:"cache_creation_input_tokens"`
	Written    struct {
		Hour *int `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

// update overwrites the counts that are present, for they are running totals.
func (u usage) update(total *events.Usage) {
	total.Input, total.Output = *cmp.Or(u.Input, &total.Input), *cmp.Or(u.Output, &total.Output)
	total.CacheRead, total.CacheWrite = *cmp.Or(u.CacheRead, &total.CacheRead), *cmp.Or(u.CacheWrite, &total.CacheWrite)
	total.CacheWrite1h = *cmp.Or(u.Written.Hour, &total.CacheWrite1h)
}

// seal is a thinking block less its text.
type seal struct {
	Type      string `json:"type"`
	Signature string `json:"signature,omitzero"`
	Data      string `json:"data,omitzero"`
}

type block struct {
	*wire.Block
	signature string
	// input is the arguments of a call that has no deltas.
	input jsontext.Value
}

type decoder struct {
	event  event
	blocks map[int]*block
	reason string
}

func (s *decoder) decode(d *wire.Draft, data []byte) error {
	s.event = event{}
	e := &s.event
	if err := wire.Unmarshal(data, e); err != nil {
		return err
	}
	if e.Type == "error" || wire.Present(e.Error) {
		return wire.Reported(data)
	}
	switch b := s.blocks[e.Index]; {
	case e.Type == "message_start":
		e.Message.Usage.update(&d.Usage)
	case e.Type == "content_block_start":
		s.start(d, e.Index, &e.Block)
	case e.Type == "content_block_delta" && b != nil:
		b.add(d, &e.Delta)
	case e.Type == "content_block_stop" && b != nil && len(b.Content) == 0:
		d.Write(b.Block, string(b.input))
	case e.Type == "message_delta":
		e.Usage.update(&d.Usage)
		s.reason = cmp.Or(e.Delta.StopReason, s.reason)
	case e.Type == "message_stop":
		d.End(cmp.Or(s.reason, "end_turn"), stops)
		d.Close()
	}
	return nil
}

func (s *decoder) start(d *wire.Draft, index int, c *content) {
	b := new(block)
	switch c.Type {
	case "text":
		b.Block = d.Open(events.PartText, "")
	case "thinking":
		b.Block = d.Open(events.PartReasoning, "")
		d.Think()
	case "redacted_thinking":
		b.Block = d.Open(events.PartReasoning, "")
		b.Data = wire.Opaque(seal{Type: c.Type, Data: c.Data})
	case "tool_use":
		b.Block, b.input = d.Open(events.PartToolCall, c.Name), c.Input
	default:
		return
	}
	if s.blocks == nil {
		s.blocks = map[int]*block{}
	}
	s.blocks[index] = b
	d.Count(len(c.Data) + len(c.Input))
	b.add(d, c)
}

func (b *block) add(d *wire.Draft, c *content) {
	d.Write(b.Block, cmp.Or(c.Text, c.Thinking, c.PartialJSON))
	if c.Signature != "" {
		b.signature += c.Signature
		b.Data = wire.Opaque(seal{Type: "thinking", Signature: b.signature})
		d.Count(len(b.signature))
	}
}
