package console_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
	"harness-node/internal/util/words"
)

func TestFiltersAndTheirTotalAgreeWithTheNode(t *testing.T) {
	b := signedIn(t)
	costly := costing(1, bash("", "echo 1"))
	first := b.submit(ofTeam("web", limited("Ticket 42", 1)), events.StatusPaused, costly)
	b.submit(ofTeam("web", limited("Ticket 7", 1)), events.StatusPaused, costly)
	other := limited("Ticket 9", 1)
	other.Check = "echo lint-hooks"
	hooks := b.submit(ofTeam("webhooks", other), events.StatusPaused, costly)

	b.enter(".search", "team=web")
	b.seeTitles("Ticket 42", "Ticket 7")
	totals := must.Get(b.Totals(b.Ctx, client.Filter{Labels: map[string]string{"team": "web"}}))
	b.see(".total", words.Dollars(totals.CostUSD))
	b.see(".total", "$0.30")
	b.click("button", "Resume 2 paused")
	b.see("dialog .listing", "Ticket 7")
	b.seeNo("dialog .listing", "Ticket 9")
	b.click("dialog button", "Cancel")

	b.enter(".search", "ticket 7"+kb.Escape)
	b.seeTitles("Ticket 7")
	b.until(`document.querySelector(".search").value === "ticket 7"`)
	for _, query := range []string{"lint-hooks", hooks} {
		b.enter(".search", query)
		b.seeTitles("Ticket 9")
	}

	b.enter(".search", "ticket")
	b.click(".chip", "Limit reached")
	b.see(".chip[aria-pressed=true]", "3")
	b.click(".tile", "Running")
	b.see(".empty", "No session matches")
	b.see("h1", "3 sessions need attention")

	must.Get(b.Fork(b.Ctx, first, client.Fork{}))
	b.visit("#/")
	b.see(".headline", "4 in all")
	b.see(".total", "$0.45") // the fork has made no call
}
