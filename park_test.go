package harness_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/tool"
)

func TestACustomToolParksAcrossARestart(t *testing.T) {
	var entered atomic.Int32
	o := options(t, toolOf("review", func(tool.Call) tool.Result {
		entered.Add(1)
		return tool.Result{Text: "Review requested.", Wait: &tool.Wait{Signal: "reviewed"}}
	}))
	first := start(t, o)
	id := ask(t, first.Client(), "review")
	await[*events.WaitStarted](t, first.Client(), id)
	first.Close()

	c := start(t, o).Client()
	must(c.Signal(t.Context(), id, client.Signal{Name: "reviewed", Text: "looks good"}))
	if got := answer(t, c, id); !strings.HasPrefix(got, "Review requested.") || !strings.Contains(got, "looks good") {
		t.Errorf("the model read %q", got)
	}
	if entered.Load() != 1 {
		t.Errorf("the tool was entered %d times", entered.Load())
	}
}
