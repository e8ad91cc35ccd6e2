package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

var screenshots = flag.String("screenshots", "", "save pictures of a scripted fleet in this `folder`")

func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("needs -screenshots")
	}
	b := newTab(t, 32_000)
	shoot := func(name string) {
		for _, theme := range []string{"light", "dark"} {
			eval[string](b, "document.documentElement.dataset.theme = %q", theme)
			b.photograph(filepath.Join(*screenshots, name+"-"+theme+".png"))
		}
	}
	dialog := func(name, selector, text string) {
		b.click(selector, text)
		b.see("dialog", "")
		shoot(name)
		b.click("dialog button", "Close")
	}
	b.see(".sign-in", "")
	shoot("sign-in")
	b.scriptFleet()
	long, reviewed := b.scriptLongGoal(), b.scriptBatch()
	b.signIn().see(".row.waiting", "")
	b.see(".row.achieved", "")
	shoot("board")
	dialog("resume", "button", "Raise limit")
	dialog("approve", ".row button", "Approve")
	dialog("submit", "button", "New goal")
	b.visit("#/nodes")
	b.see("td", "")
	shoot("nodes")
	b.open(long)
	b.see(".chart .mark", "")
	shoot("session")
	dialog("compare", ".chart .mark", "Compaction 2")
	b.review(reviewed)
	b.see(".file .added", "")
	shoot("review")
	b.visit("#/batches")
	b.see("td", "achieved")
	shoot("batches")
	b.click("td a", "friday")
	b.see(".batch h1", "")
	shoot("batch")

	b.do(chromedp.EmulateViewport(390, 844))
	for name, page := range map[string][2]string{
		"board": {"", ".row"}, "nodes": {"nodes", "td"}, "batches": {"batches", "td .shares"}, "batch": {"batch/friday", ".batch h1"},
		"session": {"session/" + long, ".chart .mark"}, "review": {"session/" + reviewed + "/review", ".file .added"},
	} {
		b.visit("#/none")
		b.see(".empty", "No such page")
		b.visit("#/" + page[0])
		b.see(page[1], "")
		shoot("narrow-" + name)
	}
}

// scriptBatch runs a small batch beside a schedule, and returns the session that is worth a review.
func (l *lab) scriptBatch() string {
	const condition = "Refunds round half to even, as the ledger does"
	dir := l.Folder("refund.py", refundBefore, "test_refund.py", refundTest)
	l.teach(condition, script{replies: []reply{
		call("", "write_file", map[string]string{"path": "refund.py", "content": refundAfter}),
		bash("", `printf '\n\ndef test_half_a_cent_goes_to_even():\n    assert refund("0.25", "0.5") == Decimal("0.12")\n' >> test_refund.py`),
		{Text: "Refunds now use **banker's rounding**.\n\n- `refund` works in `Decimal` throughout, so no float creeps in.\n- A share outside 0 to 1 is refused.\n- I added a test for half a cent."},
	}})
	l.teach("Await the vendor's new price list", script{replies: []reply{awaitSignal("prices")}})
	goals := []client.Submission{
		{Goal: events.Goal{Condition: condition, Check: "grep -q ROUND_HALF_EVEN refund.py"}, NewSession: client.NewSession{Workdir: dir}},
		{ID: "prices", Goal: goalOf("Await the vendor's new price list")},
		{Goal: goalOf("Reprice the catalogue"), After: []string{"prices"}},
	}
	limits := client.BatchLimits{MaxCostUSD: 5}
	batch := must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "friday", Goals: goals, BatchLimits: limits}))
	must.Get(l.PutSchedule(l.Ctx, "dependencies", client.NewSchedule{Cron: "0 2 1 1 *", Goals: goals[1:2], BatchLimits: limits}))
	return l.AwaitStatus(batch.Goals[0].SessionID, events.StatusAchieved).ID
}

const (
	refundBefore = `"""Refunds, in the currency of the order."""

from decimal import Decimal


def refund(paid, share):
    """The part of a payment that goes back to the customer."""
    amount = float(paid) * float(share)
    return Decimal(str(round(amount + 1e-9, 2)))
`
	refundAfter = `"""Refunds, in the currency of the order."""

from decimal import ROUND_HALF_EVEN, Decimal

CENT = Decimal("0.01")


def refund(paid, share):
    """The part of a payment that goes back to the customer."""
    if not 0 <= Decimal(share) <= 1:
        raise ValueError(f"share must be between 0 and 1, not {share}")
    return (Decimal(paid) * Decimal(share)).quantize(CENT, ROUND_HALF_EVEN)
`
	refundTest = `from decimal import Decimal

from refund import refund


def test_whole_refund():
    assert refund("19.99", "1") == Decimal("19.99")
`
)

