package console_test

import (
	"testing"

	"harness-node/events"
)

func TestACostWithNoPriceIsUnknown(t *testing.T) {
	b := newTab(t, 200_000)
	b.Config.Models = nil
	b.Restart()
	b.signIn()
	id := b.pursue(goalOf("Listen"), events.StatusWaiting, awaitSignal("never"))
	b.see(".total", "Cost unknown")
	b.open(id)
	b.see(".spend", "Cost unknown")
	b.seeNo("body", "$0.00")
}
