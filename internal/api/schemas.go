package api

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"harness-node/events"
)

// catalog derives JSON Schemas from Go types, and keeps them under the types' names.
type catalog struct {
	named map[string]*jsonschema.Schema
	// known stands in for reflection where a type's JSON is not its Go shape, or has a name.
	known map[reflect.Type]*jsonschema.Schema
	err   error
}

func newCatalog() *catalog {
	c := &catalog{named: map[string]*jsonschema.Schema{}, known: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time]():      {Type: "string", Format: "date-time"},
		reflect.TypeFor[events.Text]():    {Type: "string"},
		reflect.TypeFor[jsontext.Value](): {Description: "Any JSON value"},
	}}
	enumerate(c, events.Statuses()...)
	enumerate(c, events.StateIdle, events.StateBusy, events.StateGoalRunning)
	enumerate(c, events.RoleUser, events.RoleAssistant, events.RoleTool)
	enumerate(c, events.DeliverSteer, events.DeliverNextTurn)
	for _, t := range []reflect.Type{
		reflect.TypeFor[events.Part](), reflect.TypeFor[events.Message](),
		reflect.TypeFor[events.GoalStatus](), reflect.TypeFor[events.Approval](),
	} {
		c.known[t] = c.refer(t)
		c.known[t].Type = "object"
	}
	c.named["Event"] = c.event()
	return c
}

func enumerate[T ~string](c *catalog, values ...T) {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	c.known[reflect.TypeFor[T]()] = schema
}

// refer returns a reference to the schema of a named struct, or an array of such references.
func (c *catalog) refer(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Slice {
		return &jsonschema.Schema{Type: "array", Items: c.refer(t.Elem())}
	}
	if c.named[t.Name()] == nil {
		c.named[t.Name()] = c.derive(t)
	}
	return &jsonschema.Schema{Ref: "#/components/schemas/" + t.Name()}
}

func (c *catalog) derive(t reflect.Type) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: c.known})
	if err != nil {
		c.err = errors.Join(c.err, err)
		return &jsonschema.Schema{}
	}
	return schema
}

// event has one alternative for each type of event: the envelope with that body's members beside it.
func (c *catalog) event() *jsonschema.Schema {
	type envelope struct {
		Type      events.Type   `json:"type"`
		SessionID string        `json:"session_id"`
		Seq       uint64        `json:"seq"`
		Time      time.Time     `json:"time"`
		Node      events.NodeID `json:"node,omitzero"`
		Key       string        `json:"idempotency_key,omitzero"`
	}
	all := &jsonschema.Schema{}
	for _, name := range events.Types() {
		one, members := c.derive(reflect.TypeFor[envelope]()), c.derive(reflect.TypeOf(events.NewBody(name)).Elem())
		one.Title = string(name)
		one.Properties["type"].Enum = []any{string(name)}
		maps.Copy(one.Properties, members.Properties)
		one.Required = slices.Concat(one.Required, members.Required)
		all.OneOf = append(all.OneOf, one)
	}
	return all
}
