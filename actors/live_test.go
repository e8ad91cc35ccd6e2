package actors

import (
	"testing"

	"harness-node/events"
	"harness-node/providers"
)

func TestALateWatcherGetsTheReplyFromItsStart(t *testing.T) {
	var got string
	watched := false
	env := &taskEnv{Supervisor: &Supervisor{Config: &Config{}}}
	env.Live, env.Watched = func(d events.Delta) { got += d.Text }, func(string) bool { return watched }
	live := newLiveText(env)
	if live.add(providers.Delta{Text: "Half "}); got != "" {
		t.Errorf("%q was sent to nobody", got)
	}
	watched = true
	live.add(providers.Delta{Text: "a thought"})
	if live.end(true); got != "Half a thought" {
		t.Errorf("the watcher got %q", got)
	}
}
