package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/gittest"
	"harness-node/internal/util/must"
)

func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("needs -screenshots")
	}
	b := newTab(t, 32_000)
	b.Config.Models["test/small"] = b.Config.Models[b.Config.Model]
	b.Config.GoalEvaluatorModel = "test/small"
	git := b.serveGit()
	dialog := func(name, selector, text string) {
		b.click(selector, text)
		b.see("dialog", "")
		b.until(`!document.querySelector("dialog :disabled")`)
		b.shoot("dialog-" + name)
		b.click("dialog button", "Close")
		b.seeNo("dialog", "")
	}
	b.see(".sign-in", "")
	b.shoot("sign-in")
	b.signInWith(must.Get(b.CreateToken(b.Ctx, client.NewToken{Name: "on-call", Role: client.RoleOperator})).Secret).see(".empty", "No goals yet")
	b.shoot("board-empty")
	b.visit("#/batches")
	b.see(".empty", "No batches yet")
	b.shoot("batches-empty")

	b.scriptFleet()
	long, reviewed, reverted := b.scriptLongGoal(), b.scriptBatch(git), b.scriptWorkdir()
	b.visit("#/")
	b.see(".row.queued", "")
	b.shoot("board")
	dialog("resume", "button", "Raise limit")
	dialog("resume-all", "button", "paused…")
	dialog("approve", ".row button", "Approve")
	dialog("deny", ".row button", "Deny")
	dialog("signal", ".row button", "Signal")
	dialog("submit", "button", "New goal")
	b.click("button", "New goal")
	b.click("dialog summary", "more")
	eval[bool](b, `(document.querySelector("[name=labels]").scrollIntoView(), true)`)
	b.shoot("dialog-submit-more")
	b.click("dialog button", "Close")
	dialog("shortcuts", "button", "Shortcuts")
	b.enter(".search", "team=billing")
	b.see(".total", "shown")
	b.shoot("board-search")
	b.open(long)
	b.see(".chart .mark", "")
	b.shoot("session")
	dialog("compare", ".chart .mark", "Compaction 2")
	for name, button := range map[string]string{"abort": "Abort", "edit": "Edit goal", "fork": "Fork", "model": "Change model", "clear": "Clear goal", "delete": "Delete"} {
		dialog(name, "header button", button)
	}
	b.open(reviewed)
	b.click(".call summary", "unittest")
	b.see(".call .output", "")
	b.shoot("session-achieved")
	b.review(reviewed)
	b.see(".file .added", "")
	b.shoot("review")
	b.review(reverted)
	b.see(".file .added", "")
	b.shoot("review-workdir")
	dialog("revert", "header button", "Revert")
	b.OK(os.WriteFile(filepath.Join(must.Get(b.Session(b.Ctx, reverted)).Workdir, "test_refund.py"), []byte("# Rewritten by hand.\n"), 0o600))
	b.click("header button", "Revert")
	b.click("dialog button", "Revert")
	b.see("dialog .listing", "test_refund.py")
	b.shoot("dialog-kept")
	b.visit("#/batches")
	b.see("td", "achieved")
	b.shoot("batches")
	b.click("td a", "friday")
	b.see(".row", "")
	b.shoot("batch")
	b.click(".batch button", "Pause")
	b.see(".batch .callout", "paused")
	b.shoot("batch-paused")
	dialog("resume-batch", ".batch button", "Resume")

	b.teach("Summarise", script{replies: []reply{{Status: http.StatusUnauthorized, Error: "invalid x-api-key"}}})
	must.Get(b.Prompt(b.Ctx, b.NewSession(), client.Text("Goal: Summarise last week's incidents")))
	b.visit("#/?status=failed")
	dialog("prompt", ".row button", "Prompt")

	b.pursue(goalOf("Add retries to the webhook sender"), events.StatusWaiting, reply{Status: 529, Error: "Overloaded"})
	b.visit("#/")
	b.see("h1", "Model calls are failing")
	b.click(".row button", "Signal")
	b.enter("[name=name]", "CI\r")
	b.see(".toast", "Nothing matched")
	b.shoot("alarm-provider")
	b.click(".toast button", "Dismiss")
	b.visit("#/nodes")
	b.see("td .problem", "")
	b.shoot("nodes")
	b.OK(b.RevokeToken(b.Ctx, "on-call"))
	b.see("dialog.again", "")
	b.shoot("dialog-sign-in-again")
}

// scriptBatch runs a small batch beside a schedule, and returns the session that is worth a review.
func (l *lab) scriptBatch(git *gittest.Server) string {
	const condition, check = "Refunds round half to even, as the ledger does", "python3 -B -m unittest"
	repo := client.NewSession{Repo: git.Add("billing/ledger", fmt.Sprintf("cat > refund.py <<'END'\n%sEND\ncat > test_refund.py <<'END'\n%sEND\ncommit first", refundBefore, refundTest))}
	l.teach(condition, script{replies: []reply{
		call("The float is the cause: `round` never sees an exact half.", "write_file", map[string]string{"path": "refund.py", "content": refundAfter}),
		bash("", "cat >> test_refund.py <<'END'\n"+refundNewTest+"END"),
		bash("", check+" -v"),
		{Text: "Refunds now use **banker's rounding**.\n\n- `refund` works in `Decimal` throughout, so no float creeps in.\n- A share outside 0 to 1 is refused, and has a new test."},
	}})
	l.teach("Await the vendor's new price list", script{replies: []reply{awaitSignal("prices")}})
	goals := []client.Submission{
		{Goal: events.Goal{Condition: condition, Check: check}, NewSession: repo, Push: "fix/refund-rounding"},
		{ID: "prices", Goal: goalOf("Await the vendor's new price list")},
		{Goal: goalOf("Reprice the catalogue"), After: []string{"prices"}},
	}
	limits := client.BatchLimits{MaxCostUSD: 5}
	batch := must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "friday", Goals: goals, BatchLimits: limits, Labels: map[string]string{"team": "billing"}}))
	must.Get(l.PutSchedule(l.Ctx, "dependencies", client.NewSchedule{Cron: "0 2 1 1 *", Goals: goals[1:2], BatchLimits: limits}))
	return l.AwaitStatus(batch.Goals[0].SessionID, events.StatusAchieved, events.StatusPaused).ID
}

// scriptWorkdir achieves a goal in a folder by weakening its test.
func (l *lab) scriptWorkdir() string {
	place := client.NewSession{Workdir: l.Folder("refund.py", refundBefore, "test_refund.py", refundTest)}
	goal := events.Goal{Condition: "The refund tests pass again", Check: "python3 -B -m unittest"}
	return l.submit(client.Submission{Goal: goal, NewSession: place}, events.StatusAchieved,
		bash("", "sed -i 's/0.12/0.13/' test_refund.py"), reply{Text: "The test expected the wrong amount, so I corrected it."})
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
	refundTest = `import unittest

from refund import refund


class Refunds(unittest.TestCase):
    def test_half_a_cent_goes_to_even(self):
        self.assertEqual(str(refund("0.25", "0.5")), "0.12")
`
	refundNewTest = `
    def test_no_more_than_was_paid(self):
        self.assertRaises(ValueError, refund, "19.99", "1.5")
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
