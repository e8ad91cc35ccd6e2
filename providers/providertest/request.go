package providertest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Wire names an API. Its values are the provider types of the configuration.
type Wire string

// The wires.
const (
	Messages  Wire = "anthropic"
	Chat      Wire = "openai-compat"
	Responses Wire = "openai"
	Gemini    Wire = "gemini"
)

// Wires lists every Wire.
func Wires() []Wire { return []Wire{Messages, Chat, Responses, Gemini} }

// vertexClaude ends the path of the Messages API on Vertex.
const vertexClaude = ":streamRawPredict"

func wireOf(path string) Wire {
	if strings.HasSuffix(path, vertexClaude) {
		return Messages
	}
	for wire, format := range formats {
		if strings.HasSuffix(path, format.path) {
			return wire
		}
	}
	return ""
}

// format is what differs between wires.
type format struct {
	path, ping string
	parse      func(*Request) error
	stream     func(*stream, *Request, Reply)
	failure    func(Reply) string
	overflow   func(tokens, window int) Reply
	tooLarge   func(limit int) Reply
}

var formats = map[Wire]*format{Messages: &messagesFormat, Chat: &chatFormat, Responses: &responsesFormat, Gemini: &geminiFormat}

// Request is a model call, the same on every wire.
type Request struct {
	Wire Wire
	// Purpose is the Harness-Purpose header.
	Purpose string
	Header  http.Header
	URL     *url.URL
	// Model is the ID on the wire, without a provider.
	Model  string
	System string
	// Tools are the names of the tools on offer.
	Tools []string
	// Messages alternate between user and assistant, and start and end with the user.
	Messages  []Message
	MaxOutput int
	Effort    string
	// Flex says that the request asks for the flex tier, and LongCache that it asks for a cache of an hour.
	Flex, LongCache bool
	// Progress says that it asks for eager tool arguments or for reasoning summaries.
	Progress bool
	// Tokens is the request's size as the server counts it.
	Tokens int
	Body   []byte

	images, imageBytes int
	// prefix is a running checksum of all that was read, less reasoning.
	prefix uint32
}

// Message is everything that one side says before the other speaks.
type Message struct {
	// Role is "user" or "assistant". Results are the user's.
	Role string
	// Text joins the message's texts with blank lines.
	Text      string
	Reasoning string
	Calls     []Call
	Results   []Result
	// Images counts those in results too.
	Images int
}

// Call is a tool call. In a Reply, ID is optional and Arguments need not be valid.
type Call struct{ ID, Name, Arguments string }

// Result answers a call. Only Messages and Gemini can say IsError.
type Result struct {
	CallID, Text string
	IsError      bool
}

// Has reports whether the body holds text, as a JSON string would spell it.
func (r Request) Has(text string) bool {
	literal := quote(text)
	return bytes.Contains(r.Body, []byte(literal[1:len(literal)-1]))
}

// Last is the final message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

const (
	user      = "user"
	assistant = "assistant"
)

func (r *Request) parse(path string) error {
	if name, _, inPath := strings.Cut(path[strings.LastIndex(path, "/")+1:], ":"); inPath {
		r.Model = name
	}
	if err := formats[r.Wire].parse(r); err != nil {
		return err
	}
	switch {
	case r.Model == "":
		return errors.New("model is required")
	case len(r.Messages) == 0 || r.Messages[0].Role != user || r.Last().Role != user:
		return errors.New("the conversation must start and end with a user message")
	}
	return r.checkPairing()
}

// decode refuses members that the API does not have.
func (r *Request) decode(into any) error {
	return json.Unmarshal(r.Body, into, json.RejectUnknownMembers(true))
}

