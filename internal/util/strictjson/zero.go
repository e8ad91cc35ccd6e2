package strictjson

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/internal/util/fields"
)

// checkZero refuses a number that is 0 if its field is tagged zero:"refused".
// This has to be done on the text: once decoded, a 0 looks like a field that
// was left out, and a limit that was left out is no limit.
func checkZero(number jsontext.Token, dec *jsontext.Decoder, target reflect.Type) error {
	if value, _ := number.Float(); value != 0 { // decoding reports a number that is out of range
		return nil
	}
	if at := dec.StackPointer(); fieldAt(target, at).Zero == fields.ZeroRefused {
		return fmt.Errorf("%s: must be above 0; to set no new limit, leave it out", fieldName(at))
	}
	return nil
}

// fieldAt follows a JSON pointer through a type. It returns the zero Field if the pointer leads to none.
func fieldAt(t reflect.Type, at jsontext.Pointer) (field fields.Field) {
	for name := range at.Tokens() {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		switch t.Kind() {
		case reflect.Slice, reflect.Array, reflect.Map:
			field, t = fields.Field{}, t.Elem()
		case reflect.Struct:
			all := fields.Of(t)
			i := slices.IndexFunc(all, func(f fields.Field) bool { return f.Name == name })
			if i < 0 {
				return fields.Field{}
			}
			field, t = all[i], all[i].Type
		default:
			return fields.Field{}
		}
	}
	return field
}
