package mcp

import (
	"testing"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestSchemasLoseWhatAProviderWouldRefuse(t *testing.T) {
	for given, want := range map[string]string{
		`{"type":"object","$schema":"x","required":null}`: `{"properties":{},"type":"object"}`,

		`{"type":"object","properties":{"a":{"type":"string"}},"anyOf":[{"required":["a"]}],"not":{}}`: `{"description":"Must also satisfy {\"anyOf\":[{\"required\":[\"a\"]}],\"not\":{}}","properties":{"a":{"type":"string"}},"type":"object"}`,

		`{"type":"object","description":"D.","oneOf":[{"properties":{"b":{}}}]}`: `{"description":"D. Must also satisfy {\"oneOf\":[{\"properties\":{\"b\":{}}}]}","properties":{"b":{}},"type":"object"}`,

		`{"type":"object","properties":{"type":{"anyOf":[{"type":["array","null"]}],"default":{"type":"array"}}}}`: `{"properties":{"type":{"anyOf":[{"items":{},"type":["array","null"]}],"default":{"type":"array"}}},"type":"object"}`,

		`{"type":"object","properties":{"f[n]":{}},"additionalProperties":false}`: `{"description":"Must also satisfy {\"properties\":{\"f[n]\":{}}}","properties":{},"type":"object"}`,

		`{"type":"object","properties":{"p":{"type":"array","items":[{"type":"array","items":[{}],"additionalItems":false},{"minimum":0,"exclusiveMinimum":true}]}}}`: `{"properties":{"p":{"items":{},"prefixItems":[{"items":false,"prefixItems":[{}],"type":"array"},{"exclusiveMinimum":0}],"type":"array"}},"type":"object"}`,

		`{"type":"string"}`: "",
	} {
		tool := &sdk.Tool{Name: "t"}
		if err := json.Unmarshal([]byte(given), &tool.InputSchema); err != nil {
			t.Fatal(err)
		}
		if spec, err := specOf("s", tool); string(spec.Schema) != want || (err != nil) != (want == "") {
			t.Errorf("%s\nbecame %s (%v)", given, spec.Schema, err)
		}
	}
}
