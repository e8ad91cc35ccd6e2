package compaction

import (
	"cmp"
	"fmt"

	"harness-node/events"
	"harness-node/providers"
)

// Defaults, in tokens where they are sizes. Each is lowered to a share of a small window.
const (
	DefaultKeepTurns  = 2
	defaultThreshold  = 0.8
	defaultReserve    = 16_384
	defaultKeepRecent = 20_000
	defaultOutput     = 16_384
	largestOutput     = 32_768
	outputMargin      = 4096
	largestResult     = 12_000
	largestBatch      = 48_000
	expectedSummary   = 2500
	// minRoom is the smallest space beside the prefix in which a step can be made.
	minRoom = 512
	// unknownWindow stands in for a window that is not known. No context reaches it.
	unknownWindow = 1 << 30
)

// Model is what a budget needs to know of a model. Zero values are unknown.
type Model struct {
	Window    int
	MaxOutput int
	// OutputChosen says that the operator set MaxOutput, so that no default lowers it.
	OutputChosen bool
	Price        providers.Price
}

// Budget divides a model's window. Its figures are in tokens.
type Budget struct {
	// Window is zero while it is unknown.
	Window int
	// Above Trigger a context is folded; above Ceiling it does not fit.
	Trigger, Ceiling int
	// Worthwhile, if set, is below Trigger. Above it, a fold saves money.
	Worthwhile int
	// Reason explains FoldsAt.
	Reason Reason
	// TurnsChosen says that the operator set KeepTurns, which no fold for money may then cut into.
	TurnsChosen           bool
	MaxOutput             int
	KeepRecent, KeepTurns int
	Prefix                Prefix
}

// NewBudget applies the settings and the defaults to a model.
func NewBudget(s events.Settings, m Model, prefix Prefix) Budget {
	window := cmp.Or(m.Window, unknownWindow)
	output := min(cmp.Or(m.MaxOutput, defaultOutput), largestOutput, window/8)
	if m.OutputChosen {
		output = m.MaxOutput
	}
	byShare := int(cmp.Or(s.CompactionThreshold, defaultThreshold) * float64(window))
	reserve := cmp.Or(s.CompactionReserve, min(max(defaultReserve, output+outputMargin), window/4))
	byReserve := window - reserve
	if byReserve <= 0 { // the reserve was meant for a larger window
		byReserve = window / 2
	}
	trigger := min(byShare, byReserve)
	switch {
	case s.CompactionThreshold != 0 && s.CompactionReserve == 0:
		trigger = byShare
	case s.CompactionThreshold == 0 && s.CompactionReserve != 0:
		trigger = byReserve
	}
	b := Budget{
		Window:      m.Window,
		Trigger:     trigger,
		Ceiling:     max(trigger, window-window/16),
		MaxOutput:   output,
		KeepRecent:  cmp.Or(s.CompactionKeepRecent, min(defaultKeepRecent, window/4)),
		KeepTurns:   cmp.Or(s.CompactionKeepTurns, DefaultKeepTurns),
		Prefix:      prefix,
		Reason:      ByThreshold,
		TurnsChosen: s.CompactionKeepTurns != 0,
	}
	if trigger != byShare {
		b.Reason = ByReserve
	}
	if s.CompactionThreshold == 0 && s.CompactionReserve == 0 {
		if size, reason := b.worthwhileAbove(m.Price, s.CompactionModel == ""); 0 < size && size < trigger {
			b.Worthwhile, b.Reason = size, reason
		}
	}
	return b
}

// Validate refuses a prefix that leaves no room to work.
func (b Budget) Validate() error {
	if Density(1).Tokens(b.Prefix.chars())+minRoom > b.Ceiling {
		return fmt.Errorf("no request can fit the model's window of %d tokens: %s", b.Window, b.Prefix.Describe(1))
	}
	return nil
}

// Output is the output limit for a request of the given size. Some servers
// count it against the window.
func (b Budget) Output(tokens int) int {
	if b.Window == 0 {
		return b.MaxOutput
	}
	return min(b.MaxOutput, max(b.Window-tokens-b.Window/64, b.Window/32))
}

// room is the space that messages have.
func (b Budget) room(d Density) int { return max(minRoom, b.Ceiling-d.Tokens(b.Prefix.chars())) }

// share is a fraction of the window, or of the room if a large prefix leaves less.
func (b Budget) share(d Density, divisor int) int {
	return min(cmp.Or(b.Window, unknownWindow), 2*b.room(d)) / divisor
}

// summary is the size that a summary is asked, and expected, to have.
func (b Budget) summary(d Density) int {
	return max(100, min(expectedSummary, b.MaxOutput/2, b.Trigger/8, b.room(d)/8))
}
