package console_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"harness-node/client"
	"harness-node/events"
)

var scale = flag.Int("scale", 0, "time the console with this many sessions, and this many events in one")

// timed logs how long something took, up to the next painted frame, and how large the document is then.
func (b *tab) timed(what string, run func()) {
	start := time.Now()
	run()
	elements := eval[int](b, `new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(document.querySelectorAll("*").length))))`)
	b.Logf("%s: %v, %d elements", what, time.Since(start).Round(time.Millisecond), elements)
}

func TestLargeFleetIsPaged(t *testing.T) {
	b := newTab(t, 200_000)
	sessions := max(*scale, 30)
	var submitting errgroup.Group
	submitting.SetLimit(8)
	for i := range sessions {
		submitting.Go(func() error {
			goal := limited(fmt.Sprintf("Chore number%dx", i), 2)
			if i%20 == 0 {
				goal.MaxSteps = 1
			}
			submitted, err := b.Submit(t.Context(), client.Submission{Goal: goal})
			if err == nil {
				_, err = b.Wait(t.Context(), submitted.SessionID, client.UntilIdle)
			}
			return err
		})
	}
	b.OK(submitting.Wait())
	b.enter(".sign-in input", token)
	b.timed("what needs attention", func() { b.press("\r"); b.see(".row.paused", "") })
	b.timed("the rest", func() {
		b.until(`document.querySelector(".headline p").textContent.replaceAll(",", "").endsWith(" %d in all")`, sessions)
	})
	if rows := len(b.texts(".row.achieved")); rows != 25 {
		t.Errorf("%d achieved sessions are in the document, want 25", rows)
	}
	b.click("button", "Show more")
	last := eval[string](b, `(title => (title.focus(), title.click(), title.textContent))([...document.querySelectorAll(".row .title")].at(-1))`)
	b.see(".session h1", last)
	eval[bool](b, "(history.back(), true)")
	b.see(".title:focus", last)
	b.until("scrollY > 0")

	b.enter(".search", "number1")
	b.timed("a key in the search", func() { b.press("x"); b.until(`document.querySelectorAll(".row").length === 1`) })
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
