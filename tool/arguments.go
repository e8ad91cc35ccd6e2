package tool

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// remarks are the arguments in which models explain a call to a reader. Ignoring one loses
// nothing, whereas ignoring another unknown argument, such as "cwd", would do the wrong thing.
var remarks = []string{"description", "explanation", "intent", "justification", "purpose", "rationale", "reason", "reasoning", "thought", "thoughts"}

var errNotAnObject = errors.New("the arguments must be a JSON object, with each name once")

type object = map[string]jsontext.Value

// decode reads a call's arguments, forgiving the slips that have only one meaning.
func decode[A any](arguments jsontext.Value, schema *jsonschema.Schema) (args A, err error) {
	var members object
	if json.Unmarshal(arguments, &members) != nil {
		return args, errNotAnObject
	}
	mended, missing := mendObject(arguments, members, schema, remarks)
	if err := json.Unmarshal(mended, &args, json.RejectUnknownMembers(true)); err != nil {
		return args, explain(err, schema)
	}
	return args, missing
}

// mendObject drops the members of sent that say nothing or are unknown and ignored, and mends
// the others. The error names a required member that is missing; the value is whole even then.
func mendObject(sent jsontext.Value, members object, schema *jsonschema.Schema, ignored []string) (mended jsontext.Value, missing error) {
	changed := false
	for name, value := range members {
		property := schema.Properties[name]
		blank := string(value) == `""` && (property == nil || slices.Contains([]string{"integer", "number", "boolean"}, property.Type))
		if blank || value.Kind() == 'n' || property == nil && slices.Contains(ignored, name) {
			delete(members, name)
		} else if property != nil {
			var err error
			if members[name], err = mend(value, property); err != nil {
				missing = fmt.Errorf("%s: %w", name, err)
			}
		}
		changed = changed || !bytes.Equal(members[name], value)
	}
	if i := slices.IndexFunc(schema.Required, func(name string) bool { return members[name] == nil }); i >= 0 {
		missing = fmt.Errorf("%s is required", schema.Required[i])
	}
	if !changed {
		return sent, missing
	}
	mended, _ = json.Marshal(members, json.Deterministic(true)) // every member is valid JSON
	return mended, missing
}

// mend gives a number or a boolean the spelling that its type needs, and leaves the
// rest for the decoder to judge. It never reads an array or an object out of a string,
// since approval rules look at the arguments as they were sent.
func mend(value jsontext.Value, schema *jsonschema.Schema) (mended jsontext.Value, missing error) {
	word := func() string { return strings.ToLower(strings.Trim(string(value), `" `)) }
	var members object
	var items []jsontext.Value
	switch {
	case schema.Type == "boolean" && (word() == "true" || word() == "false"):
		return jsontext.Value(word()), nil
	case schema.Type == "integer" || schema.Type == "number":
		if number := jsontext.Value(word()); number.Kind() == '0' && number.IsValid() {
			if f, _ := strconv.ParseFloat(word(), 64); f == math.Trunc(f) && math.Abs(f) < 1<<53 { // such as 2.0
				return strconv.AppendInt(nil, int64(f), 10), nil
			}
			return number, nil
		}
	case schema.Properties != nil && value.Kind() == '{' && json.Unmarshal(value, &members) == nil:
		return mendObject(value, members, schema, nil)
	case schema.Items != nil && value.Kind() == '[' && json.Unmarshal(value, &items) == nil:
		for i := range items {
			var err error
			if items[i], err = mend(items[i], schema.Items); err != nil {
				missing = err
			}
		}
		value, _ = json.Marshal(items) // every item is valid JSON
	}
	return value, missing
}

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Bool: "true or false",
	reflect.Slice: "an array", reflect.Struct: "an object", reflect.Map: "an object",
}

func explain(err error, schema *jsonschema.Schema) error {
	bad, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok || bad.JSONPointer == "":
		return errNotAnObject
	case errors.Is(err, json.ErrUnknownName) && bad.JSONPointer.Parent() == "" && len(schema.PropertyOrder) > 0:
		return fmt.Errorf("there is no argument %q, only %s", bad.JSONPointer.LastToken(), strings.Join(schema.PropertyOrder, ", "))
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("there is no argument %q", bad.JSONPointer.LastToken())
	case bad.GoType == nil || kindNames[bad.GoType.Kind()] == "":
		return fmt.Errorf("%s: %w", bad.JSONPointer.LastToken(), err)
	default:
		return fmt.Errorf("%s must be %s", bad.JSONPointer.LastToken(), kindNames[bad.GoType.Kind()])
	}
}
