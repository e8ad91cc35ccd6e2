package api

import (
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"harness-node/internal/node/commands"
	"harness-node/internal/refusal"
)

// queryOf parses the query, and refuses a parameter that the command does not have: a
// misspelt one would otherwise widen a filter unnoticed. A public route ignores its
// query, since probes add parameters of their own.
func queryOf(r *http.Request, c *commands.Command) (url.Values, error) {
	if r.URL.RawQuery == "" || c.Role == commands.Anyone {
		return nil, nil
	}
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the query: %v", err)
	}
	for name := range values {
		if !slices.ContainsFunc(c.Request.Params, func(p commands.Param) bool { return p.In == commands.InQuery && p.Name == name }) {
			return nil, refusal.New(refusal.Invalid, "%.100q: unknown query parameter", name)
		}
	}
	return values, nil
}

// paramFormat says how one kind of Go value is written in a query.
type paramFormat struct {
	// schemaType is its type in JSON Schema. An "array" is a parameter that may be repeated.
	schemaType string
	// want ends the sentence "must be ...".
	want string
	// read adds one value of the parameter to the field, and reports whether it is well-formed.
	read func(text string, field reflect.Value) bool
}

var paramFormats = map[reflect.Kind]paramFormat{
	reflect.String: {"string", "text", func(text string, field reflect.Value) bool {
		field.SetString(text)
		return true
	}},
	reflect.Bool: {"boolean", "true or false", func(text string, field reflect.Value) bool {
		b, err := strconv.ParseBool(text)
		field.SetBool(b)
		return err == nil
	}},
	reflect.Int: {"integer", "a whole number, 1 or more", func(text string, field reflect.Value) bool {
		n, err := strconv.Atoi(text)
		field.SetInt(int64(n))
		return err == nil && n > 0
	}},
	reflect.Float64: {"number", "a number of seconds", func(text string, field reflect.Value) bool {
		n, err := strconv.ParseFloat(text, 32)
		field.SetFloat(n)
		return err == nil
	}},
	reflect.Slice: {"array", "a list", func(text string, field reflect.Value) bool {
		for item := range strings.SplitSeq(text, ",") {
			field.Set(reflect.Append(field, reflect.ValueOf(item).Convert(field.Type().Elem())))
		}
		return true
	}},
	reflect.Map: {"array", "NAME=VALUE", func(text string, field reflect.Value) bool {
		if field.IsNil() {
			field.Set(reflect.MakeMap(field.Type()))
		}
		name, value, ok := strings.Cut(text, "=")
		field.SetMapIndex(reflect.ValueOf(name), reflect.ValueOf(value))
		return ok
	}},
}

// formatOf looks through a pointer, with which a request tells an absent value from zero.
func formatOf(p commands.Param) paramFormat {
	t := p.Field.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return paramFormats[t.Kind()]
}

// readParam sets a field from the values that the query has for it. Of a parameter
// that is not a list only the first value counts, and an empty one is as good as none.
func readParam(p commands.Param, values []string, field reflect.Value) error {
	format := formatOf(p)
	if format.schemaType != "array" {
		if len(values) == 0 || values[0] == "" {
			return nil
		}
		values = values[:1]
	}
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	for _, text := range values {
		if !format.read(text, field) {
			return refusal.New(refusal.Invalid, "%s: must be %s", p.Name, format.want)
		}
	}
	return nil
}
