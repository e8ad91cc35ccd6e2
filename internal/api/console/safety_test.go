package console_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

func TestAnApprovalIsReadBeforeItIsGiven(t *testing.T) {
	b := signedIn(t)
	dir := b.Folder()
	b.pursue(limited("Count", 1), events.StatusPaused, bash("", "echo 1"))
	id := b.submit(client.Submission{Goal: goalOf("Publish"), NewSession: client.NewSession{Workdir: dir}}, events.StatusApproval,
		bash("", strings.Repeat("echo line\n", 60)+"false && git push"), done)
	b.see(".row button", "Approve")
	if !eval[bool](b, `(document.querySelector(".row .primary").click(), document.querySelector("dialog .primary").disabled)`) {
		t.Error("the second tap of a double tap could approve the call")
	}
	b.click("dialog button", "Cancel")
	b.seeNo("dialog", "")

	eval[bool](b, `(document.querySelector(".row .primary").focus(), true)`)
	b.press("\r\r")
	b.see("dialog .facts", dir)
	b.see("dialog .facts", "git push")
	b.see("dialog .facts", "Expires")
	b.see("dialog button", "Approve")
	b.press("\r" + kb.ArrowDown + kb.ArrowDown)
	b.until(`document.querySelector("dialog").scrollTop > 0`)
	if status := must.Get(b.Session(b.Ctx, id)).Status(); status != events.StatusApproval {
		t.Fatalf("Enter has decided the call: the session is %s", status)
	}
	b.press("\t\r")
	b.see(".row.achieved", "Publish")
	b.see(".title:focus", "Count")
}

func TestThePressThatOpensADialogCannotAlsoConfirmIt(t *testing.T) {
	b := signedIn(t)
	b.pursue(goalOf("Publish"), events.StatusApproval, bash("", "git push"))
	id := b.pursue(limited("Count", 1), events.StatusPaused, bash("", "echo 1"))
	tapTwice := func(label string) {
		b.see("main button", label)
		if !eval[bool](b, "("+find+`.click(), document.querySelector("dialog footer :last-child").disabled)`, "main button", label) {
			t.Errorf("the second tap on %q could confirm its dialog", label)
		}
		b.click("dialog button", "Cancel")
		b.seeNo("dialog", "")
	}
	tapTwice("Deny")
	tapTwice("Raise limit")
	b.open(id)
	tapTwice("Delete")
}

func TestResumingManyGivesUpOnANodeThatDoesNotAnswer(t *testing.T) {
	b := signedIn(t)
	var asked atomic.Int32
	const goals = 6
	for i := range goals {
		id := b.pursue(limited(fmt.Sprint("Count ", i), 1), events.StatusPaused, bash("", "echo 1"), done)
		b.intercept("/session/"+id+"/goal/resume", func(_ http.ResponseWriter, r *http.Request) {
			asked.Add(1)
			_, _ = io.Copy(io.Discard, r.Body) // only then is the browser's leaving noticed
			<-r.Context().Done()
		})
	}
	b.hurry()
	b.click("button", "Resume 6 paused")
	b.enter("[name=max_steps]", "9\r")
	b.see("dialog .problem", "The node does not answer.")
	if asked.Load() >= goals {
		t.Error("the dialog has waited a minute for every goal")
	}
}

// hurry makes the minute for which the page waits on a command pass in a second.
func (b *tab) hurry() {
	eval[bool](b, `(real => Boolean(AbortSignal.timeout = (ms) => real(ms >= 60_000 ? ms / 60 : ms)))(AbortSignal.timeout.bind(AbortSignal))`)
}

func TestADialogThatIsClosedWhileBusyStillShowsItsOutcome(t *testing.T) {
	b := signedIn(t)
	thaw := b.freeze("/goal")
	b.press("n")
	b.enter("[name=condition]", "Say done")
	b.enter("[name=evaluator]", "none\r")
	b.seeNo("dialog button", "Cancel")
	b.click("dialog button", "Close")
	thaw()
	b.see(".toast", "Submit failed: evaluator")
}

