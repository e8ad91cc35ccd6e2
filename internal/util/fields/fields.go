// Package fields reads what a request's struct declares, so that a field is
// written down once and merging, flags, forms and checks follow from it.
//
// Beside its json tag, a field may have these tags:
//
//	help:"stop after <N> turns"  gives it a flag and a place in the console. <N> names the value.
//	flag:"attach"                names the flag, where the field's own name will not do.
//	zero:"refused"               refuses a 0 wherever someone spells one out.
//	zero:"unset"                 refuses a 0 or an empty text after a flag. In JSON it means "not given".
//
// Go's zero value always means that the field was not given. An empty list is
// therefore given, and a nil one is not; use omitzero, which keeps the two apart.
// A field whose false or 0 has to override an earlier value is a pointer.
package fields

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// ZeroRule says what becomes of a zero that someone has spelled out.
type ZeroRule string

// The values of the zero tag.
const (
	ZeroRefused ZeroRule = "refused"
	ZeroUnset   ZeroRule = "unset"
)

// Field is one member of a struct's JSON object.
type Field struct {
	// Name is the member's name in JSON.
	Name string
	Type reflect.Type
	Help string
	Flag string
	Zero ZeroRule

	index []int
}

// listed has the []Field of each type that has been asked for.
var listed sync.Map

// Of lists the fields of a struct type in order, with those of the structs that it embeds. Callers share the list.
func Of(t reflect.Type) []Field {
	all, known := listed.Load(t)
	if !known {
		all, _ = listed.LoadOrStore(t, slices.Clip(list(t)))
	}
	return all.([]Field)
}

func list(t reflect.Type) []Field {
	var all []Field
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Type.Kind() == reflect.Struct && name == "" && (f.Anonymous || options == "inline" || options == "embed"):
			for _, inner := range Of(f.Type) {
				inner.index = slices.Concat(f.Index, inner.index)
				all = append(all, inner)
			}
		case f.IsExported() && name != "-":
			all = append(all, Field{cmp.Or(name, f.Name), f.Type, f.Tag.Get("help"), f.Tag.Get("flag"), ZeroRule(f.Tag.Get("zero")), f.Index})
		}
	}
	return all
}

// In returns the field's place in a struct of the type that it was listed for.
func (f Field) In(whole reflect.Value) reflect.Value { return whole.FieldByIndex(f.index) }

// Label is the field's name for people: max_turns becomes "Max turns".
func (f Field) Label() string {
	return strings.ToUpper(f.Name[:1]) + strings.ReplaceAll(f.Name[1:], "_", " ")
}

// Overlay returns base with every field replaced that update gives. A list or a map is replaced whole.
func Overlay[T any](base, update T) T {
	to, from := reflect.ValueOf(&base).Elem(), reflect.ValueOf(update)
	for _, f := range Of(to.Type()) {
		if value := f.In(from); given(value) {
			f.In(to).Set(value)
		}
	}
	return base
}

// Given names the fields of a struct that are given. Unlike ==, it works on a struct that holds lists.
func Given[T any](whole T) (names []string) {
	v := reflect.ValueOf(whole)
	for _, f := range Of(v.Type()) {
		if given(f.In(v)) {
			names = append(names, f.Name)
		}
	}
	return names
}

// given agrees with omitzero, for which a zero time is zero in any time zone.
func given(v reflect.Value) bool {
	if v.IsZero() {
		return false
	}
	own, ok := reflect.TypeAssert[interface{ IsZero() bool }](v)
	return !ok || !own.IsZero()
}
