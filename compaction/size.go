// Package compaction keeps a conversation inside its model's window: it
// measures the context, says when and where to fold it, words the summary
// request, and splices the summary in. It does no I/O.
package compaction

import (
	"fmt"
	"math"

	"harness-node/events"
)

const (
	charsPerToken = 4
	imageChars    = 4800
	// framingChars stands for the role, IDs and punctuation around a part.
	framingChars = 24
	// maxDensity bounds the correction, so that one absurd report cannot starve a session.
	maxDensity = 6
)

// Density is how many tokens a session's text has for each estimated one. Zero means 1.
type Density float64

func densityOf(tokens, chars int) Density {
	return Density(min(maxDensity, max(1, float64(tokens)*charsPerToken/float64(max(1, chars)))))
}

// Tokens estimates the tokens in so many characters.
func (d Density) Tokens(chars int) int {
	return int(math.Ceil(float64(chars) * float64(max(1, d)) / charsPerToken))
}

// Chars is the inverse of Tokens.
func (d Density) Chars(tokens int) int {
	return int(float64(tokens) * charsPerToken / float64(max(1, d)))
}

// Size is the size of some parts of a request.
type Size struct {
	// Chars is what the estimate of tokens starts from.
	Chars  int
	Bytes  int
	Images int
}

// SizeOf measures parts.
func SizeOf(parts []events.Part) (w Size) {
	for i := range parts {
		p := &parts[i]
		chars := framingChars + p.Text.Len() + p.Content.Len() + len(p.Name) + len(p.Arguments)
		w.Chars += chars
		w.Bytes += chars + len(p.Data) + len(p.ProviderData)
		if p.Type == events.PartBlob {
			w.Chars += imageChars
			w.Images++
		}
	}
	return w
}

func (w Size) plus(v Size) Size {
	return Size{w.Chars + v.Chars, w.Bytes + v.Bytes, w.Images + v.Images}
}

func sizeOfAll(messages []events.Message) (w Size) {
	for i := range messages {
		w = w.plus(SizeOf(messages[i].Parts))
	}
	return w
}

// Prefix is the part of every request that no fold can shrink.
type Prefix struct {
	System events.Text
	Tools  []events.ToolSpec
}

func toolChars(t events.ToolSpec) int {
	return framingChars + len(t.Name) + t.Description.Len() + len(t.Schema)
}

func (p Prefix) chars() int {
	chars := p.System.Len()
	for _, tool := range p.Tools {
		chars += toolChars(tool)
	}
	return chars
}

// Describe says how large the prefix is, and names its largest part.
func (p Prefix) Describe(d Density) string {
	largest, chars := "the system prompt (with AGENTS.md and the skill list)", p.System.Len()
	if all := p.chars() - chars; all > chars {
		biggest := p.Tools[0]
		for _, tool := range p.Tools {
			if toolChars(tool) > toolChars(biggest) {
				biggest = tool
			}
		}
		largest, chars = fmt.Sprintf("the list of %d tools (%s is the largest)", len(p.Tools), biggest.Name), all
	}
	return fmt.Sprintf("the system prompt and tools take about %d tokens, %d of them %s", d.Tokens(p.chars()), d.Tokens(chars), largest)
}