func TestADialogOnAHungNodeGivesUpAndCanBeSentAgain(t *testing.T) {
	b := signedIn(t)
	b.hurry()
	thaw := b.freeze("/goal")
	b.press("n")
	b.enter("[name=condition]", "Say done")
	b.click("dialog button", "Submit")
	b.see("dialog .problem", "The node does not answer. It may still carry this out.")
	b.see("dialog button", "Cancel")
	thaw()
	b.click("dialog button", "Submit")
	b.see(".session h1", "Say done")
	b.visit("#/")
	b.see(".row.achieved", "Say done")
	b.seeTitles("Say done")
}

func TestRolesAndARevokedToken(t *testing.T) {
	b := newTab(t, 200_000)
	secretOf := func(name string, role client.TokenRole) string {
		return must.Get(b.CreateToken(b.Ctx, client.NewToken{Name: name, Role: role})).Secret
	}
	theirs := b.pursue(goalOf("Publish"), events.StatusApproval, bash("", "false && git push"), done)
	b.signInWith(secretOf("vi", client.RoleViewer)).see(".row.approval", "")
	b.seeNo(".row button, #new-goal", "")
	b.open(theirs)
	b.see(".entry", "")
	b.seeNo("header .actions button, .composer, .fork", "")
	b.click("button", "Sign out")
	b.visit("#/")

	b.signInWith(secretOf("sue", client.RoleSubmitter)).open(theirs)
	b.seeNo("header .actions button, .callout button, .composer", "")
	b.press("n")
	b.enter("[name=condition]", "A long draft")
	b.OK(b.RevokeToken(b.Ctx, "sue"))
	b.see("dialog.again", "replaced or revoked")
	b.enter("dialog.again input", secretOf("olga", client.RoleOperator)+"\r")
	b.see("#who", "olga")
	b.until(`document.querySelector("[name=condition]").value === "A long draft"`)
	b.click("dialog button", "Cancel")

	b.click(".callout button", "Approve")
	b.click("dialog button", "Approve")
	b.see(".entry .by", "by olga")
	b.enter(".composer textarea", "Thanks")
	b.click(".composer button", "Send")
	b.see(".operator:not(.queued) strong", "olga")
}

func TestBackAfterSigningOutShowsNoData(t *testing.T) {
	b := signedIn(t)
	b.pursue(goalOf("Private"), events.StatusAchieved)
	b.see(".row", "Private")
	b.do(chromedp.Navigate(b.web.URL+"/health"), chromedp.Navigate(b.web.URL))
	b.click("button", "Sign out")
	eval[bool](b, `(window.later = true, setTimeout(() => history.go(-2)), true)`)
	must.Eventually(b, "the first page asks for a token", func() bool {
		// The page cannot be asked while it loads.
		asks, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`!window.later && Boolean(document.querySelector(".sign-in")?.checkVisibility())`))
		return asks
	})
	b.seeNo("body", "Private")
}

func TestBehindATLSProxyThatOutlivesItsNode(t *testing.T) {
	b := newTab(t, 200_000)
	proxy := httputil.NewSingleHostReverseProxy(must.Get(url.Parse(b.URL)))
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewUnstartedServer(proxy)
	front.EnableHTTP2 = true
	front.StartTLS()
	t.Cleanup(func() { front.CloseClientConnections(); front.Close() })
	id := b.pursue(goalOf("Await"), events.StatusWaiting, awaitSignal("ci"), done)
	b.do(chromedp.Navigate(front.URL))
	b.signIn().open(id)
	b.see(".entry", "for signal ci")
	b.Stop()
	b.see("#outage", "Not updated since")
	b.Start()
	b.seeNo("#outage", "")
	b.click(".callout button", "Signal")
	b.click("dialog button", "Send")
	b.see(".entry", "Achieved")
}
