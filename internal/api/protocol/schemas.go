package protocol

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"harness-node/events"
	"harness-node/internal/node/commands"
)

// Catalog derives JSON Schemas from Go types, and keeps them under the types' names.
type Catalog struct {
	named map[string]*jsonschema.Schema
	// known stands in for reflection where a type's JSON is not its Go shape, or has a name.
	known map[reflect.Type]*jsonschema.Schema
	err   error
}

// NewCatalog returns a catalog that holds the schema of an event.
func NewCatalog() *Catalog {
	c := &Catalog{named: map[string]*jsonschema.Schema{}, known: map[reflect.Type]*jsonschema.Schema{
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
		c.known[t] = c.Refer(t)
		c.known[t].Type = "object"
	}
	c.named["Event"] = c.event()
	return c
}

func enumerate[T ~string](c *Catalog, values ...T) {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	c.known[reflect.TypeFor[T]()] = schema
}

// Refer returns a reference to the schema of a named struct, or an array of such references.
func (c *Catalog) Refer(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Slice {
		return &jsonschema.Schema{Type: "array", Items: c.Refer(t.Elem())}
	}
	if c.named[t.Name()] == nil {
		c.named[t.Name()] = c.derive(t)
	}
	return &jsonschema.Schema{Ref: "#/components/schemas/" + t.Name()}
}

// Merge returns the schema of one object that has the members of all the structs.
func (c *Catalog) Merge(first reflect.Type, rest ...reflect.Type) *jsonschema.Schema {
	whole := c.derive(first)
	if whole.Properties == nil {
		whole.Properties = map[string]*jsonschema.Schema{}
	}
	for _, t := range rest {
		part := c.derive(t)
		maps.Copy(whole.Properties, part.Properties)
		whole.Required = slices.Concat(whole.Required, part.Required)
	}
	return whole
}

// Request returns the schema of the one object that DecodeRequest reads.
func (c *Catalog) Request(shape commands.Shape) *jsonschema.Schema {
	var fields []reflect.StructField
	for _, p := range shape.Params {
		fields = append(fields, p.Field)
	}
	params := reflect.StructOf(fields)
	if shape.Body.Type == nil {
		return c.Merge(params)
	}
	return c.Merge(params, shape.Body.Type)
}

// Schemas returns all that has been referred to, for a document's components.
func (c *Catalog) Schemas() (map[string]*jsonschema.Schema, error) { return c.named, c.err }

func (c *Catalog) derive(t reflect.Type) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: c.known})
	if err != nil {
		c.err = errors.Join(c.err, err)
		return &jsonschema.Schema{}
	}
	return schema
}

// event has one alternative for each type of event: the envelope with that body's members beside it.
func (c *Catalog) event() *jsonschema.Schema {
	all := &jsonschema.Schema{}
	for _, name := range events.Types() {
		one := c.Merge(reflect.TypeFor[events.Envelope](), reflect.TypeOf(events.NewBody(name)).Elem())
		one.Title = string(name)
		one.Properties["type"].Enum = []any{string(name)}
		all.OneOf = append(all.OneOf, one)
	}
	return all
}
