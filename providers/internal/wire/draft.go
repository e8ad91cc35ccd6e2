package wire

import (
	"bytes"
	"cmp"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
	"harness-node/providers"
)

// Both are far above what any model's output limit allows.
const (
	maxReplyBytes = 32 << 20
	maxBlocks     = 1 << 14
)

// callID is any ID that is safe to send back.
var callID = regexp.MustCompile(`^[!-~]{1,128}$`)

// Draft is a reply while it arrives.
type Draft struct {
	Blocks []*Block
	Usage  events.Usage
	// Flex says that the server named its flex tier as the one that serves the call.
	Flex bool
	// Stop is set by End. A decoder may then change it.
	Stop events.Stop

	// reason is the server's word for why the reply ended.
	reason   string
	closed   bool
	size     int
	progress func(providers.Delta)
}

// Block is a part while it arrives.
type Block struct {
	Type events.PartType
	Name string
	// CallID is the server's ID of a call, on a wire that wants it back.
	CallID string
	// Content is text, or a call's arguments.
	Content []byte
	// Data becomes the part's ProviderData.
	Data jsontext.Value
}

// Open starts a block.
func (d *Draft) Open(t events.PartType, name string) *Block {
	b := &Block{Type: t, Name: name}
	d.Blocks = append(d.Blocks, b)
	d.Count(len(name))
	return b
}

// Write adds to a block and reports progress.
func (d *Draft) Write(b *Block, piece string) {
	if piece == "" {
		return
	}
	b.Content = append(b.Content, piece...)
	d.size += len(piece)
	var delta providers.Delta
	switch b.Type {
	case events.PartText:
		delta.Text = piece
	case events.PartReasoning:
		delta.Reasoning = piece
	}
	d.progress(delta)
}

// Current returns the last block if it is of type t and not yet signed, and otherwise a new one.
func (d *Draft) Current(t events.PartType) *Block {
	if n := len(d.Blocks); n > 0 && d.Blocks[n-1].Type == t && d.Blocks[n-1].Data == nil {
		return d.Blocks[n-1]
	}
	return d.Open(t, "")
}

// Append adds to the current block of type t.
func (d *Draft) Append(t events.PartType, piece string) {
	if piece != "" {
		d.Write(d.Current(t), piece)
	}
}

// Count reports n bytes of output that nobody can read, as progress and against the reply's limit.
func (d *Draft) Count(n int) {
	if n > 0 {
		d.size += n
		d.progress(providers.Delta{})
	}
}

// Think reports that reasoning has begun. If it is hidden, nothing more comes until it ends.
func (d *Draft) Think() { d.progress(providers.Delta{Thinking: true}) }

// End records why the reply ended. A reason that stops lacks fails the call, once its usage is in.
func (d *Draft) End(reason string, stops map[string]events.Stop) {
	d.reason, d.Stop = reason, stops[reason]
}

// Close says that the stream has no more events.
func (d *Draft) Close() { d.closed = true }

func (d *Draft) oversized() bool { return d.size > maxReplyBytes || len(d.Blocks) > maxBlocks }

func (d *Draft) reply() providers.Reply {
	reply := providers.Reply{Stop: cmp.Or(d.Stop, events.StopDone), Usage: d.usage()}
	for _, b := range d.Blocks {
		part := events.Part{Type: b.Type, Name: b.Name, ProviderData: b.Data}
		switch {
		case b.Type == events.PartToolCall && b.Name == "":
			if reply.Stop == events.StopDone {
				reply.Stop = events.StopCutOff
			}
			continue
		case b.Type == events.PartToolCall:
			if callID.MatchString(b.CallID) {
				part.ProviderCallID = b.CallID
			}
			if part.Arguments = bytes.Clone(bytes.TrimSpace(b.Content)); len(part.Arguments) == 0 {
				part.Arguments = jsontext.Value("{}")
			}
		case len(b.Content) == 0 && (b.Type == events.PartText || b.Data == nil):
			continue
		default:
			part.Text = events.NewText(stringNoCopy(b.Content))
		}
		reply.Parts = append(reply.Parts, part)
	}
	return reply
}

// usage lets no server take anything off the bill.
func (d *Draft) usage() events.Usage {
	u := d.Usage
	u.Input, u.Output, u.CacheRead, u.CacheWrite = max(u.Input, 0), max(u.Output, 0), max(u.CacheRead, 0), max(u.CacheWrite, 0)
	u.CacheWrite1h, u.CostUSD = min(max(u.CacheWrite1h, 0), u.CacheWrite), max(u.CostUSD, 0)
	if d.Flex {
		u.Flex = u.Total()
	}
	return u
}

// MarkCutOffAtLimit marks calls that used up the output limit as cut off. vLLM and llama.cpp say that they finished.
func MarkCutOffAtLimit(req *providers.Request, reply providers.Reply) providers.Reply {
	atLimit := req.MaxOutput > 0 && reply.Usage.Output >= req.MaxOutput
	if atLimit && reply.Stop == events.StopDone && (events.Message{Parts: reply.Parts}).Has(events.PartToolCall) {
		reply.Stop = events.StopCutOff
	}
	return reply
}

// Split makes usage disjoint, for a wire whose prompt count includes the cache's.
func Split(prompt, cacheRead, cacheWrite, output int) events.Usage {
	return events.Usage{Input: prompt - cacheRead - cacheWrite, Output: output, CacheRead: cacheRead, CacheWrite: cacheWrite}
}

// Local servers cut characters in two and repeat members. Neither is worth a reply.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Unmarshal decodes what a server sent.
func Unmarshal[T any](data []byte, into *T) error { return json.Unmarshal(data, into, lenient) }

// Opaque encodes v as ProviderData. It is nil if v holds something that could not be journalled.
func Opaque[T any](v T) jsontext.Value {
	data, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		return nil
	}
	return data
}

// Present reports whether a member was there and not null.
func Present(v jsontext.Value) bool { return len(v) > 0 && v.Kind() != 'n' }
