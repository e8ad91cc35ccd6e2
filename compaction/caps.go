package compaction

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

// leastResult keeps a result readable, however many calls share a batch.
const leastResult = 240

// OutputHandlePrefix begins the handle of a stored tool output.
const OutputHandlePrefix = "out_"

func recallHint(handle string) string { return "; recall handle " + handle }

// Allowance is how much of one tool's output may enter the history.
type Allowance struct {
	Chars int
	// ImageBytes is for all of its images together.
	ImageBytes int
}

// Allowance shares what is left of a batch, of which used characters are gone, among its open calls.
func (h *History) Allowance(b Budget, used, calls int) Allowance {
	d := h.Density
	result := d.Chars(min(largestResult, b.share(d, 8)))
	batch := min(d.Chars(min(largestBatch, b.share(d, 4))), h.ByteLimit()/4)
	return Allowance{Chars: max(leastResult, min(result, (batch-used)/calls)), ImageBytes: h.ByteLimit() / 2 / calls}
}

// Cap turns an output into parts that fit the allowance. If the first has a
// Handle, the caller has to store the whole text under it. The handle follows
// from the text, so that a repeated output is still seen to repeat.
func (a Allowance) Cap(callID string, out events.ToolOutput) []events.Part {
	parts := []events.Part{{Type: events.PartToolResult, CallID: callID, IsError: out.IsError}}
	note := ""
	for _, blob := range out.Blobs {
		// One image is worth having even where it is more than the allowance.
		if len(blob.Data) > a.ImageBytes || len(parts) > max(1, a.Chars/imageChars) {
			note = "\n(An image was left out: it does not fit in a request.)"
			continue
		}
		blob.CallID = callID
		parts, a.ImageBytes = append(parts, blob), a.ImageBytes-len(blob.Data)
	}
	if len(out.Text) <= a.Chars {
		if parts[0].Content = events.NewText(out.Text + note); parts[0].Content.Len() <= a.Chars+len(note)+1 {
			return parts
		}
	}
	sum := sha256.Sum256([]byte(out.Text))
	parts[0].Handle = fmt.Sprintf("%s%x", OutputHandlePrefix, sum[:8])
	parts[0].Content = events.NewText(excerpt.Ends(out.Text, a.Chars, recallHint(parts[0].Handle)) + note)
	return parts
}

// CapPrompt shortens a prompt that would not fit even beside a bare summary.
// The whole of it stays readable under handle.
func (h *History) CapPrompt(b Budget, parts []events.Part, handle string) []events.Part {
	room := min(h.Density.Chars(b.room(h.Density)*2/3), h.ByteLimit()/2)
	blobs := slices.DeleteFunc(slices.Clone(parts), func(p events.Part) bool { return p.Type != events.PartBlob })
	if SizeOf(parts).Chars <= room || len(blobs) == len(parts) {
		return parts
	}
	short := events.TextPart(excerpt.Ends(strings.TrimSpace(events.TextOf(parts)), max(room/2, room-SizeOf(blobs).Chars), recallHint(handle)))
	short.Handle = handle
	return append([]events.Part{short}, blobs...)
}
