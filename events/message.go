package events

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Role says who speaks in a message.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Origin says where a message came from, when its role does not.
type Origin string

// The origins.
const (
	// OriginOperator marks a prompt.
	OriginOperator Origin = "operator"
	// OriginGoal marks an instruction of the goal loop.
	OriginGoal Origin = "goal"
	// OriginRuntime marks a note of the runtime, or results of calls that it did not run.
	OriginRuntime Origin = "runtime"
)

// Stop says why a model's reply ended.
type Stop string

// The reasons for which a reply ends.
const (
	// StopDone is a complete reply, with or without tool calls.
	StopDone Stop = "done"
	// StopCutOff is a reply that hit a limit or holds broken arguments. Its calls never run.
	StopCutOff Stop = "cut_off"
	// StopRefused is a reply that the model or its filter declined. Its calls never run.
	StopRefused Stop = "refused"
)

// Message is one entry of a conversation. It never changes once journalled.
type Message struct {
	// ID is unique within its session.
	ID    string `json:"id"`
	Role  Role   `json:"role"`
	Parts []Part `json:"parts"`
	// Model wrote the message, as "provider/model".
	Model string `json:"model,omitzero"`
	// CreatedAt is when it was added.
	CreatedAt time.Time `json:"created_at"`
	// Summary marks the message that stands for folded history.
	Summary bool   `json:"summary,omitzero"`
	Origin  Origin `json:"origin,omitzero"`
	Stop    Stop   `json:"stop,omitzero"`
}

// PartType says which fields of a Part are in use.
type PartType string

// The types of part.
const (
	PartText       PartType = "text"
	PartBlob       PartType = "blob"
	PartReasoning  PartType = "reasoning"
	PartToolCall   PartType = "tool_call"
	PartToolResult PartType = "tool_result"
)

// Part is a piece of a message.
type Part struct {
	Type PartType `json:"type"`
	// Text belongs to text and reasoning parts.
	Text Text `json:"text,omitzero"`
	// MediaType and Data, which is standard base64, make a blob. In a tool
	// message, a blob follows the result whose CallID it shares.
	MediaType string `json:"media_type,omitzero"`
	Data      string `json:"data,omitzero"`
	// CallID pairs a tool call with its result.
	CallID string `json:"call_id,omitzero"`
	// ProviderCallID is the ID that the server gave a call. Only the model that made it is sent that.
	ProviderCallID string `json:"provider_call_id,omitzero"`
	// Name and Arguments, always a JSON object, make a tool call.
	Name      string         `json:"name,omitzero"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	// Content and IsError make a tool result.
	Content Text `json:"content,omitzero"`
	IsError bool `json:"is_error,omitzero"`
	// Handle names the whole of a text or result that was shortened, for the recall tool.
	Handle string `json:"handle,omitzero"`
	// ProviderData is opaque, and goes back only to the model that wrote the message.
	ProviderData jsontext.Value `json:"provider_data,omitzero"`
}

// TextPart returns a text part.
func TextPart(text string) Part { return Part{Type: PartText, Text: NewText(text)} }

// UserMessage returns a user message that holds text, without an ID or a time.
func UserMessage(text string) Message { return Message{Role: RoleUser, Parts: []Part{TextPart(text)}} }

// Text joins the message's text parts.
func (m Message) Text() string { return TextOf(m.Parts) }

// TextOf joins the text parts among parts.
func TextOf(parts []Part) string {
	var texts []string
	for _, p := range parts {
		if p.Type == PartText {
			texts = append(texts, p.Text.String())
		}
	}
	return strings.Join(texts, "\n\n")
}

// Has reports whether the message holds a part of type t.
func (m Message) Has(t PartType) bool {
	return slices.ContainsFunc(m.Parts, func(p Part) bool { return p.Type == t })
}
