package console_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
	"harness-node/internal/util/words"
)

func TestABatchFromItsListToItsResults(t *testing.T) {
	b := signedIn(t)
	b.pursue(goalOf("Elsewhere"), events.StatusAchieved)
	b.teach("Write", script{replies: []reply{awaitSignal("go"), bash("", "echo hello > note.txt"), done}})
	goals := []client.Submission{{ID: "first", Goal: goalOf("Write")}, {Goal: goalOf("Follow"), After: []string{"first"}}}
	batch := must.Get(b.SubmitBatch(b.Ctx, client.NewBatch{ID: "night", Goals: goals, BatchLimits: client.BatchLimits{MaxCostUSD: 5}}))
	must.Get(b.PutSchedule(b.Ctx, "yearly", client.NewSchedule{Cron: "@yearly", Goals: goals}))

	b.click("nav a", "Batches")
	b.see("[aria-label=Schedules]", "@yearly")
	b.see("td", "0 of 2 goals achieved")
	b.click("td a", "night")
	b.seeTitles("Follow", "Write")
	b.see("[aria-label=Queued] .row", "Queued after a goal")
	b.see(".row.waiting", "Write")
	b.click(".batch button", "Pause")
	b.see(".batch .callout", "Batch night is paused")
	must.Get(b.Signal(b.Ctx, batch.Goals[0].SessionID, client.Signal{Name: "go"}))
	b.click(".batch button", "Resume")
	b.enter("[name=max_cost_usd]", "7\r")
	b.see(".batch", "2 of 2 goals achieved")
	b.see(".total", words.Dollars(must.Get(b.WaitBatch(b.Ctx, "night")).CostUSD))
	b.see(".total", "of $7.00")
	b.see("[aria-label='Ready to take'] .row", "1 file +1")
	b.click(".row a", "Review")
	b.see(".file .added", "hello")

	b.do(chromedp.EmulateViewport(390, 844))
	b.pursue(goalOf("Publish"), events.StatusApproval, bash("", "git push"))
	b.visit("#/")
	b.see(".row.approval button", "Approve")
	b.until(`(([deny, approve]) => approve.left - deny.right >= 16)([...document.querySelectorAll(".row.approval button")].map((e) => e.getBoundingClientRect()))`)
	const fits = `[document.documentElement, ...document.querySelectorAll(".table, .spend div, dialog")].every((e) => e.scrollWidth <= e.clientWidth)`
	session := "session/" + batch.Goals[0].SessionID
	for page, shown := range map[string]string{"": ".row", "batches": "td .shares", "batch/night": ".batch h1", "nodes": "td code", session: ".agent .fork", session + "/review": ".verdict"} {
		b.visit("#/" + page)
		b.see(shown, "")
		b.until(fits)
	}
	b.visit("#/" + session)
	b.click(".agent .fork", "")
	b.see("dialog", "Fork the session")
	b.until(fits)
}

func TestReviewPutsCheckFilesFirstAndReverts(t *testing.T) {
	b := signedIn(t)
	dir := b.Folder("a.txt", "old\n", "z_test.go", "package z\n")
	goal := events.Goal{Condition: "Mend", Check: "grep -q new a.txt"}
	id := b.submit(client.Submission{Goal: goal, NewSession: client.NewSession{Workdir: dir}}, events.StatusAchieved,
		bash("", `printf 'new <img src=x>\ndiff --git a/no b/no\n' > a.txt; echo '// more' >> z_test.go; echo x > 'b ü.txt'`), reply{Text: "It is **mended**."})
	b.review(id)
	b.see(".file.check", "Check file")
	if got, want := b.texts(".file summary code"), []string{"z_test.go", "a.txt", "b ü.txt"}; !slices.Equal(got, want) {
		t.Errorf("the files are %q, want %q", got, want)
	}
	b.see(".file .removed", "old")
	b.see(".file .added", "new <img src=x>")
	b.see(".verdict", "The check passed, also with the original check files")
	b.see(".facts", "The check failed")
	b.see(".markdown strong", "mended")

	b.click("header button", "Revert")
	b.click("dialog button", "Revert")
	b.see(".empty", "No files changed")
	if got := string(must.Get(os.ReadFile(filepath.Join(dir, "a.txt")))); got != "old\n" {
		t.Errorf("after the revert, the file holds %q", got)
	}
}

func TestAReviewNamesThePushedBranch(t *testing.T) {
	b := newTab(t, 200_000)
	git := b.serveGit()
	place := client.NewSession{Repo: git.Add("team/app", "echo old > a.txt; commit first")}
	id := b.submit(client.Submission{Goal: goalOf("Mend"), NewSession: place, Push: "fix/a"}, events.StatusAchieved, bash("", "echo new > a.txt"), done)
	b.signIn().see("[aria-label='Ready to take'] .row", "1 file +1 −1, pushed")
	b.review(id)
	b.see(".facts code", "fix/a")
	b.see(".facts code", git.In("team/app", "git rev-parse fix/a"))
	b.see(".file .added", "new")
	b.seeNo("button", "Revert")
}

func TestMarkdownAndColoursBecomeOnlyHarmlessElements(t *testing.T) {
	b := signedIn(t)
	const text = "## Plan\n\n1. Run `make`\n2. See [this](javascript:alert(1)) ![dot](//example.com/x.png) <b onclick=x>now</b>\n\n| a |\n|---|\n| 1 < 2 |\n\n```\n<script>\n```"
	b.open(b.pursue(goalOf("Plan"), events.StatusAchieved, bash(text, `printf '\033[31mFAIL\033[0m \033[8;30msecret\033[0m'`), done))
	b.see(".markdown h4", "Plan")
	b.see(".markdown ol code", "make")
	b.see(".markdown li", "this (javascript:alert(1)) dot (//example.com/x.png) <b onclick=x>now</b>")
	b.see(".markdown td", "1 < 2")
	b.see(".markdown pre", "<script>")
	b.until(`!document.querySelector(".markdown :is(a, img, b, script)")`)
	b.see(".call samp", "FAIL secret")
	b.click(".call summary", "printf")
	b.see(".output .ansi-red", "FAIL")
	b.see(".output span:not([class])", "secret")
}
