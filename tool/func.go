package tool

import (
	"context"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"harness-node/events"
)

// Func is a tool that is a function of typed arguments.
type Func[A any] struct {
	spec events.ToolSpec
	// shape is the schema of A, by which arguments are read.
	shape jsonschema.Schema
	run   func(context.Context, Call, A) (Result, error)
}

// New makes a tool of a function. The schema of its arguments comes from the struct A: a
// field is required unless its json tag says omitzero or omitempty, and a jsonschema tag
// describes it. New panics if A has no schema, which is a mistake in the program.
func New[A any](name, description string, run func(ctx context.Context, call Call, args A) (Result, error)) Func[A] {
	shape, schema, err := schemaOf[A]()
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", name, err))
	}
	return Func[A]{events.ToolSpec{Name: name, Description: events.NewText(description), Schema: schema}, *shape, run}
}

// ReadOnly declares that the tool has no side effects. Its calls may then run beside
// others, and run again after a crash.
func (f Func[A]) ReadOnly() Func[A] {
	f.spec.ReadOnly = true
	return f
}

// WithSchema replaces the schema that was made from A, to say what a struct cannot, such as
// the values that a string may have. It says which arguments are required, and otherwise only
// informs the model: arguments are still decoded into A.
func (f Func[A]) WithSchema(schema string) Func[A] {
	var given struct {
		Required []string `json:"required"`
	}
	_ = json.Unmarshal([]byte(schema), &given) // a node refuses to start with a broken schema
	f.spec.Schema, f.shape.Required = jsontext.Value(schema), given.Required
	return f
}

// Spec describes the tool to the model.
func (f Func[A]) Spec() events.ToolSpec { return f.spec }

// Run decodes the arguments and calls the function. It takes numbers and booleans that come
// as strings, and ignores a remark such as "description". Any other unknown argument is
// refused, as is a call that lacks a required one.
func (f Func[A]) Run(ctx context.Context, call Call) (Result, error) {
	args, err := decode[A](call.Arguments, &f.shape)
	if err != nil {
		return Result{}, err
	}
	return f.run(ctx, call, args)
}

func schemaOf[A any]() (*jsonschema.Schema, jsontext.Value, error) {
	schema, err := jsonschema.For[A](nil)
	if err != nil {
		return nil, nil, err
	}
	if schema.Type != "object" {
		return nil, nil, fmt.Errorf("its arguments must be a struct, not %s", reflect.TypeFor[A]())
	}
	simplify(schema)
	encoded, err := json.Marshal(schema)
	return schema, encoded, err
}

// simplify drops what every request would pay for and some providers refuse: the
// ban on unknown members, which Run enforces, and null as a second type.
func simplify(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if len(s.Types) == 2 && s.Types[0] == "null" {
		s.Type, s.Types = s.Types[1], nil
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil {
		s.AdditionalProperties = nil
	}
	simplify(s.Items)
	simplify(s.AdditionalProperties)
	for _, property := range s.Properties {
		simplify(property)
	}
}
