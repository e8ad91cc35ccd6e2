package compaction_test

import (
	"fmt"
	"strings"
	"testing"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/providers"
)

func priced(window int, read float64, tiers ...int) compaction.Model {
	price := providers.Price{Rates: providers.Rates{Input: 1, Output: 5, CacheRead: read, CacheWrite: 1.25}}
	for _, above := range tiers {
		price.Tiers = append(price.Tiers, providers.Tier{Above: above, Rates: providers.Rates{Input: 2, CacheRead: 2 * read}})
	}
	return compaction.Model{Window: window, Price: price}
}

func TestWhereAModelFolds(t *testing.T) {
	const million = 1_000_000
	for name, c := range map[string]struct {
		settings    events.Settings
		model       compaction.Model
		least, most int
		why         compaction.Reason
	}{
		"no price":                {model: compaction.Model{Window: million}, least: 800_000, most: 800_000, why: compaction.ByThreshold},
		"never below the floor":   {model: priced(million, 0.5), least: 96_000, most: 96_000, why: compaction.ByCost},
		"cheap reads fold later":  {model: priced(million, 0.01), least: 140_000, most: 160_000, why: compaction.ByCost},
		"before a dearer tier":    {model: priced(million, 0.01, 120_000), least: 110_000, most: 119_000, why: compaction.ByPriceTier},
		"a tier below the floor":  {model: priced(million, 0.1, 32_000), least: 96_000, most: 96_000, why: compaction.ByCost},
		"a tier that is not met":  {model: priced(million, 0.1, 272_000), least: 96_000, most: 96_000, why: compaction.ByCost},
		"the threshold is a cap":  {model: priced(110_000, 0.1), least: 88_000, most: 88_000, why: compaction.ByThreshold},
		"a threshold that is set": {events.Settings{CompactionThreshold: 0.8}, priced(million, 0.1, 272_000), 800_000, 800_000, compaction.ByThreshold},
		"a reserve that is set":   {events.Settings{CompactionReserve: 50_000}, priced(million, 0.1), 950_000, 950_000, compaction.ByReserve},
		"much is to be kept":      {events.Settings{CompactionKeepRecent: 150_000}, priced(million, 0.1), 300_000, 320_000, compaction.ByCost},
	} {
		if b := compaction.NewBudget(c.settings, c.model, compaction.Prefix{}); b.FoldsAt() < c.least || b.FoldsAt() > c.most || b.Reason != c.why {
			t.Errorf("%s: folds at %d for %s", name, b.FoldsAt(), b.Reason)
		}
	}
}

// turnsOf gives n turns of 25,000 tokens each.
func turnsOf(n int) *compaction.History {
	h := new(compaction.History)
	for i := range 5 * n {
		m := events.UserMessage(strings.Repeat("word", 5000))
		m.ID = fmt.Sprint("msg_", i)
		h.Add(m, i%5 == 0)
	}
	return h
}

func TestAFoldForMoneyKeepsTheTurnsThatWereAskedFor(t *testing.T) {
	for keep, want := range map[int]bool{0: true, 1: true, 4: false} {
		h, b := turnsOf(5), compaction.NewBudget(events.Settings{CompactionKeepTurns: keep}, priced(1_000_000, 0.1), compaction.Prefix{})
		need := h.Need(b, compaction.Size{})
		if _, folds := h.Plan(b, need, compaction.Size{}, compaction.Pinned{}); need != compaction.NeedToSave || folds != want {
			t.Errorf("keeping %d turns: the need is %v, and folding %v", keep, need, folds)
		}
	}
}

func TestFailedFoldsForMoneyAreFew(t *testing.T) {
	b, failedAt, tries := compaction.NewBudget(events.Settings{}, priced(1_000_000, 0.1), compaction.Prefix{}), 0, 0
	for turns := range 31 {
		h := turnsOf(turns)
		if failedAt > 0 {
			h.RecordFailure(failedAt)
		}
		if h.Need(b, compaction.Size{}) != compaction.NeedNone {
			failedAt, tries = h.Tokens(b.Prefix), tries+1
		}
	}
	if tries < 2 || tries > 6 {
		t.Errorf("%d tries on the way to the threshold", tries)
	}
}
