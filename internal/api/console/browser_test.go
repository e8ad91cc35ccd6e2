package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"harness-node/internal/util/must"
)

var (
	inBrowser   = flag.Bool("browser", false, "run the tests that drive Chromium, which take about three minutes")
	screenshots = flag.String("screenshots", "", "save pictures of a scripted fleet in this `folder`")
)

// stopBrowser is set once a test has started the one browser that all share.
var stopBrowser = func() {}

func TestMain(m *testing.M) {
	defer func() { stopBrowser() }()
	m.Run()
}

var browser = sync.OnceValues(func() (context.Context, error) {
	// chromedp passes --no-sandbox for root alone.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium()), chromedp.DisableGPU,
		chromedp.Flag("allow-insecure-localhost", true), // for the certificate of a test server
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ := chromedp.NewContext(allocator)
	stopBrowser = func() { _ = chromedp.Cancel(ctx); release() }
	return ctx, chromedp.Do(ctx)
})

func chromium() string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// watchFaults runs before the page's own scripts. Its list outlasts a reload.
const watchFaults = `{
	const note = (fault) => (sessionStorage.faults = (sessionStorage.faults ?? "") + fault + "\n");
	addEventListener("securitypolicyviolation", (e) => note(e.violatedDirective + " " + e.sample));
	addEventListener("error", (e) => note(e.error?.stack ?? e.message));
	addEventListener("unhandledrejection", (e) => note(e.reason?.stack ?? e.reason));
}`

// tab is the console of a lab. Whatever the test, it must end with no script
// error, no breach of the content policy, and the token in no URL.
type tab struct {
	*lab
	ctx context.Context
}

func newTab(t *testing.T, window int) *tab {
	if !*inBrowser {
		t.Skip("needs -browser")
	}
	if chromium() == "" {
		t.Skip("browser tests need chromium, chromium-browser or google-chrome on PATH")
	}
	b := &tab{lab: newLab(t, window)}
	shared, err := browser()
	b.OK(err)
	ctx, closeTab := chromedp.NewContext(shared)
	t.Cleanup(closeTab)
	b.ctx = ctx
	_, err = chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: watchFaults})
	b.OK(err)
	b.do(chromedp.EmulateViewport(1440, 900), chromedp.Navigate(b.web.URL))
	t.Cleanup(b.checkFaults)
	return b
}

func signedIn(t *testing.T) *tab { return newTab(t, 200_000).signIn() }

func (b *tab) signIn() *tab { return b.signInWith(token) }

func (b *tab) signInWith(secret string) *tab {
	b.enter(".sign-in input", secret+"\r")
	b.see(".board", "")
	return b
}

func (b *tab) checkFaults() {
	if b.Failed() {
		b.Logf("the page says:\n%s", eval[string](b, "document.body.innerText"))
	}
	if faults := eval[string](b, `sessionStorage.faults ?? ""`); faults != "" {
		b.Errorf("the page reported:\n%s", faults)
	}
	kept := eval[string](b, `location.href + document.cookie + JSON.stringify(localStorage) + document.documentElement.outerHTML`)
	b.mu.Lock()
	defer b.mu.Unlock()
	if strings.Contains(kept+strings.Join(b.urls, " "), token) {
		b.Error("the token is in a URL, a cookie, lasting storage or the document")
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.OK(chromedp.Do(b.ctx, steps...))
}

func eval[T any](b *tab, format string, args ...any) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	b.OK(err)
	return value
}

// until waits for an expression to be true.
func (b *tab) until(format string, args ...any) {
	b.Helper()
	must.Eventually(b, fmt.Sprintf(format, args...), func() bool { return eval[bool](b, "Boolean("+format+")", args...) })
}

const find = `[...document.querySelectorAll(%q)].find((e) => e.checkVisibility() && !e.disabled && e.textContent.includes(%q))`

func (b *tab) see(selector, text string) { b.Helper(); b.until(find, selector, text) }

func (b *tab) seeNo(selector, text string) { b.Helper(); b.until("!"+find, selector, text) }

// click presses the first visible element that matches and holds text.
func (b *tab) click(selector, text string) {
	b.Helper()
	b.until(find+`?.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true})) !== undefined`, selector, text)
}

// enter types over what a field holds.
func (b *tab) enter(selector, keys string) {
	b.Helper()
	b.see(selector, "")
	eval[bool](b, `(field => (field.focus(), field.select(), true))(document.querySelector(%q))`, selector)
	b.press(keys)
}

func (b *tab) press(keys string) { b.Helper(); b.do(chromedp.KeyEvent(keys)) }

func (b *tab) texts(selector string) []string {
	return eval[[]string](b, `[...document.querySelectorAll(%q)].map((e) => e.textContent)`, selector)
}

func (b *tab) visit(fragment string) { eval[string](b, "location.hash = %q", fragment) }

func (b *tab) open(sessionID string) {
	b.Helper()
	b.visit("#/session/" + sessionID)
	b.see(".session header code", sessionID)
}

func (b *tab) review(sessionID string) {
	b.Helper()
	b.visit("#/session/" + sessionID + "/review")
	b.see(".review header code", sessionID)
}

// seeTitles waits until the board has just these rows, in any order.
func (b *tab) seeTitles(want ...string) {
	b.Helper()
	b.until(`[...document.querySelectorAll(".row .title")].map((e) => e.textContent).sort().join() === %q`, strings.Join(want, ","))
}

// shoot saves the page as it stands, in both themes and at both widths, if pictures are wanted.
func (b *tab) shoot(name string) {
	if *screenshots == "" {
		return
	}
	for _, screen := range []struct {
		name          string
		width, height int64
	}{{"narrow", 390, 844}, {"wide", 1440, 900}} {
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		for _, theme := range []string{"dark", "light"} {
			eval[bool](b, "(document.documentElement.dataset.theme = %q, document.fonts.ready.then(() => true))", theme)
			png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			b.OK(err)
			b.OK(os.WriteFile(filepath.Join(*screenshots, name+"-"+screen.name+"-"+theme+".png"), png, 0o644))
		}
	}
}
