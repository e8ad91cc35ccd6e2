package providertest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
)

var messagesFormat = format{
	path: "/messages", ping: "event: ping\ndata: {\"type\":\"ping\"}\n\n",
	parse: parseMessages, stream: streamMessages, failure: messagesFailure,
	overflow: func(tokens, window int) Reply {
		return Reply{Status: http.StatusBadRequest, Error: fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window)}
	},
	tooLarge: func(int) Reply {
		return Reply{Status: http.StatusRequestEntityTooLarge, Error: "Request exceeds the maximum size"}
	},
}

type cacheControl struct {
	Type string `json:"type"`
	TTL  string `json:"ttl"`
}

type messagesBlock struct {
	Type      string                 `json:"type"`
	Text      string                 `json:"text"`
	Thinking  string                 `json:"thinking"`
	Signature string                 `json:"signature"`
	Data      string                 `json:"data"`
	ID        string                 `json:"id"`
	Name      string                 `json:"name"`
	Input     jsontext.Value         `json:"input"`
	ToolUseID string                 `json:"tool_use_id"`
	Content   content[messagesBlock] `json:"content"`
	IsError   bool                   `json:"is_error"`
	Source    struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      string `json:"data"`
	} `json:"source"`
	CacheControl *cacheControl `json:"cache_control"`
}

type messagesTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"input_schema"`
	Eager       bool           `json:"eager_input_streaming"`
}

type messagesMessage struct {
	Role    string                 `json:"role"`
	Content content[messagesBlock] `json:"content"`
}

type thinkingConfig struct {
	Type    string `json:"type"`
	Display string `json:"display"`
}

type effort struct {
	Effort string `json:"effort"`
}

func blocksOf(c content[messagesBlock]) []messagesBlock {
	if c.text != nil {
		return []messagesBlock{{Type: "text", Text: *c.text}}
	}
	return c.blocks
}

func parseMessages(r *Request) error {
	var body struct {
		Model        string                 `json:"model"`
		Version      string                 `json:"anthropic_version"`
		MaxTokens    int                    `json:"max_tokens"`
		Stream       bool                   `json:"stream"`
		Tools        []messagesTool         `json:"tools"`
		System       content[messagesBlock] `json:"system"`
		Messages     []messagesMessage      `json:"messages"`
		Thinking     thinkingConfig         `json:"thinking"`
		OutputConfig effort                 `json:"output_config"`
		CacheControl *cacheControl          `json:"cache_control"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	vertex := r.Model != ""
	r.Model, r.MaxOutput, r.Effort = cmp.Or(r.Model, body.Model), body.MaxTokens, body.OutputConfig.Effort
	return cmp.Or(
		require(body.Stream && body.MaxTokens > 0, "stream and max_tokens are required"),
		require(vertex != (r.Header.Get("Anthropic-Version") != ""), "the anthropic-version header is required, except on Vertex"),
		require(vertex == (body.Version != ""), "Vertex, and only Vertex, takes anthropic_version"),
		require(!vertex || body.Model == "", "Vertex takes the model in the path"),
		each(body.Tools, func(t messagesTool) error {
			r.Progress = t.Eager
			if draft07Tuple.Match(t.Schema) {
				return fmt.Errorf("tools.%d.custom.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12", len(r.Tools))
			}
			return r.addTool(t.Name, t.Description, t.Schema)
		}),
		each(blocksOf(body.System), func(b messagesBlock) error { return r.addSystem(b.Text) }),
		each(body.Messages, r.addMessagesMessage),
	)
}

func (r *Request) addMessagesMessage(m messagesMessage) error {
	blocks := blocksOf(m.Content)
	if len(blocks) == 0 || m.Role != user && m.Role != assistant {
		return errors.New("a message needs content, and user or assistant as its role")
	}
	return cmp.Or(
		require(blocks[len(blocks)-1].Type != "thinking", "the final block in an assistant message cannot be `thinking`"),
		each(blocks, func(b messagesBlock) error { return r.addMessagesBlock(m.Role, b) }),
	)
}

func (r *Request) addMessagesBlock(role string, b messagesBlock) error {
	r.LongCache = r.LongCache || b.CacheControl != nil && b.CacheControl.TTL == "1h"
	switch b.Type {
	case "text":
		return r.addText(role, b.Text)
	case "image":
		return r.addImage(b.Source.MediaType, b.Source.Data)
	case "tool_use":
		return r.addCall(role, Call{b.ID, b.Name, string(b.Input)})
	case "thinking", "redacted_thinking":
		r.turn(role).Reasoning += b.Thinking
		return cmp.Or(
			require(b.CacheControl == nil, "a thinking block cannot have cache_control"),
			require(b.Signature+b.Data == r.prefixSignature(), "Invalid `signature` in `thinking` block. The block is bound to a different conversation."),
		)
	case "tool_result":
		result := Result{CallID: b.ToolUseID, IsError: b.IsError}
		err := each(blocksOf(b.Content), func(inner messagesBlock) error {
			if inner.Type == "image" {
				return cmp.Or(require(!b.IsError, "tool_result: all content must be type `text` if `is_error` is true"), r.addImage(inner.Source.MediaType, inner.Source.Data))
			}
			result.Text += inner.Text
			return visible(inner.Text)
		})
		return cmp.Or(err, require(role == user, "a tool_result must be the user's"), r.addResult(result))
	}
	return fmt.Errorf("unknown block type %q", b.Type)
}

func streamMessages(s *stream, req *Request, r Reply) {
	forAnHour := 0
	if req.LongCache {
		forAnHour = r.Usage.CacheWrite
	}
	s.event("message_start", `,"message":{"id":"msg_1","type":"message","role":"assistant","model":%s,"content":[],"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"cache_creation":{"ephemeral_1h_input_tokens":%d},"output_tokens":%d}}`,
		quote(req.Model), r.Usage.Input, r.Usage.CacheRead, r.Usage.CacheWrite, forAnHour, min(r.Usage.Output, 1))
	index := 0
	block := func(start, kind, field, text string) {
		s.event("content_block_start", `,"index":%d,"content_block":%s`, index, start)
		for piece := range pieces(text) {
			s.event("content_block_delta", `,"index":%d,"delta":{"type":%q,%q:%s}`, index, kind, field, piece)
		}
		if field == "thinking" {
			s.event("content_block_delta", `,"index":%d,"delta":{"type":"signature_delta","signature":%q}`, index, req.prefixSignature())
		}
		s.event("content_block_stop", `,"index":%d`, index)
		index++
	}
	if r.Reasoning != "" {
		block(`{"type":"thinking","thinking":"","signature":""}`, "thinking_delta", "thinking", r.Reasoning)
	}
	if r.Text != "" {
		block(`{"type":"text","text":""}`, "text_delta", "text", r.Text)
	}
	for i, call := range r.Calls {
		block(fmt.Sprintf(`{"type":"tool_use","id":%s,"name":%s,"input":{}}`, call.id(i), quote(call.Name)), "input_json_delta", "partial_json", call.Arguments)
	}
	switch {
	case r.InStream:
		s.WriteString("event: error\n")
		s.data("%s", messagesFailure(r))
	case !r.unfinished():
		s.event("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, r.stopWord("end_turn", "tool_use", "max_tokens", "refusal"), r.Usage.Output)
		s.event("message_stop", "")
	}
}

var messagesErrorTypes = map[int]string{
	400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
	404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
}

func messagesFailure(r Reply) string {
	return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%s}}`, cmp.Or(r.Code, messagesErrorTypes[r.Status], "api_error"), quote(r.Error))
}
