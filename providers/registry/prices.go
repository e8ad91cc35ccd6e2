package registry

import (
	"regexp"

	"harness-node/events"
)

// rates are US dollars for a million tokens.
type rates struct{ input, output, cacheRead, cacheWrite float64 }

func (r rates) valid() bool { return min(r.input, r.output, r.cacheRead, r.cacheWrite) >= 0 }

// rates fills in cache prices on the dear side, so that a budget is not overrun.
func (p *PriceConfig) rates() rates {
	r := rates{*p.Input, *p.Output, *p.Input, 1.25 * *p.Input}
	if p.CacheRead != nil {
		r.cacheRead = *p.CacheRead
	}
	if p.CacheWrite != nil {
		r.cacheWrite = *p.CacheWrite
	}
	return r
}

// price is what a model charges. If longAbove is set, a request with a larger
// prompt is charged at the long rates throughout.
type price struct {
	base      rates
	longAbove int
	long      rates
}

func (p *price) cost(u events.Usage) float64 {
	r := p.base
	if p.longAbove > 0 && u.Prompt() > p.longAbove {
		r = p.long
	}
	return (float64(u.Input)*r.input + float64(u.Output)*r.output + float64(u.CacheRead)*r.cacheRead + float64(u.CacheWrite)*r.cacheWrite) / 1e6
}

// facts is what one source says of a model. Zero values are unknown.
type facts struct {
	window, maxOutput int
	price             *price
}

// table holds list prices and limits as of 2027-01-02. OpenAI's windows are its
// caps on input: the advertised window less the largest output.
var table = map[string]facts{
	"claude-fable-5-1":  {1_000_000, 128_000, &price{base: rates{10, 50, 0.25, 12.5}}},
	"claude-opus-5-5":   {1_000_000, 128_000, &price{base: rates{4, 20, 0.2, 5}}},
	"claude-sonnet-5-5": {1_000_000, 128_000, &price{base: rates{2, 10, 0.1, 2.5}}},
	"claude-haiku-5-5":  {1_000_000, 128_000, &price{rates{0.1, 0.5, 0.01, 0.125}, 100_000, rates{0.5, 2.5, 0.05, 0.625}}},
	"gpt-6.2-astra":     {922_000, 128_000, &price{rates{8, 40, 0.4, 10}, 272_000, rates{16, 60, 0.8, 20}}},
	"gpt-6.2-sol":       {922_000, 128_000, &price{rates{2, 10, 0.1, 2.5}, 272_000, rates{4, 15, 0.2, 5}}},
	"gpt-6-luna":        {922_000, 128_000, &price{rates{0.1, 0.5, 0.01, 0.125}, 272_000, rates{0.2, 0.75, 0.02, 0.25}}},
	"gemini-4-argon":    {1_048_576, 65_536, &price{base: rates{4, 20, 0.2, 4}}},
	"gemini-3.8-flash":  {1_048_576, 65_536, &price{base: rates{0.75, 3.75, 0.075, 0.75}}},
}

var snapshotDate = regexp.MustCompile(`-\d{4}-?\d\d-?\d\d$`)

// listed looks a model up by its exact ID: a near match could be priced many times off.
func listed(id string) facts { return table[snapshotDate.ReplaceAllString(id, "")] }

func (m ModelConfig) facts() facts {
	f := facts{window: m.ContextWindowTokens, maxOutput: m.MaxOutputTokens}
	if m.Price != nil {
		f.price = &price{base: m.Price.rates()}
	}
	return f
}