func (l *lab) labelled(goal events.Goal, team string, until events.Status, s script) string {
	l.Helper()
	l.teach(goal.Condition, s)
	return l.submit(ofTeam(team, goal), until)
}

func (l *lab) scriptFleet() {
	add := func(condition, team string, cost float64, until events.Status, steps int, last reply) {
		var replies []reply
		for step := range steps {
			replies = append(replies, bash("", fmt.Sprintf("seq %d000 %[1]d999", step+1)))
		}
		goal := events.Goal{Condition: condition, Check: "true", Limits: events.Limits{MaxCostUSD: cost}}
		l.labelled(goal, team, until, script{replies: append(replies, last)})
	}
	for i, service := range strings.Fields("ledger search mailer gateway exports billing audit catalog pricing sessions uploads reports") {
		add("Move "+service+" to structured logging", "platform", 2, events.StatusAchieved, 3+i%5, done)
		add("Remove the flaky sleeps from the "+service+" tests", "quality", 1, events.StatusRunning, 2+i%7, reply{Hang: true})
	}
	add("Upgrade the Postgres driver and keep CI green", "platform", 2, events.StatusWaiting, 5, awaitSignal("ci"))
	add("Document every public endpoint", "docs", 1, events.StatusWaiting, 4, awaitSignal("review"))
	add("Translate the error catalogue into German", "docs", 1, events.StatusPaused, 2, reply{Status: http.StatusUnauthorized, Error: "invalid x-api-key"})
	add("Find why the nightly export deadlocks", "billing", 2, events.StatusPaused, 3, bash("", "echo still locked"))
	add("Bring checkout p99 under 200 ms", "billing", 0.25, events.StatusPaused, 20, done)
	add("Release version 2.4 of the SDK", "platform", 2, events.StatusApproval, 6, bash("", "git tag v2.4.0 && git push origin v2.4.0"))
}

// scriptLongGoal fills a window several times over, fails a check, mends that, and asks to push.
func (l *lab) scriptLongGoal() string {
	replies := []reply{bash("I will make the fixtures first.",
		`for m in $(seq 1 44); do seq -f "order-$m-%g,EUR,19.99" $((90 + m * 37 % 11 * 36)) | sed 's/$/\r/' > batch-$m.csv; done
echo 'tr -d "\n" < "$1" | wc -c' > import.sh
echo 'grep -qF "\r" import.sh && echo "ok: 44 of 44 batches" || { echo "FAIL: batch-1.csv: total has a stray CR"; exit 1; }' > test.sh`)}
	for batch := range 44 {
		replies = append(replies, call("", "read_file", map[string]string{"path": fmt.Sprintf("batch-%d.csv", batch+1)}))
	}
	replies = append(replies,
		reply{Text: "All 44 batches have the same three columns, and they parse."},
		call("The last column keeps its carriage return, so the totals never match. I will strip it where lines are read.",
			"edit_file", map[string]string{"path": "import.sh", "old": `"\n"`, "new": `"\r\n"`}),
		bash("", "sh test.sh"),
		bash("The tests pass. Pushing the branch for review.", "git push origin fix/crlf-import"))
	goal := events.Goal{Condition: "The order importer accepts CRLF files, and its totals match the ledger", Check: "sh test.sh"}
	goal.Limits = events.Limits{MaxCostUSD: 10, MaxTokens: 5_000_000, MaxSteps: 200, MaxTurns: 10}
	return l.labelled(goal, "billing", events.StatusApproval, script{replies: replies, summary: longSummary})
}

const longSummary = `Intent: make import.sh accept CRLF order files, with totals that match the ledger.

Constraints: the fixtures and test.sh must not change.

Progress: the batches read so far all have three columns and CRLF line ends.

Decisions: handle line ends once, where lines are read.

Next steps: read the remaining batches, then run sh test.sh.

Identifiers: import.sh, test.sh, batch-1.csv to batch-44.csv`
