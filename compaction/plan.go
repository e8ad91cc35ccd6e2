package compaction

import (
	"cmp"
	"slices"

	"harness-node/events"
)

// Requests past these limits are refused by some provider, whatever their tokens.
const (
	defaultMaxBytes = 18 << 20
	maxImages       = 90
)

// Need is how much a history needs a fold.
type Need int

// The degrees of need.
const (
	// NeedNone means that the next request can go as it is.
	NeedNone Need = iota
	// NeedToSave means that there is room, but a fold would save money.
	NeedToSave
	// NeedSoon means that the context is over the trigger.
	NeedSoon
	// NeedNow means that the next request would not fit.
	NeedNow
)

// Plan is a fold that is yet to be made.
type Plan struct {
	// Cut is the number of messages to fold.
	Cut   int
	Turns int
	// Mechanical folds without a model.
	Mechanical bool
}

// ByteLimit is the most bytes that a request may have.
func (h *History) ByteLimit() int { return cmp.Or(h.MaxBytes, defaultMaxBytes) }

// exceedsRequestLimits reports whether w, multiplied by parts, has more bytes or images
// than a request may hold.
func (h *History) exceedsRequestLimits(w Size, parts int) bool {
	return w.Bytes*parts > h.ByteLimit() || w.Images*parts > maxImages
}

// grownSinceLastFold reports whether the context has grown enough for another attempt to be worth its price.
// What has yet to be added does not count: it would be new at every attempt, and never get in.
func (h *History) grownSinceLastFold(b Budget) bool {
	return h.TokensAfterFold == 0 || h.Tokens(b.Prefix) >= h.TokensAfterFold+b.Trigger/8
}

// Need says whether to fold before incoming is added and the model is called.
func (h *History) Need(b Budget, incoming Size) Need {
	tokens := h.Tokens(b.Prefix) + h.Density.Tokens(incoming.Chars)
	whole := sizeOfAll(h.Messages).plus(incoming).plus(Size{Bytes: b.Prefix.chars()})
	// If even a fold left the context over the ceiling, only the provider can say what fits.
	foldsHelp := h.TokensAfterFold <= b.Ceiling || h.Failed
	switch {
	case h.exceedsRequestLimits(whole, 1), tokens > b.Ceiling && foldsHelp:
		return NeedNow
	case tokens > b.Trigger && h.grownSinceLastFold(b):
		return NeedSoon
	case h.worthFolding(b, tokens):
		return NeedToSave
	}
	return NeedNone
}

// Plan chooses where an automatic fold cuts the history. It reports false if no fold would
// gain enough.
//
// The aim is to leave the context halfway between the prefix and the trigger. Plan takes
// the first of these cuts that does so: one that keeps both the recent turns and the
// recent tokens, one that keeps the turns, and one that keeps the tokens. Failing those it
// keeps only the last step, or nothing. No cut parts a tool call from its result.
//
// A fold that is not yet urgent has to free a tenth of the trigger. An urgent one goes
// without a model if only the old summary is left to shrink, or if summarizing has just
// failed.
func (h *History) Plan(b Budget, need Need, incoming Size, pinned Pinned) (Plan, bool) {
	if len(h.Messages) == 0 {
		return Plan{}, false
	}
	if need == NeedToSave {
		b.Trigger = min(b.Trigger, b.Worthwhile)
	}
	d, tokens := h.Density, h.Tokens(b.Prefix)
	prefix := d.Tokens(b.Prefix.chars())
	after := func(cut int) int {
		restated := pinned.restate(h.Messages[cut:], h.pinRoom(b))
		return prefix + b.summary(d) + d.Tokens(len(restated)+sizeOfAll(h.Messages[cut:]).Chars+incoming.Chars)
	}
	fits := func(cut, limit int) bool {
		return cut > h.summaryEnd() && after(cut) <= limit && !h.exceedsRequestLimits(sizeOfAll(h.Messages[cut:]).plus(incoming), 2)
	}

	// A fold aims for half of the room under the trigger. The last step alone may take all of it.
	target := (prefix + b.Trigger) / 2
	byTurns := h.turnCut(b.KeepTurns)
	byTokens := h.tokenCut(min(b.KeepRecent, target-after(len(h.Messages))))
	cuts := []int{min(byTurns, byTokens), byTurns, byTokens}
	cut := len(h.Messages)
	if i := slices.IndexFunc(cuts, func(cut int) bool { return fits(cut, target) }); i >= 0 {
		cut = cuts[i]
	} else if last := h.tokenCut(0); fits(last, max(b.Trigger, (prefix+b.Ceiling)/2)) {
		cut = last
	}

	plan := Plan{Cut: cut, Turns: h.turnsBefore(cut)}
	if need == NeedToSave && b.TurnsChosen && cut > byTurns {
		return plan, false
	}
	if need != NeedNow {
		return plan, cut > h.summaryEnd() && tokens+d.Tokens(incoming.Chars)-after(cut) >= b.Trigger/10
	}
	plan.Mechanical = cut == h.summaryEnd() || h.Failed && !h.grownSinceLastFold(b)
	return plan, cut > h.summaryEnd() || h.Shrinks(b, plan, h.DigestWithoutModel(b, plan, pinned))
}

// PlanTurns keeps exactly so many whole turns. It reports false if there are no more than that.
func (h *History) PlanTurns(keep int) (Plan, bool) {
	cut := h.turnCut(keep)
	return Plan{Cut: cut, Turns: h.turnsBefore(cut)}, cut > h.summaryEnd()
}

// summaryEnd is the index of the first message that is not a summary.
func (h *History) summaryEnd() int {
	if len(h.Messages) > 0 && h.Messages[0].Summary {
		return 1
	}
	return 0
}

func (h *History) turnCut(keep int) int {
	if len(h.Starts) <= keep {
		return 0
	}
	return h.Starts[len(h.Starts)-keep]
}

// tokenCut keeps as many steps as fit in keep tokens, and at least one. A step
// is a message with the results that follow it.
func (h *History) tokenCut(keep int) int {
	cut, chars := len(h.Messages), 0
	for i, m := range slices.Backward(h.Messages) {
		chars += SizeOf(m.Parts).Chars
		if m.Role == events.RoleTool {
			continue
		}
		if cut < len(h.Messages) && h.Density.Tokens(chars) > keep {
			break
		}
		cut = i
	}
	return cut
}

// turnsBefore counts the turns that end at or before cut, the last one never among them.
func (h *History) turnsBefore(cut int) int {
	begun, _ := slices.BinarySearch(h.Starts, cut+1)
	return max(0, begun-1)
}
