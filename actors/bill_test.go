package actors_test

import (
	"fmt"
	"testing"
	"time"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/registry"
)

// The tests named TestBill are also the benchmark's scenario "bill", which prints the rows that they log.

// listPrice is that of the default models, in dollars for a million tokens.
var listPrice = providers.Price{Rates: providers.Rates{Input: 2, Output: 10, CacheRead: 0.1, CacheWrite: 2.5, CacheWrite1h: 4}}

// withCache runs a test on a server whose cache expires, with every model at the list price.
func withCache(t *testing.T, model string, test func(l *lab)) {
	t.Helper()
	inLab(t, 1_000_000, func(l *lab) {
		r := listPrice.Rates
		l.model, l.server.Cache = model, true
		l.models = map[string]registry.ModelConfig{model: {Price: &registry.PriceConfig{Input: &r.Input, Output: &r.Output, CacheRead: &r.CacheRead}}}
		test(l)
	})
}

// paid is what the provider charged for the session's calls, whatever the node knows of prices.
func (l *lab) paid() (dollars float64) {
	for _, t := range l.tasks() {
		dollars += listPrice.Cost(t.usage)
	}
	return dollars
}

// rounds makes n steps of 6,000 bytes each. Every so many steps, the command takes the given time.
func rounds(n, every int, slow time.Duration) func(request) reply {
	step := 0
	return func(r request) reply {
		if r.Purpose == string(events.PurposeRenewal) {
			return reply{Text: "I"}
		}
		if step++; step > n {
			return reply{Text: "done"}
		}
		e := effect{Say: fmt.Sprint("step-", step), Bytes: 6000}
		if step%every == 0 {
			e.Seconds = int(slow.Seconds())
		}
		return calls(callTo("bash", e))
	}
}

func logBill(t *testing.T, name string, before, after float64) {
	t.Logf("| %s | $%.2f | $%.2f | %.2f× |", name, before, after, after/before)
}

// The node neither renews nor folds for a model whose price it does not know, which gives the baseline.
func TestBillOfSlowTestRuns(t *testing.T) {
	cost := func(priced bool) (dollars float64) {
		withCache(t, "anthropic/worker", func(l *lab) {
			if !priced {
				l.models = nil
			}
			l.worker = rounds(60, 4, 8*time.Minute)
			began, view := time.Now(), l.achieve("Make the tests pass.")
			l.require(view.UpdatedAt.Sub(began) == 15*8*time.Minute, "it took %v", view.UpdatedAt.Sub(began))
			dollars = l.paid()
			l.require(!priced || view.Usage.CostUSD-dollars < rounding && dollars-view.Usage.CostUSD < rounding, "it shows $%v of $%v", view.Usage.CostUSD, dollars)
		})
		return dollars
	}
	before, after := cost(false), cost(true)
	logBill(t, "60 steps, every fourth a test run of 8 minutes: the cache left to expire, and kept", before, after)
	if after > before/2 {
		t.Error("keeping the cache did not halve the bill")
	}
}

func TestBillOnFlex(t *testing.T) {
	for _, model := range []string{"openai/worker", "gemini/worker"} {
		cost := func(flex bool) (dollars float64) {
			withCache(t, model, func(l *lab) {
				l.worker = rounds(70, 1, time.Second)
				l.start()
				l.send(flexGoal(flex, 0))
				view := l.achieved()
				dollars = view.Usage.CostUSD
				l.require(view.CompactionCount > 0, "the bill has no summary in it")
			})
			return dollars
		}
		before, after := cost(false), cost(true)
		logBill(t, "70 steps and a fold on "+model+": standard, and `flex`", before, after)
		if ratio := after / before; ratio < 0.49 || ratio > 0.51 {
			t.Errorf("%s: flex did not halve the bill", model)
		}
	}
}
