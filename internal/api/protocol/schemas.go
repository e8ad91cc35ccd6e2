package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"harness-node/events"
	"harness-node/internal/node/commands"
)

const refPrefix = "#/components/schemas/"

// Catalog derives JSON Schemas from Go types, with the words of their doc comments. Each struct
// is kept under its name, so that a generated client has the same types as the Go one. Objects
// allow further members, since a later version may add some.
type Catalog struct {
	// Inline spells out each struct where it is used, for a reader that follows no references.
	Inline bool

	named map[string]*jsonschema.Schema
	types map[string]reflect.Type
	err   error
}

// NewCatalog returns an empty catalog.
func NewCatalog() *Catalog {
	return &Catalog{named: map[string]*jsonschema.Schema{}, types: map[string]reflect.Type{}}
}

// Schemas returns all that has been referred to, for a document's components.
func (c *Catalog) Schemas() (map[string]*jsonschema.Schema, error) { return c.named, c.err }

// special are the types whose JSON is not their Go shape.
var special = map[reflect.Type]jsonschema.Schema{
	reflect.TypeFor[time.Time]():      {Type: "string", Format: "date-time"},
	reflect.TypeFor[events.Text]():    {Type: "string"},
	reflect.TypeFor[[]byte]():         {Type: "string", ContentEncoding: "base64"},
	reflect.TypeFor[jsontext.Value](): {Description: "Any JSON value."},
}

// renamed are the types whose names another package has too.
var renamed = map[reflect.Type]string{reflect.TypeFor[events.Submission](): "PendingSubmission"}

// Refer returns a new schema for t, in which each struct is a reference.
func (c *Catalog) Refer(t reflect.Type) *jsonschema.Schema {
	if schema, ok := special[t]; ok {
		return &schema
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer: // such a field is left out, and is never null
		return c.Refer(t.Elem())
	case t.Kind() == reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: c.Refer(t.Elem())}
	case t.Kind() == reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: c.Refer(t.Elem())}
	case t.Kind() == reflect.Struct:
		return c.referToStruct(t)
	case t.Kind() == reflect.String:
		return &jsonschema.Schema{Type: "string", Enum: enumOf(t)}
	case t.Kind() == reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case zero.CanInt() || zero.CanUint():
		return &jsonschema.Schema{Type: "integer"}
	case zero.CanFloat():
		return &jsonschema.Schema{Type: "number"}
	}
	c.err = errors.Join(c.err, fmt.Errorf("%s has no JSON Schema", t))
	return &jsonschema.Schema{}
}

func (c *Catalog) referToStruct(t reflect.Type) *jsonschema.Schema {
	name := cmp.Or(renamed[t], t.Name())
	switch known := c.types[name]; {
	case c.Inline || name == "":
		return c.Merge(t)
	case known == nil && t == reflect.TypeFor[events.Event]():
		c.types[name] = t
		c.named[name] = c.event()
	case known == nil:
		c.types[name] = t
		c.named[name] = c.Merge(t)
	case known != t:
		c.err = errors.Join(c.err, fmt.Errorf("%s and %s need names apart", known, t))
	}
	return &jsonschema.Schema{Ref: refPrefix + name}
}

// Merge returns the schema of one object that has the members of all the structs.
func (c *Catalog) Merge(structs ...reflect.Type) *jsonschema.Schema {
	whole := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, t := range structs {
		whole.Description = comments().Docs[t.String()]
		c.addMembers(whole, t)
	}
	return whole
}

func (c *Catalog) addMembers(to *jsonschema.Schema, t reflect.Type) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			c.addMembers(to, field.Type)
		case field.IsExported() && name != "-":
			member := c.Refer(field.Type)
			member.Description = describe(t, field)
			if to.Properties[name] = member; !strings.Contains(options, "omit") && !slices.Contains(to.Required, name) {
				to.Required = append(to.Required, name)
			}
		}
	}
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

// event has one alternative for each type of event: the envelope with that body's members beside it.
func (c *Catalog) event() *jsonschema.Schema {
	all, mapping := &jsonschema.Schema{Description: comments().Docs["events.Event"]}, map[string]string{}
	for _, kind := range events.Types() {
		body := reflect.TypeOf(events.NewBody(kind)).Elem()
		one, name := c.Merge(reflect.TypeFor[events.Envelope](), body), body.Name()+"Event"
		one.Properties["type"].Enum = []any{string(kind)}
		c.named[name], mapping[string(kind)] = one, refPrefix+name
	}
	for _, kind := range slices.Sorted(maps.Keys(mapping)) {
		all.OneOf = append(all.OneOf, &jsonschema.Schema{Ref: mapping[kind]})
	}
	return all
}
