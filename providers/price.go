package providers

import "harness-node/events"

// flexShare is the part of the list price that the flex tier charges.
const flexShare = 0.5

// Rates are US dollars for a million tokens.
type Rates struct {
	Input, Output, CacheRead, CacheWrite float64
	// CacheWrite1h is for a write that lasts an hour.
	CacheWrite1h float64
}

// Tier is what the whole of a call costs once its prompt has more than Above tokens.
type Tier struct {
	Above int
	Rates
}

// Price is what a model charges. Its tiers are in ascending order.
type Price struct {
	Rates
	Tiers []Tier
}

// At gives the rates for a prompt of so many tokens.
func (p Price) At(prompt int) Rates {
	rates := p.Rates
	for _, tier := range p.Tiers {
		if prompt > tier.Above {
			rates = tier.Rates
		}
	}
	return rates
}

// Cost prices the usage of one call, in dollars.
func (p Price) Cost(u events.Usage) float64 {
	r := p.At(u.Prompt())
	millionths := float64(u.Input)*r.Input + float64(u.Output)*r.Output + float64(u.CacheRead)*r.CacheRead +
		float64(u.CacheWrite-u.CacheWrite1h)*r.CacheWrite + float64(u.CacheWrite1h)*r.CacheWrite1h
	if u.Flex > 0 {
		millionths *= flexShare
	}
	return millionths / 1e6
}
