package registry

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"harness-node/providers"
)

// maxTiers bounds a configured price.
const maxTiers = 16

// PriceConfig is in US dollars for a million tokens. Input and Output are required.
type PriceConfig struct {
	Input        *float64 `json:"input,omitzero"`
	Output       *float64 `json:"output,omitzero"`
	CacheRead    *float64 `json:"cache_read,omitzero"`
	CacheWrite   *float64 `json:"cache_write,omitzero"`
	CacheWrite1h *float64 `json:"cache_write_1h,omitzero"`
	// Tiers are in ascending order.
	Tiers []TierConfig `json:"tiers,omitempty"`
}

// TierConfig prices the whole of a call whose prompt has more than AboveTokens.
type TierConfig struct {
	AboveTokens  int      `json:"above_tokens"`
	Input        *float64 `json:"input,omitzero"`
	Output       *float64 `json:"output,omitzero"`
	CacheRead    *float64 `json:"cache_read,omitzero"`
	CacheWrite   *float64 `json:"cache_write,omitzero"`
	CacheWrite1h *float64 `json:"cache_write_1h,omitzero"`
}

func (p *PriceConfig) base() TierConfig {
	return TierConfig{0, p.Input, p.Output, p.CacheRead, p.CacheWrite, p.CacheWrite1h}
}

// rates fills in cache prices on the dear side, so that a budget is not overrun.
func (t TierConfig) rates() providers.Rates {
	input := *t.Input
	return providers.Rates{
		Input: input, Output: *t.Output, CacheRead: *cmp.Or(t.CacheRead, &input),
		CacheWrite: *cmp.Or(t.CacheWrite, new(1.25*input)), CacheWrite1h: *cmp.Or(t.CacheWrite1h, new(2*input)),
	}
}

func (t TierConfig) validate() error {
	if t.Input == nil || t.Output == nil {
		return errors.New("needs both input and output, in dollars for a million tokens")
	}
	if r := t.rates(); min(r.Input, r.Output, r.CacheRead, r.CacheWrite, r.CacheWrite1h) < 0 {
		return errors.New("must not be negative")
	}
	return nil
}

func (p *PriceConfig) validate() error {
	if err := p.base().validate(); err != nil {
		return fmt.Errorf("price: %w", err)
	}
	if len(p.Tiers) > maxTiers {
		return fmt.Errorf("price.tiers: there may be at most %d", maxTiers)
	}
	below := 0
	for i, tier := range p.Tiers {
		if tier.AboveTokens <= below {
			return fmt.Errorf("price.tiers[%d].above_tokens: must be more than %d, since tiers are in ascending order", i, below)
		}
		if err := tier.validate(); err != nil {
			return fmt.Errorf("price.tiers[%d]: %w", i, err)
		}
		below = tier.AboveTokens
	}
	return nil
}

// price needs a valid configuration.
func (p *PriceConfig) price() providers.Price {
	price := providers.Price{Rates: p.base().rates()}
	for _, tier := range p.Tiers {
		price.Tiers = append(price.Tiers, providers.Tier{Above: tier.AboveTokens, Rates: tier.rates()})
	}
	return price
}

// schedule is a price that may be known to change, as when an introductory rate ends.
type schedule struct {
	price providers.Price
	// then takes over at until, if it is set.
	until time.Time
	then  *schedule
}

func (s *schedule) at(now time.Time) providers.Price {
	for s.then != nil && !now.Before(s.until) {
		s = s.then
	}
	return s.price
}

// facts is what one source says of a model. Zero values are unknown.
type facts struct {
	window, maxOutput int
	price             *schedule
}

func (m ModelConfig) facts() facts {
	f := facts{window: m.ContextWindowTokens, maxOutput: m.MaxOutputTokens}
	if m.Price != nil {
		f.price = &schedule{price: m.Price.price()}
	}
	return f
}
