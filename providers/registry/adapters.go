package registry

import (
	"harness-node/providers"
	"harness-node/providers/anthropic"
	"harness-node/providers/compat"
	"harness-node/providers/gemini"
	"harness-node/providers/internal/wire"
	"harness-node/providers/openai"
)

func newAdapter(t Type, e *wire.Endpoint) providers.Provider {
	switch t {
	case TypeAnthropic:
		return anthropic.New(e)
	case TypeOpenAI:
		return openai.New(e)
	case TypeGemini:
		return gemini.New(e)
	}
	return compat.New(e)
}
