package goal

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

const (
	maxSchemaBytes = 32 << 10
	// maxResultBytes bounds a result's JSON, which goes into every list of sessions.
	maxResultBytes = 128 << 10
	// maxSchemaSteps bounds the schemas that references apply to one value.
	maxSchemaSteps = 100_000
	// maxResultTries bounds the places at which a report is searched for JSON.
	maxResultTries = 1000
)

func compileSchema(text jsontext.Value) (*jsonschema.Resolved, error) {
	if len(text) > maxSchemaBytes {
		return nil, fmt.Errorf("must be at most %d bytes", maxSchemaBytes)
	}
	var raw map[string]any
	if json.Unmarshal(text, &raw) != nil || raw == nil {
		return nil, errors.New("must be a JSON object")
	}
	if err := (&referenceWalk{root: raw}).all(raw, true); err != nil {
		return nil, err
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, err
	}
	if schema.Schema != "" { // the validator knows two drafts, each by one spelling
		if old := strings.Contains(schema.Schema, "draft-0"); old {
			schema.Schema = "http://json-schema.org/draft-07/schema#"
		} else {
			schema.Schema = ""
		}
	}
	return schema.Resolve(nil)
}

// referenceWalk refuses references that lead in a circle without going deeper into the
// value. The validator would follow those until the stack overflows, which ends the process.
type referenceWalk struct {
	root  map[string]any
	steps int
}

// all follows the references of every schema in a document.
func (w *referenceWalk) all(node any, isRoot bool) error {
	var inner []any
	switch node := node.(type) {
	case []any:
		inner = node
	case map[string]any:
		_, named := node["$id"].(string)
		if _, dynamic := node["$dynamicRef"].(string); dynamic || named && !isRoot {
			return errors.New("must not use $dynamicRef, or $id below its top")
		}
		if err := w.inPlace(node, 0); err != nil {
			return err
		}
		for _, value := range node {
			inner = append(inner, value)
		}
	}
	for _, value := range inner {
		if err := w.all(value, false); err != nil {
			return err
		}
	}
	return nil
}

// inPlace follows the keywords that apply another schema to the same value.
func (w *referenceWalk) inPlace(node any, depth int) error {
	if w.steps++; w.steps > maxSchemaSteps || depth > 100 {
		return errors.New("its references lead in a circle, or too far")
	}
	schema, _ := node.(map[string]any)
	next, _ := node.([]any)
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"} {
		if byName, ok := schema[keyword].(map[string]any); ok && strings.HasPrefix(keyword, "dependen") {
			for _, value := range byName {
				next = append(next, value)
			}
		} else if schema[keyword] != nil {
			next = append(next, schema[keyword])
		}
	}
	if reference, ok := schema["$ref"].(string); ok {
		if reference != "#" && !strings.HasPrefix(reference, "#/") {
			return fmt.Errorf(`$ref %.100q must point into the schema itself, as "#/$defs/name" does`, reference)
		}
		next = append(next, w.target(reference))
	}
	for _, value := range next {
		if err := w.inPlace(value, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (w *referenceWalk) target(reference string) (node any) {
	pointer, _ := url.PathUnescape(reference[1:]) // the validator refuses what cannot be read
	node = w.root
	for token := range jsontext.Pointer(pointer).Tokens() {
		list, _ := node.([]any)
		object, _ := node.(map[string]any)
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(list) {
			node = list[i]
		} else {
			node = object[token]
		}
	}
	return node
}

// resultOf finds in a report the last JSON value that fits the schema. The error tells the worker what to mend.
func resultOf(report string, schemaText jsontext.Value) (jsontext.Value, error) {
	schema, err := compileSchema(schemaText)
	if err != nil {
		return nil, err
	}
	problem, longest := errors.New("the report holds no JSON"), 0
	for _, value := range slices.Backward(jsonValues(report)) {
		var instance any
		err := json.Unmarshal(value, &instance)
		if err == nil {
			err = schema.Validate(instance)
		}
		if err == nil && value.Compact() == nil && len(value) > maxResultBytes {
			err = fmt.Errorf("it has %d bytes, and the limit is %d", len(value), maxResultBytes)
		}
		if err == nil {
			return value, nil
		}
		if len(value) > longest {
			problem, longest = err, len(value)
		}
	}
	return nil, problem
}

// jsonValues lists the outermost objects, the arrays that begin a line or follow a colon,
// and any other value that has the last line to itself.
func jsonValues(report string) (values []jsontext.Value) {
	for at, tries := 0, 0; tries < maxResultTries; tries++ {
		i := strings.IndexAny(report[at:], "{[")
		if i < 0 {
			break
		}
		at += i
		lead := strings.TrimRight(report[strings.LastIndexByte(report[:at], '\n')+1:at], " \t`*")
		decoder := jsontext.NewDecoder(strings.NewReader(report[at:]))
		value, err := decoder.ReadValue()
		if err == nil && (lead == "" || strings.HasSuffix(lead, ":") || strings.HasSuffix(lead, "json") || report[at] == '{') {
			values = append(values, value.Clone())
		}
		// A piece of a broken value is not the result.
		if broken, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			at += max(1, int(broken.ByteOffset))
		} else {
			at += max(1, len(value))
		}
		at = min(at, len(report))
	}
	trimmed := strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(report), "```"))
	if last := jsontext.Value(trimmed[strings.LastIndexByte(trimmed, '\n')+1:]); last.IsValid() && last.Kind() != '{' && last.Kind() != '[' {
		values = append(values, last)
	}
	return values
}
