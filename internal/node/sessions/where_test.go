package sessions_test

import (
	"strings"
	"testing"

	"harness-node/internal/node/nodetest"
	"harness-node/providers/providertest"
)

func TestTheCacheIsMarkedBeforeASessionsOwnLines(t *testing.T) {
	l := nodetest.New(t, func(r providertest.Request) providertest.Reply { return providertest.Reply{Text: string(r.Body)} }).Start()
	const want = `"cache_control":{"type":"ephemeral"}},{"type":"text","text":"# Where you are\nSystem: `
	if body := l.Turn(l.NewSession(), "Hello."); !strings.Contains(body, want) {
		t.Errorf("the request was %s", body)
	}
}
