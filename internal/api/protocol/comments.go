package protocol

import (
	"cmp"
	_ "embed"
	"reflect"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"harness-node/internal/util/must"
)

// commentsJSON is made from the source by this package's test, since a program cannot read its own comments.
//
//go:embed comments.json
var commentsJSON []byte

// sourceFacts is what reflection cannot tell of the public types.
type sourceFacts struct {
	// Docs has the words for each type, as "events.Session", and each field, as "events.Session.ID".
	Docs map[string]string `json:"docs"`
	// Enums has the constants of each string type.
	Enums map[string][]string `json:"enums"`
}

var comments = sync.OnceValue(func() (facts sourceFacts) {
	must.Get(0, json.Unmarshal(commentsJSON, &facts))
	return facts
})

func enumOf(t reflect.Type) (values []any) {
	for _, value := range comments().Enums[t.String()] {
		values = append(values, value)
	}
	return values
}

// describe gives a field's words or, if it has none of its own, those of its type.
func describe(owner reflect.Type, field reflect.StructField) string {
	t := field.Type
	for t.Name() == "" && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		t = t.Elem()
	}
	docs, help := comments().Docs, strings.NewReplacer("<", "", ">", "").Replace(field.Tag.Get("help"))
	if t == reflect.TypeFor[string]() || special[t].Type != "" {
		return cmp.Or(field.Tag.Get("doc"), docs[owner.String()+"."+field.Name], help)
	}
	return cmp.Or(field.Tag.Get("doc"), docs[owner.String()+"."+field.Name], help, docs[t.String()])
}
