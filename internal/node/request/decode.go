package request

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"harness-node/internal/util/strictjson"
)

// Decode reads a request into v, or refuses it. An absent body is an empty object.
func Decode(data []byte, v any) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err == nil {
		err = strictjson.Unmarshal(data, v)
	}
	if err != nil {
		return Invalid("%v", err)
	}
	return nil
}
