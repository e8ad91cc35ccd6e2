package events

import "github.com/go-json-experiment/json/jsontext"

// ToolSpec describes a tool to a model.
type ToolSpec struct {
	// Name is what the model calls it by.
	Name string `json:"name"`
	// Description tells the model what it does.
	Description Text `json:"description"`
	// Schema is the JSON Schema of the arguments, in compact form.
	Schema jsontext.Value `json:"schema"`
	// ReadOnly tools have no side effects: they may run together, and again after a crash.
	ReadOnly bool `json:"read_only,omitzero"`
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	// ID ties the call to its result.
	ID string `json:"call_id"`
	// Name is the tool's.
	Name string `json:"name"`
	// Arguments are as the model wrote them.
	Arguments jsontext.Value `json:"arguments"`
}

// ToolOutput is what a tool returned, before it is cut to fit the context.
type ToolOutput struct {
	Text    string
	Blobs   []Part
	IsError bool
}

// Call returns a tool_call part as a ToolCall.
func (p Part) Call() ToolCall { return ToolCall{p.CallID, p.Name, p.Arguments} }
