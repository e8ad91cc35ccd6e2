package providers_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"harness-node/providers"
	"harness-node/providers/providertest"
)

// canned answers every request alike.
type canned struct {
	status int
	header http.Header
	body   string
}

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: c.status, Header: c.header, Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

func (c *chat) receive(response canned) (providers.Reply, error) {
	return connect(c.t, c.wire, response).Stream(c.t.Context(), &c.Request, nil)
}

func (c *chat) failure(_ providers.Reply, err error) *providers.Error {
	c.t.Helper()
	failed, ok := errors.AsType[*providers.Error](err)
	if !ok {
		c.t.Fatalf("got %v, want a classified error", err)
	}
	return failed
}

func says(message string) string { return fmt.Sprintf(`{"error":{"message":%q}}`, message) }
func coded(code string) string   { return fmt.Sprintf(`{"error":{"message":"no","code":%q}}`, code) }

var overflows = []struct {
	body           string
	window, prompt int
}{
	{says("prompt is too long: 900 tokens > 800 maximum"), 800, 900},
	{`{"error":{"message":"prompt is too long: 900 tokens \u003e 800 maximum"}}`, 800, 900},
	{says("input length and `max_tokens` exceed context limit: 700 + 200 > 800"), 800, 700},
	{coded("context_length_exceeded"), 0, 0},
	{says("Your input exceeds the context window of this model"), 0, 0},
	{says("Input tokens exceed the configured limit of 800 tokens. Your messages resulted in 900 tokens"), 800, 900},
	{says("The input token count (900) exceeds the maximum number of tokens allowed (800)"), 800, 900},
	{says("maximum context length is 800 tokens. However, you requested 900 tokens (700 in the messages, 200 in the completion)"), 800, 700},
	{says("maximum context length is 800 tokens. However, you requested 9 output tokens and your prompt contains at least 792 input tokens"), 800, 0},
	{says("'max_tokens' or 'max_completion_tokens' is too large: 200. This model's maximum context length is 800 tokens and your request has 700 input tokens"), 800, 700},
	{`{"object":"error","message":"max_tokens must be at least 1, got -5","code":400}`, 0, 0},
	{`{"error":{"type":"exceed_context_size_error","n_prompt_tokens":900,"n_ctx":800}}`, 800, 900},
	{says("request (900 tokens) exceeds the available context size (800 tokens)"), 800, 900},
	{`{"error":"The number of tokens to keep from the initial prompt is greater than the context length"}`, 0, 0},
	{`{"error":"Trying to keep the first 900 tokens when context the overflows"}`, 0, 0},
	{`{"error":"Cannot truncate prompt with n_keep (900) >= n_ctx (800)"}`, 800, 0},
	{says(`{"error":{"type":"exceed_context_size_error","n_prompt_tokens":900,"n_ctx":800}}`), 800, 900},
	{says("the prompt is longer than the context length currently available to the model"), 0, 0},
	{says("input length (900 tokens) exceeds the model's maximum context length (800 tokens)"), 800, 900},
	{says("prompt too long; exceeded max context length"), 0, 0},
	{says("This endpoint's maximum context length is 800 tokens. However, you requested about 900 tokens"), 800, 0},
	{`{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long: 900 tokens > 800 maximum"}}}`, 800, 900},
	{says("exceeds the maximum allowed input length"), 0, 0},
	{says("Input is too long for requested model"), 0, 0},
	{says("This model's maximum prompt length is 800"), 800, 0},
	{says("Please reduce the length of the messages"), 0, 0},
	{says("The input is longer than the model's context length (800 tokens)"), 800, 0},
	{says("Range of input length should be [1, 800]"), 800, 0},
	{says("Input too long"), 0, 0},
	{says("Your request exceeded model token limit: 800"), 800, 0},
	{says("context window exceeds limit"), 0, 0},
	{says("too large for model with 800 maximum context length"), 800, 0},
}

func TestOverflowsAreKnownWhateverTheStatus(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		for _, o := range overflows {
			responses := []canned{{400, nil, o.body}, {500, nil, o.body}, {200, nil, o.body}}
			if c.wire == providertest.Chat || strings.HasPrefix(o.body, `{"error"`) {
				responses = append(responses, canned{200, nil, "data: " + o.body + "\n\n"}, canned{200, nil, "error: " + o.body + "\n\n"})
			}
			for _, response := range responses {
				if got := c.failure(c.receive(response)); got.Class != providers.Overflow || got.Window != o.window || got.PromptTokens != o.prompt {
					t.Errorf("%v: got %+v", response, *got)
				}
			}
		}
	})
}

