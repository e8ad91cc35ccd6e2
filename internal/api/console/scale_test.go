//go:build linux

package console_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/sync/errgroup"

	"harness-node/client"
	"harness-node/events"
)

var (
	scale    = flag.Int("scale", 0, "time the console with this many sessions, and this many events in one")
	baseline = flag.String("baseline", "", "time the board of this other harness-node too")
)

// timed logs how long something took, up to the next painted frame, and how large the document is then.
func (b *tab) timed(what string, run func()) {
	start := time.Now()
	run()
	elements := eval[int](b, `new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(document.querySelectorAll("*").length))))`)
	b.Logf("%s: %v, %d elements", what, time.Since(start).Round(time.Millisecond), elements)
}

// seed runs so many short goals on a node. Every twentieth ends paused.
func (l *lab) seed(node *client.Client, sessions int) {
	var submitting errgroup.Group
	submitting.SetLimit(8)
	for i := range sessions {
		submitting.Go(func() error {
			goal := limited(fmt.Sprintf("Chore number%dx", i), 2)
			if i%20 == 0 {
				goal.MaxSteps = 1
			}
			submitted, err := node.Submit(l.Context(), client.Submission{Goal: goal})
			if err == nil {
				_, err = node.Wait(l.Context(), submitted.SessionID, client.UntilIdle)
			}
			return err
		})
	}
	l.OK(submitting.Wait())
}

// TestBoardSpeed only measures. Each program gets a store of its own, and they take turns.
func TestBoardSpeed(t *testing.T) {
	if *scale == 0 {
		t.Skip("needs -scale")
	}
	b := newTab(t, 200_000)
	nodes := map[string]*process{"this": b.launch(b.binary(), *scale)}
	if *baseline != "" {
		nodes["baseline"] = b.launch(*baseline, *scale)
	}
	for _, node := range nodes {
		b.seed(node.awaitNodes(1).Client, *scale)
	}
	for range 5 {
		for name, node := range nodes {
			b.do(chromedp.Navigate(node.URL))
			b.enter(".sign-in input", token)
			b.timed(name+": what needs attention", func() { b.press("\r"); b.see(".row.paused", "") })
			b.timed(name+": the rest", func() {
				b.until(`document.querySelector(".headline p").textContent.replaceAll(",", "").endsWith(" %d in all")`, *scale)
			})
			const onlyRow = `[...document.querySelectorAll(".row .title")].map((e) => e.textContent).join() === "Chore number%dx"`
			b.timed(name+": a search", func() {
				eval[bool](b, `(box => (box.focus(), document.execCommand("insertText", false, "number2x")))(document.querySelector(".search"))`)
				b.until(onlyRow, 2)
			})
			b.enter(".search", "number1")
			b.until(`document.querySelectorAll(".row").length > 1 && [...document.querySelectorAll(".row .title")].every((e) => e.textContent.includes("number1"))`)
			time.Sleep(300 * time.Millisecond) // a pause in the typing
			b.timed(name+": a key in the search", func() { b.press("x"); b.until(onlyRow, 1) })
			b.click("button", "Sign out")
		}
	}
}

func TestLargeFleetIsPaged(t *testing.T) {
	b := newTab(t, 200_000)
	b.seed(b.Client, 60)
	b.signIn().see(".headline p", "60 in all")
	b.see("[aria-label='At rest'] h2", "57")
	if rows := len(b.texts(".row.achieved")); rows != 25 {
		t.Errorf("%d achieved sessions are in the document, want 25", rows)
	}
	b.click("button", "Show more")
	b.until(`document.querySelectorAll(".row").length === 60`)
	last := eval[string](b, `(title => (title.focus(), title.click(), title.textContent))([...document.querySelectorAll(".row .title")].at(-1))`)
	b.see(".session h1", last)
	eval[bool](b, "(history.back(), true)")
	b.see(".title:focus", last)
	b.until("scrollY > 0")
}

func TestLongTranscriptIsWindowed(t *testing.T) {
	b := newTab(t, 32_000).signIn()
	steps := max(*scale/2, 130)
	var replies []reply
	for step := range steps {
		replies = append(replies, call(fmt.Sprintf("Step %d.", step), "read_file", map[string]string{"path": fmt.Sprint("missing-", step)}))
	}
	b.teach("Go far", script{replies: append(replies, done), summary: "Nothing was found."})
	id := b.pursue(limited("Go far", 2*steps), events.StatusRunning)
	_, err := b.Wait(t.Context(), id, client.UntilIdle)
	b.OK(err)
	t.Logf("%d events", b.AwaitStatus(id, events.StatusAchieved).Seq)

	b.timed("opening", func() { b.open(id); b.see(".entry", "Achieved") })
	b.seeNo(".entry", "Step 0.")
	b.timed("going to the start", func() { b.click("button", "Go to the start"); b.see(".entry", "Step 0.") })
	b.seeNo(".entry", "Achieved")
	b.click("button", "Jump to the latest")
	b.see(".entry", "Achieved")
}
