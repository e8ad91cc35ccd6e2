package commands

import (
	"io"
	"reflect"
)

// Shape describes a command's request struct.
//
// One struct serves every interface. Its JSON form is the whole request as one flat
// object, which is what the bus takes. HTTP spreads the same fields out: a tag
// `path`, `query` or `header` gives a field's place and its name there, `doc`
// describes it, and the field named Body is the body. Body is either a struct
// with the tag `json:",embed"`, or an io.Reader for an archive.
type Shape struct {
	// Type is the struct.
	Type reflect.Type
	// Params are all the fields but Body.
	Params []Param
	Body   Content

	bodyIndex []int
}

// Param is a field of a request that is not part of its body.
type Param struct {
	Field reflect.StructField
	// In is empty for a field that only the JSON form has.
	In Place
	// Name is the field's name in that place.
	Name        string
	Description string
}

// Place is a part of an HTTP request, by its name in OpenAPI.
type Place string

// The places. A field in the path is required, in every interface.
const (
	InPath   Place = "path"
	InQuery  Place = "query"
	InHeader Place = "header"
)

// Of returns the field in request, which is a pointer to the request struct.
func (p Param) Of(request any) reflect.Value {
	return reflect.ValueOf(request).Elem().FieldByIndex(p.Field.Index)
}

// BodyOf returns a pointer to the Body of request, which must have one.
func (s Shape) BodyOf(request any) any {
	return reflect.ValueOf(request).Elem().FieldByIndex(s.bodyIndex).Addr().Interface()
}

func shapeOf(request reflect.Type) (s Shape) {
	s.Type = request
	for _, field := range reflect.VisibleFields(request) {
		switch {
		case field.Anonymous: // its own fields follow
		case field.Name != "Body":
			s.Params = append(s.Params, paramOf(field))
		case field.Type == reflect.TypeFor[io.Reader]():
			s.Body, s.bodyIndex = Content{MediaType: GzipType}, field.Index
		default:
			s.Body, s.bodyIndex = Content{MediaType: JSONType, Type: field.Type}, field.Index
		}
	}
	return s
}

func paramOf(field reflect.StructField) Param {
	p := Param{Field: field, Description: field.Tag.Get("doc")}
	for _, place := range []Place{InPath, InQuery, InHeader} {
		if name, ok := field.Tag.Lookup(string(place)); ok {
			p.In, p.Name = place, name
		}
	}
	return p
}