var (
	callID   = regexp.MustCompile(`^[A-Za-z0-9_-]{1,40}$`)
	toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

func (r *Request) checkPairing() error {
	seen := map[string]bool{}
	var open []Call
	for i, m := range r.Messages {
		if !slices.EqualFunc(open, m.Results, func(c Call, result Result) bool { return c.ID == result.CallID }) {
			return fmt.Errorf("message %d: its %d results do not answer the %d calls before it, in order", i, len(m.Results), len(open))
		}
		for _, call := range m.Calls {
			if seen[call.ID] || !r.validCallID(call.ID) {
				return fmt.Errorf("message %d: call id %q is malformed or not unique", i, call.ID)
			}
			seen[call.ID] = true
		}
		open = m.Calls
	}
	return nil
}

// turn returns the message that role is speaking.
func (r *Request) turn(role string) *Message {
	if len(r.Messages) == 0 || r.Last().Role != role {
		r.Messages = append(r.Messages, Message{Role: role})
	}
	return &r.Messages[len(r.Messages)-1]
}

func (r *Request) read(texts ...string) {
	for _, text := range texts {
		r.prefix = crc32.Update(r.prefix+1, crc32.IEEETable, []byte(text))
	}
}

// prefixSignature binds reasoning to the model and to everything before it.
func (r *Request) prefixSignature() string { return sign(r.prefix, r.Model) }

// modelSignature binds reasoning to the model alone.
func (r *Request) modelSignature() string { return sign(0, r.Model) }

func sign(prefix uint32, model string) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.Update(prefix, crc32.IEEETable, []byte(model))))
}

func (r *Request) addTool(name, description string, schema jsontext.Value) error {
	if !toolName.MatchString(name) || slices.Contains(r.Tools, name) || schema.Kind() != '{' {
		return fmt.Errorf("tool %q needs a well-formed, unique name and a schema", name)
	}
	r.Tools = append(r.Tools, name)
	r.read(name, description, string(schema))
	return nil
}

func (r *Request) addSystem(text string) error {
	r.System += text
	r.read(text)
	return visible(text)
}

func (r *Request) addText(role, text string) error {
	m := r.turn(role)
	if m.Text != "" {
		m.Text += "\n\n"
	}
	m.Text += text
	r.read(role, text)
	return visible(text)
}

func (r *Request) addImage(mediaType, data string) error {
	if data == "" || len(data)%4 != 0 || !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return fmt.Errorf("an image of type %q is unsupported or not base64", mediaType)
	}
	r.turn(user).Images++
	r.images++
	r.imageBytes += len(data)
	r.read(data)
	return nil
}

func (r *Request) addImageURL(address string) error {
	mediaType, data, _ := strings.Cut(strings.TrimPrefix(address, "data:"), ";base64,")
	return r.addImage(mediaType, data)
}

func (r *Request) addCall(role string, call Call) error {
	if arguments := jsontext.Value(call.Arguments); role != assistant || call.Name == "" || arguments.Kind() != '{' || !arguments.IsValid() {
		return fmt.Errorf("call %s must be the assistant's, with a name and a JSON object as arguments", call.ID)
	}
	m := r.turn(role)
	m.Calls = append(m.Calls, call)
	r.read(call.ID, call.Name, call.Arguments)
	return nil
}

func (r *Request) addResult(result Result) error {
	m := r.turn(user)
	m.Results = append(m.Results, result)
	r.read(result.CallID, result.Text)
	if m.Text != "" {
		return fmt.Errorf("the result of %s must come before any text", result.CallID)
	}
	return visible(result.Text)
}

func visible(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("text content blocks must contain non-whitespace text")
	}
	return nil
}

func require(ok bool, rule string) error {
	if !ok {
		return errors.New(rule)
	}
	return nil
}

// each stops at the first error.
func each[T any](items []T, f func(T) error) error {
	for _, item := range items {
		if err := f(item); err != nil {
			return err
		}
	}
	return nil
}

// content is a string or a list of blocks.
type content[Block any] struct {
	text   *string
	blocks []Block
}

func (c *content[Block]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '[' {
		return json.UnmarshalDecode(dec, &c.blocks)
	}
	return json.UnmarshalDecode(dec, &c.text)
}

func (c content[Block]) empty() bool { return c.text == nil && len(c.blocks) == 0 }

// openAIFailure is the error body of both of OpenAI's wires.
func openAIFailure(r Reply) string {
	kind, code := "invalid_request_error", ""
	switch {
	case r.Status == http.StatusTooManyRequests:
		kind, code = "requests", "rate_limit_exceeded"
	case r.Status == http.StatusUnauthorized:
		code = "invalid_api_key"
	case r.Status >= http.StatusInternalServerError:
		kind, code = "server_error", "server_error"
	}
	return fmt.Sprintf(`{"error":{"message":%s,"type":%q,"code":%q}}`, quote(r.Error), kind, cmp.Or(r.Code, code, kind))
}

// proxyTooLarge is what a reverse proxy says, since the API behind it never sees the request.
func proxyTooLarge(int) Reply {
	return Reply{Status: http.StatusRequestEntityTooLarge, Raw: "<html><body><h1>413 Request Entity Too Large</h1></body></html>"}
}
