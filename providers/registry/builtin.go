package registry

import "harness-node/providers/anthropic"

// builtin is a provider that needs no configuration.
type builtin struct {
	name    string
	wire    Type
	baseURL string
	// keyVariables are tried in order.
	keyVariables []string
	// defaultModel is empty for a local server, which needs no key.
	defaultModel string
	// urlVariable and headersVariable are those that the vendor's own SDK reads.
	urlVariable, headersVariable string
}

// anthropicToken is the variable for a key that is sent only as a bearer token.
const anthropicToken = "ANTHROPIC_AUTH_TOKEN"

// builtins is in the order of preference for the default model.
var builtins = []builtin{
	{"anthropic", TypeAnthropic, anthropic.HostedURL, []string{"ANTHROPIC_API_KEY", anthropicToken}, "anthropic/claude-sonnet-5-5", "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"},
	{"openai", TypeOpenAI, "https://api.openai.com/v1", []string{"OPENAI_API_KEY"}, "openai/gpt-6.2-sol", "OPENAI_BASE_URL", "OPENAI_CUSTOM_HEADERS"},
	{"gemini", TypeGemini, "https://generativelanguage.googleapis.com", []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, "gemini/gemini-3.8-flash", "GOOGLE_GEMINI_BASE_URL", ""},
	{"openrouter", TypeCompat, "https://openrouter.ai/api/v1", []string{"OPENROUTER_API_KEY"}, "openrouter/anthropic/claude-sonnet-5.5", "", ""},
	{"ollama", TypeCompat, "http://127.0.0.1:11434/v1", []string{"OLLAMA_API_KEY"}, "", "OLLAMA_HOST", ""},
}

// builtinNamed returns the zero builtin for any other name.
func builtinNamed(name string) builtin {
	for _, b := range builtins {
		if b.name == name {
			return b
		}
	}
	return builtin{}
}

// hosted reports whether baseURL is the vendor's own service.
func (b builtin) hosted(baseURL string) bool { return b.defaultModel != "" && baseURL == b.baseURL }
