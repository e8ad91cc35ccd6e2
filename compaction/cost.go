package compaction

import (
	"math"

	"harness-node/providers"
)

const (
	// leastWorthwhile is the size below which nothing is folded to save money, since each summary loses something.
	leastWorthwhile = 96_000
	// stepGrowth is how many tokens a step is taken to add. The best size to fold at moves
	// only with its square root, so one figure serves every session.
	stepGrowth = 2000
	// tierMargin is the share of a tier's start that is left for an estimate that falls short.
	tierMargin = 0.04
)

// Reason says what decides the size at which a context is folded.
type Reason string

// The reasons.
const (
	ByThreshold Reason = "threshold"
	ByReserve   Reason = "reserve"
	// ByCost means that the coming steps save more than the fold costs.
	ByCost Reason = "cost"
	// ByPriceTier means that a larger request would be charged at dearer rates.
	ByPriceTier Reason = "price_tier"
)

// worthwhileAbove is the size above which a fold saves money, or zero if none does.
//
// Every step reads the whole context. If a fold costs F and the context then grows by G
// tokens until the next, a step pays on average for reading G/2 tokens more than the least,
// and for its share of F, which is F·stepGrowth/G. The sum is least where the two are equal.
func (b Budget) worthwhileAbove(price providers.Price, ownSummary bool) (int, Reason) {
	r, kept := price.Rates, b.KeepRecent+expectedSummary
	after := Density(1).Tokens(b.Prefix.chars()) + kept
	least := max(leastWorthwhile, after+kept) // a fold has to be able to free as much as it keeps
	size := 0
	if r.CacheRead > 0 {
		reading := r.CacheRead
		if !ownSummary { // another model has no cache of this conversation
			reading = r.Input
		}
		fold := float64(least)*reading + expectedSummary*r.Output + float64(kept)*max(r.CacheWrite-r.CacheRead, 0)
		size = max(least, after+int(min(math.Sqrt(2*fold*stepGrowth/r.CacheRead), unknownWindow)))
	}
	for _, tier := range price.Tiers {
		before := max(least, int(float64(tier.Above)*(1-tierMargin)))
		if dearer := tier.Input > r.Input || tier.CacheRead > r.CacheRead; dearer && before <= tier.Above && (size == 0 || before <= size) {
			return before, ByPriceTier
		}
	}
	return size, ByCost
}

// FoldsAt is the size above which a context is folded, for whichever reason comes first.
func (b Budget) FoldsAt() int {
	if b.Worthwhile > 0 {
		return b.Worthwhile
	}
	return b.Trigger
}

// worthFolding reports whether a context of so many tokens is to be folded to save money. A
// summary that fails is paid for too, so after one the context has to grow by half.
func (h *History) worthFolding(b Budget, tokens int) bool {
	if b.Worthwhile == 0 || tokens <= b.Worthwhile {
		return false
	}
	b.Trigger = b.Worthwhile
	return h.grownSinceLastFold(b) && (!h.Failed || tokens >= h.TokensAfterFold*3/2)
}
