package providertest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// On the chat wire, a model's name selects the further rules of the service behind it.
var (
	wantsReasoning = regexp.MustCompile(`deepseek|kimi|mimo`)
	// kimiCallID is the form that Kimi writes, and no other service takes.
	kimiCallID = regexp.MustCompile(`^functions\.[\w-]+:\d+$`)
)

func (r *Request) isMistral() bool { return r.Wire == Chat && strings.Contains(r.Model, "mistral") }

// isRoutedGemini is Gemini through OpenRouter, whose signature names the call that it belongs to.
func (r *Request) isRoutedGemini() bool {
	return r.Wire == Chat && strings.HasPrefix(r.Model, "google/")
}

func (r *Request) validCallID(id string) bool {
	return callID.MatchString(id) || strings.Contains(r.Model, "kimi") && kimiCallID.MatchString(id)
}

// checkDialect holds a chat message to those rules. previous is the role before it.
func (r *Request) checkDialect(m chatMessage, previous string) error {
	switch {
	case r.isMistral() && m.Role == user && previous == "tool":
		return errors.New("unexpected role 'user' after role 'tool'")
	case r.isMistral() && m.ReasoningContent+m.Reasoning != "":
		return errors.New("extra inputs are not permitted: reasoning_content")
	case wantsReasoning.MatchString(r.Model) && len(m.ToolCalls) > 0 && m.ReasoningContent == "":
		return errors.New("thinking is enabled but reasoning_content is missing in assistant tool call message")
	case !r.isRoutedGemini() || m.ReasoningDetails == nil:
		return nil
	}
	var details []struct {
		ID string `json:"id"`
	}
	if err := json.Unmarshal(m.ReasoningDetails, &details); err != nil {
		return err
	}
	for _, detail := range details {
		if !slices.ContainsFunc(m.ToolCalls, func(c chatFunction) bool { return c.ID == detail.ID }) {
			return fmt.Errorf("function call is missing a thought_signature: no call has the id %s", detail.ID)
		}
	}
	return nil
}

// draft07Tuple finds the form of a tuple that JSON Schema 2020-12 has dropped.
var draft07Tuple = regexp.MustCompile(`"items":\s*\[`)
