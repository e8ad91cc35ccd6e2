package providertest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var responsesFormat = format{
	path: "/responses", ping: "event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n",
	parse: parseResponses, stream: streamResponses, failure: openAIFailure, tooLarge: proxyTooLarge,
	overflow: func(int, int) Reply {
		return Reply{
			Status: http.StatusBadRequest, InStream: true, Code: "context_length_exceeded",
			Error: "Your input exceeds the context window of this model. Please adjust your input and try again.",
		}
	},
}

type responsesBlock struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	ImageURL string `json:"image_url"`
}

type responsesItem struct {
	Type             string                  `json:"type"`
	ID               string                  `json:"id"`
	Role             string                  `json:"role"`
	Phase            string                  `json:"phase"`
	Content          content[responsesBlock] `json:"content"`
	CallID           string                  `json:"call_id"`
	Name             string                  `json:"name"`
	Arguments        string                  `json:"arguments"`
	Output           content[responsesBlock] `json:"output"`
	Summary          []responsesBlock        `json:"summary"`
	EncryptedContent string                  `json:"encrypted_content"`
}

type responsesTool struct {
	Type        string         `json:"type"`
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
	Strict      *bool          `json:"strict"`
}

type responsesReasoning struct {
	Effort  string `json:"effort"`
	Summary string `json:"summary"`
}

func parseResponses(r *Request) error {
	var body struct {
		Model              string             `json:"model"`
		Stream             bool               `json:"stream"`
		Store              *bool              `json:"store"`
		Include            []string           `json:"include"`
		MaxOutputTokens    int                `json:"max_output_tokens"`
		Reasoning          responsesReasoning `json:"reasoning"`
		ServiceTier        string             `json:"service_tier"`
		PromptCacheKey     string             `json:"prompt_cache_key"`
		PromptCacheOptions jsontext.Value     `json:"prompt_cache_options"`
		Instructions       string             `json:"instructions"`
		Tools              []responsesTool    `json:"tools"`
		Input              []responsesItem    `json:"input"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	r.Model, r.System, r.MaxOutput, r.Effort = body.Model, body.Instructions, body.MaxOutputTokens, body.Reasoning.Effort
	r.Flex, r.Progress = body.ServiceTier == "flex", body.Reasoning.Summary != ""
	var previous responsesItem
	return cmp.Or(
		require(body.Stream && body.Store != nil && !*body.Store, "stream must be true and store false"),
		require(body.MaxOutputTokens == 0 || body.MaxOutputTokens >= 16, "max_output_tokens must be at least 16"),
		each(body.Tools, func(t responsesTool) error {
			return cmp.Or(require(t.Strict != nil, "a function must set strict"), r.addTool(t.Name, t.Description, t.Parameters))
		}),
		each(body.Input, func(item responsesItem) error {
			err := cmp.Or(checkLinked(previous, item), r.addResponsesItem(item))
			previous = item
			return err
		}),
	)
}

// checkLinked keeps reasoning together with the items that it led to, which are known by their IDs.
func checkLinked(previous, item responsesItem) error {
	switch {
	case previous.Type == "reasoning" && item.ID == "":
		return errors.New("an item of type 'reasoning' was provided without its required following item")
	case item.Type != "reasoning" && item.ID != "" && previous.ID == "":
		return fmt.Errorf("an item of type '%s' was provided without its required 'reasoning' item", item.Type)
	}
	return nil
}

func (r *Request) addResponsesItem(item responsesItem) error {
	switch item.Type {
	case "message", "":
		if item.Content.text != nil {
			return r.addText(item.Role, *item.Content.text)
		}
		return cmp.Or(require(!item.Content.empty(), "a message needs content"), each(item.Content.blocks, func(b responsesBlock) error {
			if b.Type == "input_image" && item.Role == user {
				return r.addImageURL(b.ImageURL)
			}
			return cmp.Or(require((b.Type == "output_text") == (item.Role == assistant), "the type of a text must suit its role"), r.addText(item.Role, b.Text))
		}))
	case "reasoning":
		for _, b := range item.Summary {
			r.turn(assistant).Reasoning += b.Text
		}
		return cmp.Or(
			require(item.Summary != nil, "a reasoning item needs a summary"),
			require(item.EncryptedContent == r.modelSignature(), "The encrypted content could not be verified."),
		)
	case "function_call":
		return r.addCall(assistant, Call{item.CallID, item.Name, item.Arguments})
	case "function_call_output":
		result := Result{CallID: item.CallID, Text: *cmp.Or(item.Output.text, new(""))}
		err := each(item.Output.blocks, func(b responsesBlock) error {
			if result.Text += b.Text; b.Type == "input_image" {
				return r.addImageURL(b.ImageURL)
			}
			return nil
		})
		return cmp.Or(err, r.addResult(result))
	}
	return fmt.Errorf("unknown item type %q", item.Type)
}

func streamResponses(s *stream, req *Request, r Reply) {
	s.event("response.created", `,"response":{"id":"resp_1","status":"in_progress","output":[],"usage":null}`)
	var items []string
	item := func(head, delta, text, rest string) {
		s.event("response.output_item.added", `,"output_index":%d,"item":{%s}`, len(items), head)
		for piece := range pieces(text) {
			s.event(delta, `,"output_index":%d,"delta":%s`, len(items), piece)
		}
		whole := "{" + head + "," + fmt.Sprintf(rest, quote(text)) + "}"
		s.event("response.output_item.done", `,"output_index":%d,"item":%s`, len(items), whole)
		items = append(items, whole)
	}
	if r.Reasoning != "" {
		item(fmt.Sprintf(`"type":"reasoning","id":"rs_%d"`, req.prefix), "response.reasoning_summary_text.delta", r.Reasoning,
			`"summary":[{"type":"summary_text","text":%s}],"encrypted_content":`+quote(req.modelSignature()))
	}
	if r.Text != "" {
		item(fmt.Sprintf(`"type":"message","id":"msg_%d","role":"assistant","phase":"commentary"`, req.prefix), "response.output_text.delta", r.Text,
			`"content":[{"type":"output_text","text":%s}]`)
	}
	for i, call := range r.Calls {
		item(fmt.Sprintf(`"type":"function_call","id":"fc_%d_%d","call_id":%s,"name":%s`, req.prefix, i, call.id(i), quote(call.Name)),
			"response.function_call_arguments.delta", call.Arguments, `"arguments":%s`)
	}
	switch u := r.Usage; {
	case r.InStream:
		s.event("error", ",%s", strings.TrimSuffix(openAIFailure(r)[1:], "}"))
	case !r.unfinished():
		status, details := "completed", "null"
		if reason := r.stopWord("", "", "max_output_tokens", "content_filter"); reason != "" {
			status, details = "incomplete", fmt.Sprintf(`{"reason":%q}`, reason)
		}
		s.event("response."+status, `,"response":{"id":"resp_1","status":%q,"service_tier":%q,"incomplete_details":%s,"output":[%s],"usage":{"input_tokens":%d,"output_tokens":%d,"input_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}}}`,
			status, r.tier(req, "default"), details, strings.Join(items, ","), u.prompt(), u.Output, u.CacheRead, u.CacheWrite)
	}
}
