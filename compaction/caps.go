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

// OutputHandle is the name under which the whole of an output is stored.
func OutputHandle(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s%x", OutputHandlePrefix, sum[:8])
}

func recallHint(handle string) string { return "; recall handle " + handle }

// Allowance is how much of their output the open calls of a batch may add to the history.
type Allowance struct {
	// Chars is the room that each call is sure of.
	Chars int
	// ImageBytes is for all of one call's images together.
	ImageBytes int
	// left is what the batch has left for so many calls, and cut the most that is kept of a text that does not fit.
	left, calls, cut int
}

// Allowance shares what is left of a batch, of which used characters are gone, among its open calls.
func (h *History) Allowance(b Budget, used, calls int) Allowance {
	d := h.Density
	cut := d.Chars(min(largestResult, b.share(d, 8)))
	left := min(d.Chars(min(largestBatch, b.share(d, 4))), h.ByteLimit()/4) - used
	return Allowance{Chars: max(leastResult, min(cut, left/calls)), ImageBytes: h.ByteLimit() / 2 / calls, left: left, calls: calls, cut: cut}
}

// Room is the most that the results of the next n calls may take together. Each later
// call keeps a quarter of an even share, since nobody knows yet what it will need.
func (a Allowance) Room(n int) int {
	return max(a.Chars, a.left-(a.calls-n)*(a.left/max(1, a.calls)/4))
}

// Demand is a result that asks for room.
type Demand struct {
	// Chars is what the text takes in a request. Of a text that could never fit, it is only the length.
	Chars int
	// Paged says that a part of it is as good, for its size, as the whole.
	Paged bool
}

// Demand measures a result's text.
func (a Allowance) Demand(text string, paged bool) Demand {
	if len(text) > max(a.Chars, a.left) {
		return Demand{len(text), paged}
	}
	return Demand{events.TextLen(text), paged}
}

// Divide gives each of the next calls the room for its result. Short results leave their
// room to long ones, so none is cut while the batch can hold it. Of a text that has to be
// cut anyway, more than its ends would seldom be worth their price.
func (a Allowance) Divide(demands []Demand) []int {
	left, promised := a.Room(len(demands)), 0
	sizes, order, rooms := make([]int, len(demands)), make([]int, len(demands)), make([]int, len(demands))
	for i, demand := range demands {
		sizes[i], order[i] = demand.Chars, i
		promised += min(sizes[i], a.Chars)
	}
	slices.SortStableFunc(order, func(i, j int) int { return sizes[i] - sizes[j] })
	for done, i := range order {
		promised -= min(sizes[i], a.Chars)
		switch even := left / (len(order) - done); {
		case sizes[i] <= left-promised:
			rooms[i] = max(a.Chars, sizes[i])
		case demands[i].Paged:
			rooms[i] = max(a.Chars, even)
		default:
			rooms[i] = max(a.Chars, min(a.cut, even))
		}
		left -= min(sizes[i], rooms[i])
	}
	return rooms
}

// Cap turns an output into parts whose text fits in room. If the first has a
// Handle, the caller has to store the whole text under it. The handle follows
// from the text, so that a repeated output is still seen to repeat.
func (a Allowance) Cap(callID string, out events.ToolOutput, room int) []events.Part {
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
	if len(out.Text) <= room {
		if parts[0].Content = events.NewText(out.Text + note); parts[0].Content.Len() <= room+len(note)+1 {
			return parts
		}
	}
	parts[0].Handle = OutputHandle(out.Text)
	parts[0].Content = events.NewText(excerpt.Ends(out.Text, room, recallHint(parts[0].Handle)) + note)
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
