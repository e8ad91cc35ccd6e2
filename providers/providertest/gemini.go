package providertest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var geminiFormat = format{
	path: ":streamGenerateContent", ping: ": keep-alive\n\n",
	parse: parseGemini, stream: streamGemini, failure: geminiFailure,
	overflow: func(tokens, window int) Reply {
		return Reply{Status: http.StatusBadRequest, Error: fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", tokens, window)}
	},
	tooLarge: func(limit int) Reply {
		return Reply{Status: http.StatusBadRequest, Error: fmt.Sprintf("Request payload size exceeds the limit: %d bytes.", limit)}
	},
}

type geminiFunction struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Schema      jsontext.Value    `json:"parametersJsonSchema"`
	Args        jsontext.Value    `json:"args"`
	Response    map[string]string `json:"response"`
}

type geminiPart struct {
	Text       string `json:"text"`
	Thought    bool   `json:"thought"`
	Signature  string `json:"thoughtSignature"`
	InlineData *struct {
		MimeType string `json:"mimeType"`
		Data     string `json:"data"`
	} `json:"inlineData"`
	Call     *geminiFunction `json:"functionCall"`
	Response *geminiFunction `json:"functionResponse"`
}

type geminiContent struct {
	Role  string       `json:"role"`
	Parts []geminiPart `json:"parts"`
}

type geminiTool struct {
	Functions []geminiFunction `json:"functionDeclarations"`
}

func parseGemini(r *Request) error {
	var body struct {
		System   geminiContent   `json:"systemInstruction"`
		Tools    []geminiTool    `json:"tools"`
		Contents []geminiContent `json:"contents"`
		Tier     string          `json:"serviceTier"`
		Config   struct {
			MaxOutputTokens int `json:"maxOutputTokens"`
			Thinking        struct {
				Level  string `json:"thinkingLevel"`
				Budget int    `json:"thinkingBudget"`
			} `json:"thinkingConfig"`
		} `json:"generationConfig"`
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	r.MaxOutput, r.Effort = body.Config.MaxOutputTokens, strings.ToLower(body.Config.Thinking.Level)
	r.Flex = body.Tier == "flex"
	var calls []string
	return cmp.Or(
		each(body.Tools, func(t geminiTool) error {
			return each(t.Functions, func(f geminiFunction) error { return r.addTool(f.Name, f.Description, f.Schema) })
		}),
		each(body.System.Parts, func(p geminiPart) error { return r.addSystem(p.Text) }),
		each(body.Contents, func(c geminiContent) (err error) {
			calls, err = r.addGeminiContent(c, calls)
			return err
		}),
	)
}

// addGeminiContent takes the names that the previous turn called, and returns those of this one.
func (r *Request) addGeminiContent(c geminiContent, open []string) (calls []string, err error) {
	role, ok := map[string]string{"user": user, "model": assistant}[c.Role]
	if !ok || len(c.Parts) == 0 {
		return nil, errors.New("a turn needs parts, and user or model as its role")
	}
	afterModel := len(r.Messages) > 0 && r.Last().Role == assistant
	var answered []string
	for _, p := range c.Parts {
		if p.Call != nil {
			if len(calls) == 0 && p.Signature == "" {
				return nil, errors.New("a function call is missing a thought_signature")
			}
			calls = append(calls, p.Call.Name)
		}
		if p.Response != nil {
			answered = append(answered, p.Response.Name)
		}
	}
	return calls, cmp.Or(
		require(len(calls) == 0 || !afterModel, "a function call turn must come immediately after a user turn or a function response turn"),
		require(slices.Equal(answered, open), "the function response parts must equal the function call parts of the turn before"),
		require(len(answered) == 0 || len(answered) == len(c.Parts), "a function response turn must hold nothing else"),
		each(c.Parts, func(p geminiPart) error { return r.addGeminiPart(role, p) }),
	)
}

func (r *Request) addGeminiPart(role string, p geminiPart) error {
	switch {
	case !slices.Contains([]string{"", r.modelSignature(), "skip_thought_signature_validator"}, p.Signature):
		return errors.New("corrupted thought signature")
	case p.Call != nil:
		return r.addCall(role, Call{p.Call.ID, p.Call.Name, string(p.Call.Args)})
	case p.Response != nil:
		failure, failed := p.Response.Response["error"]
		return r.addResult(Result{p.Response.ID, failure + p.Response.Response["output"], failed})
	case p.InlineData != nil:
		return cmp.Or(require(p.InlineData.MimeType != "image/gif", "unsupported MIME type: image/gif"), r.addImage(p.InlineData.MimeType, p.InlineData.Data))
	case p.Thought || p.Text == "" && p.Signature != "":
		r.turn(role).Reasoning += p.Text
		return nil
	}
	return r.addText(role, p.Text)
}

func streamGemini(s *stream, req *Request, r Reply) {
	const head = `{"candidates":[{"content":{"role":"model","parts":[`
	part := func(members string, args ...any) { s.data(head+"{"+members+"}]}}]}", args...) }
	for piece := range pieces(r.Reasoning) {
		part(`"text":%s,"thought":true`, piece)
	}
	for piece := range pieces(r.Text) {
		part(`"text":%s`, piece)
	}
	// The signature goes on the first call, or else on an empty part at the end.
	signature := `,"thoughtSignature":` + quote(req.modelSignature())
	stop := r.stopWord("STOP", "STOP", "MAX_TOKENS", "SAFETY")
	for _, call := range r.Calls {
		args := jsontext.Value(cmp.Or(call.Arguments, "{}"))
		if args.Compact() != nil || args.Kind() != '{' {
			stop = r.stopWord("", "MALFORMED_FUNCTION_CALL", "MAX_TOKENS", "SAFETY") // this wire cannot carry broken arguments
			break
		}
		part(`"functionCall":{"name":%s,"args":%s}%s`, quote(call.Name), args, signature)
		signature = ""
	}
	switch u := r.Usage; {
	case r.InStream:
		s.data("%s", geminiFailure(r))
	case !r.unfinished():
		s.data(head+`{"text":""%s}]},"finishReason":%q}],"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"thoughtsTokenCount":%d,"serviceTier":%q}}`,
			signature, stop, u.prompt(), u.CacheRead, u.Output-u.Output/2, u.Output/2, r.tier(req, "standard"))
	}
}

var geminiStatuses = map[int]string{
	400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE",
}

func geminiFailure(r Reply) string {
	return fmt.Sprintf(`{"error":{"code":%d,"message":%s,"status":%q}}`, r.Status, quote(r.Error), cmp.Or(r.Code, geminiStatuses[r.Status], "INTERNAL"))
}
