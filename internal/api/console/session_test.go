package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
)

func TestSteeringAndStreamedAttempts(t *testing.T) {
	b := signedIn(t)
	first := awaitSignal("never")
	first.Text = "Half a thought, and a wait" // a later reply that starts alike is still shown as it streams
	id := b.pursue(goalOf("Listen"), events.StatusWaiting, first, reply{Text: "A false start", Cut: true}, reply{Hang: true})
	b.open(id)
	b.see(".entry", "for signal never")
	b.press("s")
	b.enter(".composer textarea:focus", "Use tabs")
	b.click(".composer button", "Send")
	b.see(".operator:not(.queued)", "Use tabs")
	b.see(".withdrawn", "A false start")
	b.see(".entry", "attempt 1 failed")

	b.click("header button", "Abort")
	b.click("dialog button", "Abort")
	b.see(".callout", "Stopped by operator")
	b.seeNo(".withdrawn", "")
	b.teach("Listen", script{replies: []reply{{Text: "Half a thought", Hang: true}}})
	b.click(".callout button", "Resume")
	b.click("dialog button", "Resume")
	b.see(".draft", "Half a thought")
	b.do(chromedp.Reload())
	b.see(".draft", "Half a thought")

	b.click("header button", "Pause")
	b.see(".callout", "Stopped by operator")
}

func TestSubGoalsAndTheirParentLinkToEachOther(t *testing.T) {
	b := signedIn(t)
	delegate := reply{Calls: []providertest.Call{{Name: "delegate", Arguments: `{"goals": [{"condition": "Do a part"}]}`}}}
	id := b.pursue(goalOf("Divide"), events.StatusAchieved, delegate, done)
	b.open(id)
	b.see(".entry", "Sub-goal achieved")
	b.click(".children a", "Do a part")
	b.see("h1", "Do a part")
	b.click(".facts a", id[:20])
	b.see("h1", "Divide")
}

func TestTranscriptResumesAfterAnOutageWithNoGapOrRepeat(t *testing.T) {
	b := signedIn(t)
	id := b.pursue(goalOf("Await"), events.StatusWaiting, awaitSignal("ci"), done)
	b.open(id)
	b.see(".entry", "for signal ci")
	b.setDown(true)
	b.see("#outage", "Not updated since")
	_, err := b.Signal(t.Context(), id, client.Signal{Name: "ci"})
	b.OK(err)
	b.AwaitStatus(id, events.StatusAchieved)
	b.setDown(false)
	b.see(".entry", "Achieved")
	b.seeNo("#outage", "")
	want := []string{"Session created", "Goal", "Limits", "Waiting", "Signal", "Verdict: met", "Achieved"}
	if got := b.texts(".event strong"); !slices.Equal(got, want) {
		t.Errorf("the transcript has %q, want %q", got, want)
	}
}

func TestAHiddenTabGivesUpItsStreamAndCatchesUp(t *testing.T) {
	b := signedIn(t)
	id := b.pursue(goalOf("Await"), events.StatusWaiting, awaitSignal("ci"), done)
	b.open(id)
	b.see(".entry", "for signal ci")
	const setHidden = `Object.defineProperty(document, "hidden", {value: %t, configurable: true}).dispatchEvent(new Event("visibilitychange"))`
	eval[bool](b, setHidden, true)
	must.Eventually(b, "no request is open", func() bool { return b.serving.Load() == 0 })
	_, err := b.Signal(t.Context(), id, client.Signal{Name: "ci"})
	b.OK(err)
	eval[bool](b, setHidden, false)
	b.see(".entry", "Achieved")
}

func TestChartMarksEachCompactionBesideWhatItReplaced(t *testing.T) {
	b := newTab(t, 16_000).signIn()
	var replies []reply
	for step := range 20 {
		replies = append(replies, bash(fmt.Sprintf("Step %d.", step), fmt.Sprintf("seq %d000 %[1]d800", step+1)))
	}
	b.teach("Count far", script{replies: append(replies, done), summary: "Many numbers were printed."})
	id := b.pursue(goalOf("Count far"), events.StatusAchieved)
	folds := b.AwaitStatus(id, events.StatusAchieved).CompactionCount
	if folds < 2 {
		t.Fatalf("the script led to %d compactions, too few for this test", folds)
	}
	b.open(id)
	b.until(`document.querySelectorAll(".chart .mark").length === %d`, folds)
	b.see(".chart", "16K")

	b.click(".chart .mark", "Compaction 1:")
	b.see("dialog .summary", "Many numbers were printed.")
	b.see("dialog .replaced", "Step 0.")
	b.click("dialog button", "Close")
	b.click(".chart .mark", "Compaction 2:")
	b.see("dialog .replaced li:first-child", "Earlier summary")
	b.seeNo("dialog .replaced", "Step 0.")
}

func TestModelAndToolTextStaysText(t *testing.T) {
	const markup = `<img src=x onerror="document.title=1"><script>document.title=1</script><a href=//example.com>x</a>`
	b := signedIn(t)
	disguised := "git push \u202eniam\u202c\u200b\r\x1b[2K ma\u0456n"
	id := b.pursue(goalOf("Show "+markup), events.StatusApproval, bash(markup, "echo '"+markup+"'"), bash("", disguised), done)
	const spelt = "git push ‹U+202E›niam‹U+202C›‹U+200B›‹U+000D›‹U+001B›[2K ma\u0456n"
	noMarkup := func() {
		t.Helper()
		if found := b.texts("main img, main script, [href*=example]"); len(found) > 0 {
			t.Errorf("text became %d elements", len(found))
		}
	}
	b.see(".row .title", markup)
	b.see(".row .gist", spelt)
	noMarkup()

	b.open(id)
	b.see(".agent .prose", markup)
	b.click(".call summary", "echo")
	b.see(".call .output", markup)
	noMarkup()

	b.click(".callout button", "Deny")
	b.see("dialog pre", spelt)
	b.see("dialog mark", "\u0456")
	b.enter("[name=note]", "Not that\r")
	b.AwaitStatus(id, events.StatusAchieved)
	if said := b.history(id); !strings.Contains(said, "Not that") {
		t.Errorf("the model was not told of the denial:\n%s", said)
	}

	b.checkFaults()
	if !eval[bool](b, `(() => { try { document.body.innerHTML = "<b>" } catch { return true } return false })()`) {
		t.Error("the browser lets a string become markup")
	}
	b.until(`sessionStorage.faults?.includes("trusted-types") && delete sessionStorage.faults`)
}

func TestPatchAndFork(t *testing.T) {
	b := signedIn(t)
	id := b.pursue(goalOf("Write"), events.StatusAchieved, bash("Writing.", "echo hello > note.txt"), done)
	downloads := t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	b.OK(err)
	b.review(id)
	b.click("header button", "Download patch")
	must.Eventually(b, "the patch is saved", func() bool {
		patch, _ := os.ReadFile(filepath.Join(downloads, id+".patch"))
		return strings.Contains(string(patch), "+hello")
	})

	b.open(id)
	b.click(".agent .fork", "")
	b.click("dialog button", "Fork")
	b.see(".facts", "Forked from")
	b.see(".callout", "Judged")
	b.seeNo(".outcome.failed", "")
	b.click("nav a", "Review")
	b.see(".file .added", "hello") // the fork starts after the step, with the file that it wrote
}
