package tool

import (
	"context"
	"errors"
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
	run  func(context.Context, Call, A) (Result, error)
}

// New makes a tool of a function. The schema of its arguments comes from the struct A: a
// field is required unless its json tag says omitzero or omitempty, and a jsonschema tag
// describes it. New panics if A has no schema, which is a mistake in the program.
func New[A any](name, description string, run func(ctx context.Context, call Call, args A) (Result, error)) Func[A] {
	schema, err := schemaOf[A]()
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", name, err))
	}
	return Func[A]{events.ToolSpec{Name: name, Description: events.NewText(description), Schema: schema}, run}
}

// ReadOnly declares that the tool has no side effects. Its calls may then run beside
// others, and run again after a crash.
func (f Func[A]) ReadOnly() Func[A] {
	f.spec.ReadOnly = true
	return f
}

// WithSchema replaces the schema that was made from A, to say what a struct cannot, such as
// the values that a string may have. It only informs the model: arguments are still decoded into A.
func (f Func[A]) WithSchema(schema string) Func[A] {
	f.spec.Schema = jsontext.Value(schema)
	return f
}

// Spec describes the tool to the model.
func (f Func[A]) Spec() events.ToolSpec { return f.spec }

// Run refuses an unknown argument, since ignoring one such as "cwd" would do the wrong thing.
func (f Func[A]) Run(ctx context.Context, call Call) (Result, error) {
	var args A
	if err := json.Unmarshal(call.Arguments, &args, json.RejectUnknownMembers(true)); err != nil {
		return Result{}, explainArguments(err)
	}
	return f.run(ctx, call, args)
}

func schemaOf[A any]() (jsontext.Value, error) {
	schema, err := jsonschema.For[A](nil)
	if err != nil {
		return nil, err
	}
	if schema.Type != "object" {
		return nil, fmt.Errorf("its arguments must be a struct, not %s", reflect.TypeFor[A]())
	}
	simplify(schema)
	return json.Marshal(schema)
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

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Bool: "true or false",
	reflect.Slice: "an array", reflect.Struct: "an object", reflect.Map: "an object",
}

func explainArguments(err error) error {
	bad, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok || bad.JSONPointer == "":
		return errors.New("the arguments must be a JSON object, with each name once")
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("there is no argument %q", bad.JSONPointer.LastToken())
	case bad.GoType == nil || kindNames[bad.GoType.Kind()] == "":
		return fmt.Errorf("%s: %w", bad.JSONPointer.LastToken(), err)
	default:
		return fmt.Errorf("%s must be %s", bad.JSONPointer.LastToken(), kindNames[bad.GoType.Kind()])
	}
}
