package api

import (
	"testing"

	"harness-node/internal/node"
	"harness-node/internal/node/commands"
)

func TestEveryParameterHasATypeThatHTTPCanCarry(t *testing.T) {
	for _, c := range commands.Table(new(node.Node)) {
		for _, p := range c.Request.Params {
			if kind := formatOf(p).schemaType; p.In == commands.InQuery && kind == "" || p.In != commands.InQuery && p.In != "" && kind != "string" {
				t.Errorf("%s: a %s cannot be read from the %s", c.Name, p.Field.Type, p.In)
			}
		}
	}
}
