package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
	"harness-node/providers/internal/wire"
)

var stops = map[string]events.Stop{
	"completed": events.StopDone, "max_output_tokens": events.StopCutOff, "max_tokens": events.StopCutOff, "content_filter": events.StopRefused,
}

type event struct {
	Type string `json:"type"`
	// Delta is a string in the events that matter here, and not in all others.
	Delta    jsontext.Value `json:"delta"`
	Item     item           `json:"item"`
	Response response       `json:"response"`
	Error    jsontext.Value `json:"error"`
}

type response struct {
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Output jsontext.Value `json:"output"`
	Error  jsontext.Value `json:"error"`
	Tier   string         `json:"service_tier"`
	Usage  struct {
		Input   int `json:"input_tokens"`
		Output  int `json:"output_tokens"`
		Details struct {
			Cached  int `json:"cached_tokens"`
			Written int `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	} `json:"usage"`
}

// identity is what an item needs, beside its content, to be sent back.
type identity struct {
	ID        string `json:"id"`
	Phase     string `json:"phase,omitzero"`
	Encrypted string `json:"encrypted_content,omitzero"`
}

type item struct {
	identity
	Type      string    `json:"type"`
	Name      string    `json:"name"`
	Arguments string    `json:"arguments"`
	Summary   []content `json:"summary"`
	Content   []content `json:"content"`
}

type content struct {
	Text    string `json:"text"`
	Refusal string `json:"refusal"`
}

// decoder shows deltas as they come, and then replaces them with the finished items.
type decoder struct {
	event   event
	done    []item
	refused bool
}

func (s *decoder) decode(d *wire.Draft, data []byte) error {
	s.event = event{Delta: s.event.Delta[:0]}
	e := &s.event
	if err := wire.Unmarshal(data, e); err != nil {
		return err
	}
	if e.Type == "error" || wire.Present(e.Error) {
		return wire.Reported(data)
	}
	switch kind := strings.TrimPrefix(e.Type, "response."); kind {
	case "output_text.delta", "refusal.delta":
		s.refused = s.refused || kind == "refusal.delta"
		return s.addDelta(d, events.PartText)
	case "reasoning_summary_text.delta", "reasoning_text.delta":
		return s.addDelta(d, events.PartReasoning)
	case "function_call_arguments.delta":
		return s.addDelta(d, events.PartToolCall)
	case "output_item.added":
		switch e.Item.Type {
		case "function_call":
			d.Open(events.PartToolCall, e.Item.Name)
		case "reasoning":
			d.Think()
		}
	case "output_item.done":
		s.done = append(s.done, e.Item)
		d.Count(len(data))
	case "completed", "incomplete", "failed":
		return s.end(d, kind, &e.Response)
	}
	return nil
}

func (s *decoder) addDelta(d *wire.Draft, t events.PartType) error {
	var piece string
	err := wire.Unmarshal(s.event.Delta, &piece)
	d.Append(t, piece)
	return err
}

func (s *decoder) end(d *wire.Draft, status string, r *response) error {
	d.Usage = wire.Split(r.Usage.Input, r.Usage.Details.Cached, r.Usage.Details.Written, r.Usage.Output)
	d.Flex = r.Tier == "flex"
	if wire.Present(r.Error) {
		return wire.Reported(r.Error)
	}
	// The response repeats the items, and is read only if some never finished.
	if len(s.done) < max(len(d.Blocks), 1) && wire.Present(r.Output) {
		var all []item
		if err := wire.Unmarshal(r.Output, &all); err != nil {
			return err
		}
		if len(all) > len(s.done) {
			s.done = all
		}
	}
	if blocks := s.blocks(); len(blocks) > 0 {
		d.Blocks = blocks
	}
	d.End(cmp.Or(r.Incomplete.Reason, status), stops)
	if s.refused {
		d.Stop = events.StopRefused
	}
	d.Close()
	return nil
}

func (s *decoder) blocks() (blocks []*wire.Block) {
	for _, it := range s.done {
		b, separator := new(wire.Block), ""
		switch it.Type {
		case "message":
			b.Type = events.PartText
		case "reasoning":
			b.Type, separator = events.PartReasoning, "\n\n"
		case "function_call":
			b.Type, b.Name, b.Content = events.PartToolCall, it.Name, []byte(it.Arguments)
		default:
			continue
		}
		for i, c := range slices.Concat(it.Summary, it.Content) {
			if i > 0 {
				b.Content = append(b.Content, separator...)
			}
			b.Content = append(b.Content, c.Text+c.Refusal...)
			s.refused = s.refused || c.Refusal != ""
		}
		if it.ID != "" && (b.Type != events.PartReasoning || it.Encrypted != "") {
			b.Data = wire.Opaque(it.identity)
		}
		blocks = append(blocks, b)
	}
	return blocks
}
