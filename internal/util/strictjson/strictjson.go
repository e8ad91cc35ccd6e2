// Package strictjson decodes JSON that a person or another program wrote, and
// says which field is wrong in words that need no knowledge of Go.
package strictjson

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxDepth is how deeply objects and arrays may nest.
	MaxDepth = 32
	// MaxTokens bounds the names and values of a document. Decoded, each takes far more memory than its text.
	MaxTokens = 100_000
)

// ErrUnknownField is a name that the target has no place for.
var ErrUnknownField = errors.New("unknown field")

// Unmarshal decodes data into v, and refuses unknown or repeated fields. Blank data leaves v as it is.
func Unmarshal(data []byte, v any) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	err := checkTokens(data, reflect.TypeOf(v))
	if err == nil {
		err = json.Unmarshal(data, v, json.RejectUnknownMembers(true))
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return explainSyntax(data, e)
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		return explainValue(e)
	}
	return err
}

// checkTokens refuses what decoding would not notice: too much JSON, and a 0 where none is allowed.
func checkTokens(data []byte, target reflect.Type) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	for range MaxTokens {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && token.Kind() == '0' {
			err = checkZero(token, dec, target)
		}
		if err != nil {
			return err
		}
		if dec.StackDepth() > MaxDepth {
			return fmt.Errorf("the JSON nests more than %d levels deep", MaxDepth)
		}
	}
	return fmt.Errorf("the JSON has more than %d names and values", MaxTokens)
}

func explainSyntax(data []byte, e *jsontext.SyntacticError) error {
	line := 1 + bytes.Count(data[:min(int(e.ByteOffset), len(data))], []byte("\n"))
	if errors.Is(e.Err, jsontext.ErrDuplicateName) {
		return fmt.Errorf("line %d: %s: given twice", line, fieldName(e.JSONPointer))
	}
	return fmt.Errorf("line %d: invalid JSON: %w", line, e.Err)
}

func explainValue(e *json.SemanticError) error {
	field, want := fieldName(e.JSONPointer), wanted(e.GoType)
	switch {
	case errors.Is(e.Err, json.ErrUnknownName):
		return fmt.Errorf("%s: %w", field, ErrUnknownField)
	case errors.Is(e.Err, strconv.ErrRange):
		return fmt.Errorf("%s: the number is out of range", field)
	case want == "":
		return fmt.Errorf("%s: %w", field, e.Err)
	}
	return fmt.Errorf("%s: must be %s", field, want)
}

// wanted describes the JSON that fits t. It is empty for a type that decodes itself, and has its own words.
func wanted(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return `a time such as "2030-01-02T15:04:05Z"`
	case t == nil || decodesItself(reflect.PointerTo(t)):
		return ""
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float32, reflect.Float64:
		return "a number"
	case reflect.Slice, reflect.Array:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Uint, reflect.Uint32, reflect.Uint64:
		return "a whole number, 0 or more"
	}
	return "a whole number"
}

func decodesItself(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Unmarshaler]()) || t.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// fieldName writes /parts/0/text as parts[0].text.
func fieldName(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "the JSON"
	}
	var name strings.Builder
	for token := range pointer.Tokens() {
		if index, err := strconv.Atoi(token); err == nil {
			fmt.Fprintf(&name, "[%d]", index)
			continue
		}
		quoted := fmt.Sprintf("%.100q", token)
		name.WriteString("." + quoted[1:len(quoted)-1])
	}
	return strings.TrimPrefix(name.String(), ".")
}