func TestErrorsAreClassified(t *testing.T) {
	const quota = "You exceeded your current quota, please check your plan and billing details"
	classes := map[providers.Class][]canned{
		providers.Transient: {
			{408, nil, ""}, {409, nil, ""}, {502, nil, "<html>Bad gateway</html>"}, {529, nil, coded("overloaded_error")},
			{429, nil, coded("ramp_limit_exceeded")}, {429, nil, says(quota)}, {429, nil, says("reduce the length of the messages or wait")},
			{400, nil, says("Too many tokens, please wait before trying again")}, {500, nil, says("Context size has been exceeded.")},
			{402, http.Header{"Retry-After": {"1"}}, says("in-flight budget")}, {400, http.Header{"X-Should-Retry": {"true"}}, ""},
			{200, nil, ""}, {200, nil, "data: {\"cut\n\n"}, {200, nil, "data: [DONE]\n\n"}, {200, nil, "data: " + strings.Repeat("[", 20_000) + "\n\n"},
		},
		providers.Quota: {
			{429, nil, `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`}, {429, nil, coded("project_spend_limit_exceeded")},
			{429, nil, coded("organization_usage_limit_exceeded")}, {400, nil, says("You have reached your specified workspace API usage limits")},
			{429, nil, `{"error":{"details":[{"violations":[{"quotaId":"GenerateRequestsPerDayPerProject"}]}]}}`},
		},
		providers.Permanent: {
			{400, nil, says("unknown member")}, {401, nil, ""}, {402, nil, ""}, {403, nil, ""}, {404, nil, ""}, {422, nil, ""}, {307, nil, ""},
			{429, nil, coded("insufficient_quota")}, {429, nil, coded("credit_balance_exhausted")}, {400, nil, says("Your credit balance is too low")},
			{429, nil, says("Your prepayment credits are depleted")}, {500, http.Header{"X-Should-Retry": {"false"}}, ""},
			{200, nil, "data: " + coded("invalid_prompt") + "\n\n"}, {200, nil, "data: " + coded("cyber_policy") + "\n\n"},
		},
		providers.Overflow: {{429, nil, says("Request too large for m in organization o on tokens per min (TPM): Limit 800, Requested 900")}},
		providers.TooLarge: {
			{413, nil, ""}, {400, nil, coded("request_body_too_large_after_decoding")}, {400, nil, coded("image_dimensions_too_large")},
			{400, nil, says("Too much media")}, {400, nil, says("Request payload size exceeds the limit")},
		},
		providers.StaleReasoning: {
			{400, nil, says("Invalid `signature` in `thinking` block.")}, {400, nil, coded("invalid_encrypted_content")},
			{400, nil, says("Corrupted thought signature")}, {400, nil, says("of type 'reasoning' was provided without its required following item")},
		},
	}
	onEveryWire(t, func(t *testing.T, c *chat) {
		for want, responses := range classes {
			for _, response := range responses {
				if got := c.failure(c.receive(response)); got.Class != want {
					t.Errorf("%d %.80s: got %+v, want %s", response.status, response.body, *got, want)
				}
			}
		}
	})
}

func TestABrokenStreamGivesNoReply(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		if got := c.failure(c.try(providertest.Reply{Calls: busy.Calls, Cut: true})); got.Class != providers.Transient {
			t.Errorf("cut: got %+v", *got)
		}
		got := c.failure(c.try(providertest.Reply{Text: "ok", Status: 429, Error: "slow down", InStream: true}))
		if got.Class != providers.Transient || got.Status != 429 || got.Message != "p: HTTP 429: slow down" {
			t.Errorf("error in the stream: got %+v", *got)
		}
	})
}

func TestDelayHints(t *testing.T) {
	c := newChat(t, providertest.Gemini)
	for want, response := range map[time.Duration]canned{
		250 * time.Millisecond:  {429, http.Header{"Retry-After-Ms": {"250"}, "Retry-After": {"9"}}, ""},
		1500 * time.Millisecond: {503, http.Header{"Retry-After": {"1.5"}}, ""},
		38 * time.Second:        {429, nil, `{"error":{"details":[{},{"retryDelay":"38s"}]}}`},
		31 * 24 * time.Hour:     {429, http.Header{"Retry-After": {"Fri, 01 Jan 2100 00:00:00 GMT"}}, ""},
		0:                       {429, http.Header{"Retry-After": {"-3"}}, ""},
	} {
		if got := c.failure(c.receive(response)).RetryAfter; got != want {
			t.Errorf("%v: got %v, want %v", response, got, want)
		}
	}
}

func TestMessagesAreShortPrintableAndHoldNoKey(t *testing.T) {
	c := newChat(t, providertest.Chat)
	got := c.failure(c.receive(canned{401, nil, "\x1b[2J\r\nwrong key " + key + strings.Repeat("é", 5000)})).Message
	if strings.Contains(got, key) || strings.ContainsAny(got, "\x1b\n") || len(got) > 700 || !strings.Contains(got, "wrong key") {
		t.Errorf("got %q", got)
	}
}
