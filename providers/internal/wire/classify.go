package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/providers"
)

// StatusOverloaded is Anthropic's status for a busy service.
const StatusOverloaded = 529

const (
	maxMessageBytes = 600
	// minSecretBytes keeps a dummy key such as "x" from blotting out a message.
	minSecretBytes = 8
	maxRetryAfter  = 31 * 24 * time.Hour
)

// Errorf makes an error whose message is one short, printable line.
func Errorf(class providers.Class, format string, args ...any) *providers.Error {
	words := strings.FieldsFunc(fmt.Sprintf(format, args...), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	message := strings.Join(words, " ")
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes] + "..."
	}
	return &providers.Error{Class: class, Message: strings.ToValidUTF8(message, "")}
}

// errorf names the provider and hides credentials, which servers like to quote.
func (e *Endpoint) errorf(class providers.Class, format string, args ...any) *providers.Error {
	message := fmt.Sprintf(format, args...)
	secrets := e.Secrets()
	for _, value := range e.ExtraHeaders {
		secrets = append(secrets, strings.Fields(value)...)
	}
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			message = strings.ReplaceAll(message, secret, "[hidden]")
		}
	}
	return Errorf(class, "%s: %s", e.Name, message)
}

func (e *Endpoint) explain(err error) *providers.Error {
	if classified, ok := errors.AsType[*providers.Error](err); ok {
		return classified
	}
	if reported, ok := errors.AsType[Reported](err); ok {
		return e.classify(0, nil, reported)
	}
	return e.errorf(providers.Transient, "%v", err)
}

// classify reads an error's body. The status is zero inside a stream.
func (e *Endpoint) classify(status int, header http.Header, body []byte) *providers.Error {
	f := parseFailure(body)
	status = cmp.Or(status, f.status())
	text, delay := strings.ToLower(string(body)+"\n"+f.Message), retryAfter(header, f)
	class := classOf(status, text, delay > 0)
	switch hint := header.Get("X-Should-Retry"); {
	case hint == "true" && class == providers.Permanent:
		class = providers.Transient
	case hint == "false" && class == providers.Transient:
		class = providers.Permanent
	}
	message := cmp.Or(f.Message, strings.TrimSpace(string(body)), http.StatusText(status))
	if status != 0 {
		message = fmt.Sprintf("HTTP %d: %s", status, message)
	}
	err := e.errorf(class, "%s", strings.TrimSpace(message+" "+f.Metadata.Raw))
	err.Status, err.RetryAfter = status, delay
	if class == providers.Overflow {
		err.Window, err.PromptTokens = firstNumber(windowPatterns, text), firstNumber(promptPatterns, text)
	}
	return err
}

// classOf decides by the words, in lower case, and only then by the status.
func classOf(status int, text string, delayed bool) providers.Class {
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
	}
	switch {
	case status == http.StatusUnauthorized:
		return providers.Permanent
	case has("request too large for") && has("tokens per min"): // no wait makes it fit
		return providers.Overflow
	case status < http.StatusInternalServerError && has(quotaPhrases...):
		return providers.Quota
	case has(billingPhrases...):
		return providers.Permanent
	case status == http.StatusTooManyRequests || has(throttlePhrases...):
		return providers.Transient
	case has(overflowPhrases...):
		return providers.Overflow
	case status == http.StatusRequestEntityTooLarge || has(tooLargePhrases...):
		return providers.TooLarge
	case has(stalePhrases...):
		return providers.StaleReasoning
	case status == 0, status == http.StatusRequestTimeout, status == http.StatusConflict,
		status >= http.StatusInternalServerError, status == http.StatusPaymentRequired && delayed:
		return providers.Transient
	}
	return providers.Permanent
}

// failure is every server's error object.
type failure struct {
	Error    jsontext.Value `json:"error"`
	Message  string         `json:"message"`
	Type     string         `json:"type"`
	Code     jsontext.Value `json:"code"`
	Details  jsontext.Value `json:"details"`
	Metadata struct {
		Raw string `json:"raw"`
	} `json:"metadata"`
}

// parseFailure takes what it can, since the raw body is matched too.
func parseFailure(body []byte) (f failure) {
	_ = Unmarshal(body, &f)
	switch nested := f.Error.Clone(); nested.Kind() {
	case '{':
		_ = Unmarshal(nested, &f)
	case '"':
		if f.Message == "" {
			_ = Unmarshal(nested, &f.Message)
		}
	}
	return f
}

// status is the one that an error inside a stream stands for, or zero.
func (f failure) status() int {
	code := strings.Trim(string(f.Code), `"`)
	if n, err := strconv.Atoi(code); err == nil && n >= http.StatusBadRequest && n < 600 {
		return n
	}
	if strings.Contains(code, "_policy") || strings.Contains(code, "image") {
		return http.StatusBadRequest
	}
	return cmp.Or(statuses[code], statuses[f.Type])
}

func retryAfter(header http.Header, f failure) time.Duration {
	hints := []string{header.Get("Retry-After-Ms") + "ms", header.Get("Retry-After") + "s"}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		hints = append(hints, time.Until(at).String())
	}
	var details []struct {
		Delay string `json:"retryDelay"`
	}
	_ = Unmarshal(f.Details, &details) // only Gemini's are a list
	for _, detail := range details {
		hints = append(hints, detail.Delay)
	}
	for _, hint := range hints {
		if delay, err := time.ParseDuration(hint); err == nil && delay > 0 {
			return min(delay, maxRetryAfter)
		}
	}
	return 0
}
