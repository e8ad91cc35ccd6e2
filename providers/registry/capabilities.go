package registry

import (
	"errors"
	"regexp"
	"slices"
	"sync"

	"harness-node/events"
	"harness-node/providers"
)

const imageNote = "(an image, which this model cannot read)"

var (
	imagesRefused = regexp.MustCompile(`(?i)support (image input|images\b|multi-?modal)|image input is not supported|` +
		`not a multi-?modal|text-only|unknown variant .image_url|image_url is only supported`)
	effortRefused = regexp.MustCompile(`(?i)(effort|thinking|reasoning).*support|support.*(effort|thinking|reasoning)|` +
		`'(none|minimal|low|medium|high|xhigh|max)' is not supported`)
	// These name an option that a gateway, a model or an account may not have.
	progressRefused   = regexp.MustCompile(`(?i)eager_input_streaming|reasoning.summar`)
	flexRefused       = regexp.MustCompile(`(?i)service.?tier|\bflex\b`)
	longCacheRefused  = regexp.MustCompile(`(?i)\bttl\b`)
	encryptionRefused = regexp.MustCompile(`(?i)encrypted content is not supported`)
	// Two rules of chat completions: the models that are known to have each, and its refusal from any other.
	wantsReasoningOnCalls = regexp.MustCompile(`(?i)deepseek|kimi|mimo`)
	reasoningMissing      = regexp.MustCompile(`(?i)reasoning_content.*(missing|passed back|required)|missing.*reasoning_content`)
	wantsNoUserAfterTool  = regexp.MustCompile(`(?i)(mi[sx]|magis|minis|dev?s|codes|pix|vox)tral`)
	userAfterToolRefused  = regexp.MustCompile(`(?i)role .user. after role .tool.`)
	// nearerEffort leads to the levels that all reasoning models have. From those, the next is none at all.
	nearerEffort = map[string]string{"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}
)

// capabilities is what a model has turned out not to take. Few servers say so in advance,
// and a session would send the same image or effort in every later request.
type capabilities struct {
	mu             sync.RWMutex
	textOnly       bool
	refusedEfforts []string

	noProgress, noFlex, noLongCache, noEncryption bool
	reasoningOnCalls, noUserAfterTool             bool
}

// knownCapabilities saves the refusals that a model's name foretells.
func knownCapabilities(id string) *capabilities {
	return &capabilities{reasoningOnCalls: wantsReasoningOnCalls.MatchString(id), noUserAfterTool: wantsNoUserAfterTool.MatchString(id)}
}

// adapt returns the request without what the model is known to refuse.
func (a *capabilities) adapt(req providers.Request) providers.Request {
	a.mu.RLock()
	defer a.mu.RUnlock()
	for slices.Contains(a.refusedEfforts, req.Effort) {
		req.Effort = nearerEffort[req.Effort]
	}
	req.NoProgress, req.Flex, req.LongCache = a.noProgress, req.Flex && !a.noFlex, req.LongCache && !a.noLongCache
	req.NoEncryptedReasoning, req.ReasoningOnCalls, req.NoUserAfterTool = a.noEncryption, a.reasoningOnCalls, a.noUserAfterTool
	if a.textOnly {
		req.Messages = withoutImages(req.Messages)
	}
	return req
}

// learn makes a refusal transient if the next request will not meet it.
func (a *capabilities) learn(sent *providers.Request, err error) error {
	failed, ok := errors.AsType[*providers.Error](err)
	if !ok {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var remedy string
	switch {
	case imagesRefused.MatchString(failed.Message) && slices.ContainsFunc(sent.Messages, hasImage):
		a.textOnly, remedy = true, "images are left out from now on"
	case !sent.NoEncryptedReasoning && encryptionRefused.MatchString(failed.Message):
		a.noEncryption, remedy = true, "it is not asked for from now on"
	case !sent.ReasoningOnCalls && reasoningMissing.MatchString(failed.Message):
		a.reasoningOnCalls, remedy = true, "every call is sent with it from now on"
	case !sent.NoUserAfterTool && userAfterToolRefused.MatchString(failed.Message):
		a.noUserAfterTool, remedy = true, "a reply is put between them from now on"
	case failed.Class != providers.Permanent:
		return err
	case !sent.NoProgress && progressRefused.MatchString(failed.Message):
		a.noProgress, remedy = true, "that option is left out from now on"
	case sent.Flex && flexRefused.MatchString(failed.Message):
		a.noFlex, remedy = true, "the standard tier is used from now on"
	case sent.LongCache && longCacheRefused.MatchString(failed.Message):
		a.noLongCache, remedy = true, "the cache keeps its usual lifetime from now on"
	case sent.Effort != "" && effortRefused.MatchString(failed.Message):
		a.refusedEfforts, remedy = append(a.refusedEfforts, sent.Effort), "the nearest effort is used from now on"
	default:
		return err
	}
	return &providers.Error{Class: providers.Transient, Status: failed.Status, Message: failed.Message + " (" + remedy + ")"}
}

func hasImage(m events.Message) bool { return m.Has(events.PartBlob) }

// withoutImages puts a note in the place of each image, or at the end of the result that it follows.
func withoutImages(messages []events.Message) []events.Message {
	messages = slices.Clone(messages)
	for i, m := range messages {
		if !hasImage(m) {
			continue
		}
		var parts []events.Part
		for _, p := range m.Parts {
			switch last := len(parts) - 1; {
			case p.Type != events.PartBlob:
				parts = append(parts, p)
			case last >= 0 && parts[last].Type == events.PartToolResult:
				parts[last].Content = events.NewText(parts[last].Content.String() + "\n" + imageNote)
			default:
				parts = append(parts, events.TextPart(imageNote))
			}
		}
		messages[i].Parts = parts
	}
	return messages
}
