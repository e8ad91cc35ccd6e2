package events

import (
	"maps"
	"reflect"
	"slices"
)

// declaration is what the package knows about one type of event.
type declaration struct {
	body  reflect.Type
	notes func(Event) []Note
}

// declarations is complete once the package is initialized, and never changes after that.
var declarations = map[Type]declaration{}

// declare makes a type of event known. It stands beside the event's struct and
// its Type constant, and decoding, the schemas and the transcripts all follow
// from it. The function says how the event reads to a person, given its body and
// the event that it came in. It is nil for bookkeeping, and for the conversation
// itself, which each reader lays out in its own way.
func declare[B Body](notes func(body B, in Event) []Note) Type {
	var body B
	d := declaration{body: reflect.TypeFor[B]().Elem()}
	if notes != nil {
		d.notes = func(e Event) []Note { return notes(e.Body.(B), e) }
	}
	declarations[body.Type()] = d
	return body.Type()
}

// Types lists every type of event, sorted.
func Types() []Type { return slices.Sorted(maps.Keys(declarations)) }

// NewBody returns an empty body of the given type.
func NewBody(t Type) Body {
	if d, ok := declarations[t]; ok {
		return reflect.New(d.body).Interface().(Body)
	}
	return &Unknown{Name: t}
}
