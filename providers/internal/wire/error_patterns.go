package wire

import (
	"regexp"
	"strconv"
)

// What servers say, in lower case. Few give a code that can be relied on.
var (
	quotaPhrases = []string{
		"spend_limit_reached", "spend_limit_exceeded", "usage_limit_exceeded", "usage_limit_reached",
		"api usage limits", "perday", "per-day", "per day",
	}
	billingPhrases = []string{
		"insufficient_quota", "credit_balance_exhausted", "credit balance is too low", "credits are depleted", "billing_error",
	}
	throttlePhrases = []string{"throttl", "too many tokens, please wait", "rate limit", "rate_limit", "server busy"}
	overflowPhrases = []string{
		"context_length_exceeded", "exceed_context_size_error", "prompt is too long", "prompt too long", "input is too long", "input too long",
		"exceed context limit", "exceeds the context window", "context window exceeds limit", "maximum context length",
		"exceeds the available context size", "exceeds the maximum number of tokens", "input tokens exceed the configured limit",
		"than the context length", "than the model's context length", "exceeded max context length", "max_tokens must be at least 1, got -",
		"when context the overflows", "cannot truncate prompt", "exceeds the maximum allowed input length", "maximum prompt length",
		"reduce the length of the messages", "range of input length should be", "exceeded model token limit",
	}
	tooLargePhrases = []string{
		"request_too_large", "request_body_too_large", "request exceeds the maximum size", "payload size exceeds the limit",
		"image_dimensions_too_large", "image dimensions exceed", "image exceeds", "image_too_large", "image_file_too_large", "too much media", "too many images",
	}
	stalePhrases = []string{
		"`signature` in `thinking`", "`data` in `redacted_thinking`", "expected `thinking` or `redacted_thinking`", "blocks in the latest assistant message cannot be modified",
		"invalid_encrypted_content", "encrypted content", "without its required following item", "without its required 'reasoning' item",
		"thought signature", "thought_signature",
	}
)

// statuses maps the codes and types of errors inside streams.
var statuses = map[string]int{
	"invalid_request_error": 400, "invalid_prompt": 400, "context_length_exceeded": 400,
	"authentication_error": 401, "invalid_api_key": 401, "billing_error": 402, "permission_error": 403,
	"not_found_error": 404, "request_too_large": 413,
	"rate_limit_error": 429, "rate_limit_exceeded": 429, "slow_down": 429, "insufficient_quota": 429,
	"api_error": 500, "server_error": 500, "server_is_overloaded": 503, "timeout_error": 504, "overloaded_error": StatusOverloaded,
}

// The figures in an overflow. The first pattern that matches wins.
var (
	windowPatterns = patterns(
		`tokens > (\d+) maximum`, `context limit: \d+ \+ \d+ > (\d+)`, `maximum (?:context|prompt) length (?:is |\()(\d+)`,
		`configured limit of (\d+)`, `limit (\d+), requested`, `tokens allowed \(?(\d+)`, `available context size \((\d+)`,
		`n_ctx\W+(\d+)`, `(\d+) maximum context length`, `maximum allowed input length of (\d+)`, `input length should be \[\d+, ?(\d+)`,
		`model's context length \((\d+)`, `model token limit: (\d+)`,
	)
	// A request's total may count the output too, and "at least" is no count, so neither is here.
	promptPatterns = patterns(
		`(\d+) tokens > \d+ maximum`, `context limit: (\d+) \+`, `(\d+) (?:in the messages|of text input)`, `resulted in (\d+) tokens`,
		`request has (\d+) input tokens`, `input token count \((\d+)`, `(?:request|input length) \((\d+) tokens`, `n_prompt_tokens\W+(\d+)`,
	)
)

func patterns(expressions ...string) (compiled []*regexp.Regexp) {
	for _, expression := range expressions {
		compiled = append(compiled, regexp.MustCompile(expression))
	}
	return compiled
}

func firstNumber(patterns []*regexp.Regexp, text string) int {
	for _, pattern := range patterns {
		if match := pattern.FindStringSubmatch(text); match != nil {
			if n, err := strconv.ParseInt(match[1], 10, 32); err == nil {
				return int(n)
			}
		}
	}
	return 0
}
