package gemini

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/internal/wire"
)

var stops = map[string]events.Stop{
	"STOP":       events.StopDone,
	"MAX_TOKENS": events.StopCutOff, "CONTINUATION": events.StopCutOff, "MALFORMED_FUNCTION_CALL": events.StopCutOff,
	"SAFETY": events.StopRefused, "RECITATION": events.StopRefused, "LANGUAGE": events.StopRefused, "BLOCKLIST": events.StopRefused,
	"PROHIBITED_CONTENT": events.StopRefused, "SPII": events.StopRefused, "ESCALATION": events.StopRefused,
	"MODEL_ARMOR": events.StopRefused, "PUP_LIMITED_DISABLED": events.StopRefused,
	"IMAGE_SAFETY": events.StopRefused, "IMAGE_PROHIBITED_CONTENT": events.StopRefused, "IMAGE_RECITATION": events.StopRefused,
}

type chunk struct {
	Candidates []struct {
		Content struct {
			Parts []part `json:"parts"`
		} `json:"content"`
		FinishReason string `json:"finishReason"`
	} `json:"candidates"`
	Feedback struct {
		BlockReason string `json:"blockReason"`
	} `json:"promptFeedback"`
	Usage struct {
		Prompt     int `json:"promptTokenCount"`
		ToolPrompt int `json:"toolUsePromptTokenCount"`
		Cached     int `json:"cachedContentTokenCount"`
		Candidates int `json:"candidatesTokenCount"`
		Thoughts   int `json:"thoughtsTokenCount"`
		// Tier is the Gemini API's word for what served the call, and Traffic is Vertex's.
		Tier    string `json:"serviceTier"`
		Traffic string `json:"trafficType"`
	} `json:"usageMetadata"`
	Error jsontext.Value `json:"error"`
}

type signed struct {
	Signature string `json:"thoughtSignature"`
}

// emptyText is a part that carries only a signature, and ends no text. It is kept as
// reasoning, since nobody can read it, and goes back as it came.
type emptyText struct {
	Text string `json:"text"`
	signed
}

type part struct {
	signed
	Text    string `json:"text"`
	Thought bool   `json:"thought"`
	Call    *struct {
		ID   string         `json:"id"`
		Name string         `json:"name"`
		Args jsontext.Value `json:"args"`
	} `json:"functionCall"`
}

func decode(d *wire.Draft, data []byte) error {
	var c chunk
	if err := wire.Unmarshal(data, &c); err != nil {
		return err
	}
	if u := c.Usage; u.Prompt > 0 || u.Candidates+u.Thoughts > 0 {
		d.Usage = wire.Split(u.Prompt+u.ToolPrompt, u.Cached, 0, u.Candidates+u.Thoughts)
	}
	d.Flex = d.Flex || c.Usage.Tier == "flex" || c.Usage.Traffic == "ON_DEMAND_FLEX"
	switch {
	case wire.Present(c.Error):
		return wire.Reported(data)
	case c.Feedback.BlockReason != "":
		d.End("SAFETY", stops)
		return nil
	case len(c.Candidates) == 0:
		return nil
	}
	for _, p := range c.Candidates[0].Content.Parts {
		addPart(d, p)
	}
	switch reason := c.Candidates[0].FinishReason; reason {
	case "", "FINISH_REASON_UNSPECIFIED":
	case "MISSING_THOUGHT_SIGNATURE":
		return wire.Errorf(providers.StaleReasoning, "gemini: a call in the history lacks its thought signature")
	default:
		d.End(reason, stops)
	}
	return nil
}

// addPart gives a signature that comes on an empty part to the text that it ends, if there is one.
func addPart(d *wire.Draft, p part) {
	var b *wire.Block
	switch {
	case p.Call != nil:
		b = d.Open(events.PartToolCall, p.Call.Name)
		if b.CallID = p.Call.ID; wire.Present(p.Call.Args) {
			d.Write(b, string(p.Call.Args))
		}
	case p.Text == "" && p.Signature == "":
		return
	case p.Thought:
		b = d.Current(events.PartReasoning)
	default:
		if b = d.Current(events.PartText); p.Text == "" && len(bytes.TrimSpace(b.Content)) == 0 {
			b = d.Open(events.PartReasoning, "")
			b.Data = wire.Opaque(emptyText{signed: p.signed})
			d.Count(len(b.Data))
			return
		}
	}
	d.Write(b, p.Text)
	if p.Signature != "" {
		b.Data = wire.Opaque(p.signed)
		d.Count(len(b.Data))
	}
}
