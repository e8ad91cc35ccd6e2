package registry

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"harness-node/events"
	"harness-node/providers"
)

// tokensPerSecond is how fast a model is taken to write while nothing of it can be seen.
const tokensPerSecond = 50

// stalled is the error of a call that this node cut off for its silence. The provider
// may have been at work all the while, and then charges for it.
type stalled struct{ cause *providers.Error }

func (s stalled) Error() string { return s.cause.Error() }
func (s stalled) Unwrap() error { return s.cause }

// output is what was seen of a reply while it streamed.
type output struct {
	// began is zero until there is any.
	began time.Time
	bytes int
}

func (o *output) add(delta providers.Delta) {
	if o.began.IsZero() {
		o.began = time.Now()
	}
	o.bytes += len(delta.Text) + len(delta.Reasoning)
}

// complete estimates what the server left out of a call's usage. A call that was served
// is paid for, and has to count against limits even if it ends without figures.
func (o *output) complete(req *providers.Request, reply providers.Reply, err error) events.Usage {
	usage, written := reply.Usage, max(o.bytes, providers.TextBytes(reply.Parts))/bytesPerToken
	_, cutOff := errors.AsType[stalled](err)
	if cutOff && !o.began.IsZero() {
		unseen := int(time.Since(o.began).Seconds() * tokensPerSecond)
		written = max(written, min(unseen, cmp.Or(req.MaxOutput, unseen)))
	}
	if usage.Total() == 0 && (err == nil || cutOff || !o.began.IsZero()) {
		usage.Input, usage.Output, usage.Estimated = req.TextBytes()/bytesPerToken, written, true
	} else if err != nil && usage.Output < written/2 { // Messages counts output only at its end
		usage.Output, usage.Estimated = written, true
	}
	return usage
}

// priced gives usage its cost. What the provider says that it charged beats a list price, but not the operator's.
func (m *model) priced(req *providers.Request, usage events.Usage) events.Usage {
	if req.LongCache { // not every server says how long its writes last
		usage.CacheWrite1h = usage.CacheWrite
	}
	if !req.Flex { // some servers have a tier of that name at the full price
		usage.Flex = 0
	}
	switch info := m.info(); {
	case !info.Priced:
		usage.CostUnknown = usage.CostUSD == 0 && usage.Total() > 0
	case usage.CostUSD == 0 || m.configured.price != nil:
		usage.CostUSD = info.Price.Cost(usage)
		usage.Free = usage.CostUSD == 0 && usage.Total() > 0
	}
	return usage
}

// hasShortCache is true of Anthropic's models, on its own wire or through OpenRouter.
func (m *model) hasShortCache() bool {
	return m.provider.config.Type == TypeAnthropic || m.provider.name == "openrouter" && strings.HasPrefix(m.id, "anthropic/")
}

// mayHaveFlex is true of OpenAI's and Google's own models. Other servers speak their
// wires too, and Groq's flex tier costs as much as its standard one.
func (m *model) mayHaveFlex() bool {
	wire := m.provider.config.Type
	return (wire == TypeOpenAI || wire == TypeGemini) && (m.provider.name == string(wire) || m.listed.price != nil)
}
