package actors_test

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"harness-node/events"
	"harness-node/providers/providertest"
)

const refusedResult = "messages.2.content.0.tool_result: invalid content"

// addRefusals has some runs' providers refuse every request for work that holds a certain
// tool result, some of them only once they have begun to answer. It has dice of its own.
func (s *simulation) addRefusals(d dice) {
	if !d.oneIn(4) {
		return
	}
	invalid, inStream, work := pick(d, "safe1-", "safe3-"), d.oneIn(2), s.worker
	s.worker = func(r request) reply {
		for _, m := range r.Messages {
			if slices.ContainsFunc(m.Results, func(result providertest.Result) bool { return strings.Contains(result.Text, invalid) }) {
				delay := time.Duration(1 + s.agent(sessionOf(r)).dice.IntN(int(time.Second)))
				return reply{Status: 400, Error: refusedResult, InStream: inStream, Text: "Let me", Delay: delay}
			}
		}
		return work(r)
	}
}

// refusalsAreMended requires that no work stops for a result that can be rewritten, and that
// the request after a refusal still holds the start of every result in the one before.
func refusalsAreMended(r *record) {
	for e, stop := range each[*events.StopDecided](r.own) {
		r.hold(!strings.Contains(stop.Detail, refusedResult), e.Seq, "a refusal stops the work")
	}
	for i, t := range r.tasks {
		if !retriesRefusal(r, t) || t.request == nil || r.tasks[i-1].kind != workTask || r.tasks[i-1].request == nil {
			continue
		}
		for _, m := range r.tasks[i-1].request.Messages {
			for _, result := range m.Results {
				if mark := saying.FindString(result.Text); mark != "" {
					r.hold(t.request.Has(mark), t.after, "the mend has lost the result %s", mark)
				}
			}
		}
	}
}

var saying = regexp.MustCompile(`safe\d+-\w+`)

func retriesRefusal(r *record, t task) bool {
	return t.kind == workTask && is[*events.RequestRefused](r.all[t.after-1])
}

func mendIsKept(r *record, t task) bool {
	return retriesRefusal(r, t) && int(t.after) < len(r.all) && is[*events.MessageAdded](r.all[t.after])
}
