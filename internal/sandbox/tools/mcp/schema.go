package mcp

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// object is a JSON Schema, or a part of one, as the SDK decodes it.
type object = map[string]any

var (
	combinators  = []string{"allOf", "anyOf", "oneOf"}
	argumentName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
)

// portableSchema rewrites what Anthropic or OpenAI would refuse, since one such tool fails
// every request of every session. The model still reads those rules, in the description.
func portableSchema(schema object) (jsontext.Value, error) {
	delete(schema, "$schema") // it tells a model nothing, at a price in every request
	maps.DeleteFunc(schema, func(_ string, value any) bool { return value == nil })
	modernize(schema)
	if refused := takeRefused(schema); len(refused) > 0 {
		rules, err := json.Marshal(refused, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		description, _ := schema["description"].(string)
		schema["description"] = strings.TrimSpace(fmt.Sprintf("%s Must also satisfy %s", description, rules))
		delete(schema, "additionalProperties") // it would forbid the arguments that were moved
	}
	return json.Marshal(schema, json.Deterministic(true))
}

// takeRefused leaves a plain list of arguments, with those of every alternative, and returns the rest.
func takeRefused(schema object) object {
	refused, arguments, misnamed := object{}, object{}, object{}
	for _, part := range append(alternatives(schema), schema) {
		properties, _ := part["properties"].(object)
		for name, property := range properties {
			if !argumentName.MatchString(name) {
				misnamed[name] = property
			} else {
				arguments[name] = property
			}
		}
	}
	schema["properties"] = arguments
	if len(misnamed) > 0 {
		refused["properties"] = misnamed
	}
	for _, keyword := range append([]string{"enum", "const", "not"}, combinators...) {
		if rule, found := schema[keyword]; found {
			refused[keyword] = rule
			delete(schema, keyword)
		}
	}
	return refused
}

func alternatives(schema object) (found []object) {
	for _, keyword := range combinators {
		list, _ := schema[keyword].([]any)
		found = append(found, objectsAmong(list)...)
	}
	return found
}

func objectsAmong(values []any) (found []object) {
	for _, value := range values {
		if o, ok := value.(object); ok {
			found = append(found, o)
		}
	}
	return found
}

// modernize brings a schema and those within it to JSON Schema 2020-12, which Anthropic
// demands. It also says that an array may hold anything, which OpenAI does not let go unsaid.
func modernize(schema object) {
	if tuple, ok := schema["items"].([]any); ok {
		schema["prefixItems"], schema["items"] = tuple, schema["additionalItems"]
		delete(schema, "additionalItems")
		if len(tuple) == 0 {
			delete(schema, "prefixItems")
		}
	}
	types, _ := schema["type"].([]any)
	if schema["items"] == nil && (schema["type"] == "array" || slices.Contains(types, "array")) {
		schema["items"] = object{}
	} else if schema["items"] == nil {
		delete(schema, "items")
	}
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if set, isFlag := schema[exclusive].(bool); isFlag { // draft 4 has a flag, where later ones have the bound
			if delete(schema, exclusive); set && schema[bound] != nil {
				schema[exclusive] = schema[bound]
				delete(schema, bound)
			}
		}
	}
	for _, part := range subschemas(schema) {
		modernize(part)
	}
}

func subschemas(schema object) []object {
	nested, _ := schema["prefixItems"].([]any)
	nested = slices.Clone(nested)
	for _, keyword := range []string{"items", "additionalProperties", "contains", "not", "if", "then", "else"} {
		nested = append(nested, schema[keyword])
	}
	for _, keyword := range []string{"properties", "patternProperties", "$defs", "definitions"} {
		named, _ := schema[keyword].(object)
		nested = slices.AppendSeq(nested, maps.Values(named))
	}
	return append(objectsAmong(nested), alternatives(schema)...)
}
