package cli

import (
	"strings"
	"testing"

	"harness-node/events"
	"harness-node/providers/registry"
)

func TestDoctorWarnsOfOldPrices(t *testing.T) {
	_, date := registry.PriceTable()
	for days, want := range map[int]level{12: levelOK, 91: levelWarn} {
		if f := checkPrices(date.AddDate(0, 0, days)); f.Level != want || !strings.Contains(f.Detail, " days old") {
			t.Errorf("after %d days: %+v", days, f)
		}
	}
}

func TestUsageShowsTheCachedShareAndWhatIsKnownOfItsCost(t *testing.T) {
	for want, usage := range map[string]events.Usage{
		"90% read from cache · 50% on flex · $1.50": {Input: 5, CacheWrite: 5, CacheRead: 90, Output: 100, Flex: 100, CostUSD: 1.5},
		"0% read from cache · cost unknown":         {Input: 10, CostUnknown: true},
		"0% read from cache · at least $2.00":       {Input: 10, CostUSD: 2, CostUnknown: true},
	} {
		if got := describeUsage(usage); !strings.HasSuffix(got, " · "+want) {
			t.Errorf("got %q, want %q at its end", got, want)
		}
	}
}
