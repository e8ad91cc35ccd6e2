package actors_test

import (
	"slices"
	"strings"
	"testing"

	"harness-node/actors/session"
	"harness-node/events"
)

// In this window a batch holds about 20,000 characters, and a text that is cut keeps half of that.
func TestNoResultIsCutWhileItsBatchHasRoom(t *testing.T) {
	small, large, flood, paged := effect{Say: "ok"}, effect{Bytes: 15_000}, effect{Bytes: 240_000}, effect{Bytes: 240_000, Paged: true}
	for name, c := range map[string]struct {
		tool    string
		effects []effect
		want    []int // in units of 5,000 characters
		cut     int
	}{
		"a command":               {"bash", []effect{large}, []int{3}, 0},
		"the first of several":    {"bash", []effect{large, small, small}, []int{3, 0, 0}, 0},
		"a read among small ones": {"read_file", []effect{small, large, small, small}, []int{0, 3, 0, 0}, 0},
		"a flood":                 {"bash", []effect{flood}, []int{2}, 1},
		"one long file":           {"read_file", []effect{paged, small}, []int{4, 0}, 0},
		"two long files":          {"read_file", []effect{paged, paged}, []int{2, 2}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, 32_000, func(l *lab) {
				var step reply
				for _, e := range c.effects {
					step.Calls = append(step.Calls, callTo(c.tool, e))
				}
				l.worker = inTurn(says("done"), step)
				l.start()
				l.turn("go")
				var sizes []int
				for _, result := range l.results() {
					sizes = append(sizes, (len(result)+2500)/5000)
				}
				l.require(slices.Equal(sizes, c.want), "got %v, want %v", sizes, c.want)
				equal(l, "results that were cut", strings.Count(strings.Join(l.results(), ""), "left out"), c.cut)
			})
		})
	}
}

func TestANoteIsToldOnceWhileItIsInView(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		noted := func(say string) reply {
			e := effect{Say: say, Note: "Rules of db:\nUse tabs."}
			return calls(callTo("read_file", e), callTo("bash", e))
		}
		told := func() (n int) {
			for _, m := range l.lastWork().Messages {
				n += strings.Count(m.Text, "[harness] Rules of db:\nUse tabs.")
			}
			return n
		}
		l.worker = inTurn(says("done"), noted("a"), noted("b"))
		l.start()
		l.turn("go")
		equal(l, "notes in view", told(), 1)
		l.chat(3, 400)
		l.send(compact(1))
		l.idle()
		l.worker = inTurn(says("done"), noted("c"))
		l.turn("again")
		equal(l, "notes in view after a fold", told(), 1)
	})
}

func TestACallWrittenAsTextIsAskedForOnce(t *testing.T) {
	for text, requests := range map[string]int{
		"<tool_call>\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}\n</tool_call>": 2,
		"Let me look.\n```json\n{\"tool\":\"read_file\",\"parameters\":{\"path\":\"a\"}}\n```":  2,
		"<function=bash><parameter=command>ls</parameter></function>":                           2,
		`<invoke name="bash"><parameter name="command">ls</parameter></invoke>`:                 2,
		`[TOOL_CALLS]bash[ARGS]{"command":"ls"}`:                                                2,
		`bash(command="ls")`:                                                                    2,
		`{"name":"Ada","arguments":[]}`:                                                         1,
		`I ran {"name":"bash","arguments":{}} and it passed.`:                                   1,
		"Run this:\n```bash\nls\n```":                                                           1,
	} {
		inLab(t, 32_000, func(l *lab) {
			l.worker = says(text)
			l.start()
			l.turn("go")
			equal(l, text, len(l.asked(events.PurposeWork)), requests)
		})
	}
}

func TestAToolsPanicIsItsResult(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = inTurn(says("done"), calls(callTo("bash", effect{Panic: true}), callTo("read_file", effect{Panic: true}), callTo("bash", effect{Say: "next"})))
		l.start()
		l.turn("go")
		results := l.results()
		l.require(strings.HasPrefix(results[0], "bash: the tool crashed") && strings.HasPrefix(results[1], "read_file: the tool crashed") && results[2] == "next", "got %q", results)
		equal(l, "recoveries", len(bodies[*events.SessionRecovered](l)), 0)
	})
}

func TestRecallGivesOnlyWhatIsOutOfView(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		search := func() string {
			l.worker = inTurn(says("done"), calls(rawTool(session.RecallTool, `{"query":"ticket"}`)))
			l.turn("search")
			return l.lastWork().Last().Results[0].Text
		}
		l.worker = inTurn(says("done"), calls(callTo("bash", effect{Say: "ticket 1", Bytes: 100_000, Hidden: "2 tekcit"})))
		l.start()
		l.turn("go")
		found := search()
		l.require(strings.Contains(found, "ticket 2") && !strings.Contains(found, "ticket 1") && strings.Contains(found, "in your view"), "before the fold: %q", found)
		l.send(compact(1))
		l.idle()
		found = search()
		l.require(strings.Contains(found, "ticket 1"), "after the fold: %q", found)
		l.require(l.lastWork().Has("The messages below are newer"), "the summary does not say what is newer")
	})
}
