package providers

import "harness-node/events"

// TextBytes is how much text every model would read in the request, which
// leaves out images, reasoning and the wire's own framing.
func (r *Request) TextBytes() int {
	n := r.System.Len()
	for _, tool := range r.Tools {
		n += len(tool.Name) + tool.Description.Len() + len(tool.Schema)
	}
	for i := range r.Messages {
		n += TextBytes(r.Messages[i].Parts)
	}
	return n
}

// TextBytes is the size of the texts, calls and results among parts.
func TextBytes(parts []events.Part) (n int) {
	for i := range parts {
		if p := &parts[i]; p.Type != events.PartReasoning {
			n += p.Text.Len() + len(p.Name) + len(p.Arguments) + p.Content.Len()
		}
	}
	return n
}
