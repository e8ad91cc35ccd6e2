package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"harness-node/client"
)

// script is a node that gives one answer to each request, and then cannot be reached.
type script struct {
	answers []answer
	asked   []string
}

type answer struct {
	status int
	body   string
	// hang leaves the body open after its text.
	hang bool
}

var errUnreachable = errors.New("unreachable")

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	s.asked = append(s.asked, r.URL.RequestURI())
	if len(s.answers) == 0 {
		return nil, errUnreachable
	}
	a := s.answers[0]
	s.answers = s.answers[1:]
	body := io.Reader(strings.NewReader(a.body))
	if a.hang {
		rest, w := io.Pipe()
		context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
		body = io.MultiReader(body, rest)
	}
	return &http.Response{StatusCode: a.status, Status: http.StatusText(a.status), Body: io.NopCloser(body)}, nil
}

func (s *script) client() *client.Client {
	c := client.New("127.0.0.1:1", "token")
	c.HTTP = &http.Client{Transport: s}
	return c
}

func event(seq string) string {
	return "id: " + seq + "\ndata: {\"type\":\"goal.cleared\",\"seq\":" + seq + "}\n\n"
}

func TestFollowResumesBehindTheLastWholeEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &script{answers: []answer{
			{200, "id: 4\n\n", false},
			{200, event("5") + ": heartbeat\n\nid: 6\ndata: {\"ty", false},
			{503, `{"error":"draining"}`, false},
			{200, event("6"), true},
			{404, `{"error":"gone"}`, false},
		}}
		var seen []uint64
		var end error
		for update, err := range node.client().Follow(t.Context(), client.Stream{From: client.FromNow}) {
			if end = err; err == nil {
				seen = append(seen, update.Event.Seq)
			}
		}
		want := []string{"/event?from=now", "/event?from=4", "/event?from=5", "/event?from=5", "/event?from=6"}
		if !slices.Equal(seen, []uint64{5, 6}) || !slices.Equal(node.asked, want) || client.StatusOf(end) != 404 {
			t.Errorf("saw %v through %v, ending with %v", seen, node.asked, end)
		}
	})
}

func TestOnlyANodeThatHasAnsweredIsWaitedFor(t *testing.T) {
	for _, c := range []struct {
		answers     []answer
		least, most time.Duration
	}{
		{nil, 0, 0},
		{[]answer{{200, `{"state":"busy"}`, false}}, 2 * time.Minute, 3 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := (&script{answers: c.answers}).client().Wait(t.Context(), "id", client.UntilIdle)
			if took := time.Since(start); !errors.Is(err, errUnreachable) || took < c.least || took > c.most {
				t.Errorf("gave up after %v with %v", took, err)
			}
		})
	}
}

func TestAProxysPageBecomesAnErrorWithItsStatus(t *testing.T) {
	_, err := (&script{answers: []answer{{502, "<html>", false}}}).client().Health(t.Context())
	if client.StatusOf(err) != 502 || err.Error() != "http://127.0.0.1:1 answered Bad Gateway" {
		t.Errorf("got %v", err)
	}
}
