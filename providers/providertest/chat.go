package providertest

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
)

var chatFormat = format{
	path: "/chat/completions", ping: ": keep-alive\n\ndata: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"\"}}]}\n\n",
	parse: parseChat, stream: streamChat, failure: openAIFailure, tooLarge: proxyTooLarge,
	overflow: func(tokens, window int) Reply {
		return Reply{Status: http.StatusBadRequest, Code: "context_length_exceeded", Error: fmt.Sprintf(
			"This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens)}
	},
}

type chatBlock struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	ImageURL struct {
		URL string `json:"url"`
	} `json:"image_url"`
}

type chatFunction struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
		Arguments   string         `json:"arguments"`
	} `json:"function"`
	ExtraContent jsontext.Value `json:"extra_content"`
}

type chatMessage struct {
	Role             string             `json:"role"`
	Content          content[chatBlock] `json:"content"`
	ReasoningContent string             `json:"reasoning_content"`
	Reasoning        string             `json:"reasoning"`
	ReasoningDetails jsontext.Value     `json:"reasoning_details"`
	ToolCalls        []chatFunction     `json:"tool_calls"`
	ToolCallID       string             `json:"tool_call_id"`
}

func parseChat(r *Request) error {
	var body struct {
		Model               string          `json:"model"`
		Stream              bool            `json:"stream"`
		StreamOptions       map[string]bool `json:"stream_options"`
		MaxTokens           int             `json:"max_tokens"`
		MaxCompletionTokens int             `json:"max_completion_tokens"`
		ReasoningEffort     string          `json:"reasoning_effort"`
		Tools               []chatFunction  `json:"tools"`
		Messages            []chatMessage   `json:"messages"`
		// OpenRouter's additions.
		Reasoning    effort         `json:"reasoning"`
		SessionID    string         `json:"session_id"`
		Plugins      jsontext.Value `json:"plugins"`
		CacheControl *cacheControl  `json:"cache_control"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	r.Model, r.MaxOutput = body.Model, cmp.Or(body.MaxTokens, body.MaxCompletionTokens)
	r.Effort = cmp.Or(body.ReasoningEffort, body.Reasoning.Effort)
	previous := ""
	return cmp.Or(
		require(body.Stream && body.StreamOptions["include_usage"], "stream and stream_options.include_usage are required"),
		require(body.Tools == nil || len(body.Tools) > 0, "tools must not be empty"),
		each(body.Tools, func(t chatFunction) error {
			return r.addTool(t.Function.Name, t.Function.Description, t.Function.Parameters)
		}),
		each(body.Messages, func(m chatMessage) error {
			if m.Role == previous && m.Role != "tool" || m.Role == "system" && previous != "" {
				return fmt.Errorf("roles must alternate, and %s follows %s", m.Role, previous)
			}
			err := r.checkDialect(m, previous)
			previous = m.Role
			return cmp.Or(err, r.addChatMessage(m))
		}),
	)
}

func (r *Request) addChatMessage(m chatMessage) error {
	switch text := m.Content.text; {
	case m.Role == "system" && text != nil:
		return r.addSystem(*text)
	case m.Role == "tool" && text != nil:
		return r.addResult(Result{CallID: m.ToolCallID, Text: *text})
	case m.Role != user && m.Role != assistant || m.Content.empty() && len(m.ToolCalls) == 0:
		return fmt.Errorf("a message of role %q has no content that the role may have", m.Role)
	case text != nil && (*text != "" || len(m.ToolCalls) == 0):
		m.Content.blocks = []chatBlock{{Type: "text", Text: *text}}
	}
	r.turn(m.Role).Reasoning += m.ReasoningContent + m.Reasoning
	return cmp.Or(
		each(m.Content.blocks, func(b chatBlock) error {
			if b.Type == "image_url" && m.Role == user {
				return r.addImageURL(b.ImageURL.URL)
			}
			return r.addText(m.Role, b.Text)
		}),
		each(m.ToolCalls, func(c chatFunction) error {
			return r.addCall(m.Role, Call{c.ID, c.Function.Name, c.Function.Arguments})
		}),
	)
}

func streamChat(s *stream, req *Request, r Reply) {
	const head = `{"id":"chatcmpl-1","object":"chat.completion.chunk","choices":`
	delta := func(members string, args ...any) {
		s.data(head+`[{"index":0,"delta":{`+members+`},"finish_reason":null}]}`, args...)
	}
	delta(`"role":"assistant","content":""`)
	for piece := range pieces(r.Reasoning) {
		if req.isMistral() {
			delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":%s}]}]`, piece)
		} else {
			delta(`"reasoning_content":%s`, piece)
		}
	}
	if req.isRoutedGemini() && len(r.Calls) > 0 {
		delta(`"reasoning_details":[{"type":"reasoning.encrypted","id":%s,"data":%q}]`, r.Calls[0].id(0), req.modelSignature())
	}
	for piece := range pieces(r.Text) {
		delta(`"content":%s`, piece)
	}
	for i, call := range r.Calls {
		delta(`"tool_calls":[{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":""}}]`, i, call.id(i), quote(call.Name))
		for piece := range pieces(call.Arguments) {
			delta(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, piece)
		}
	}
	switch u := r.Usage; {
	case r.InStream:
		s.data("%s", openAIFailure(r))
	case !r.unfinished():
		s.data(head+`[{"index":0,"delta":{},"finish_reason":%q}]}`, r.stopWord("stop", "tool_calls", "length", "content_filter"))
		s.data(head+`[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}}}`,
			u.prompt(), u.Output, u.CacheRead, u.CacheWrite)
		s.data("[DONE]")
	}
}
