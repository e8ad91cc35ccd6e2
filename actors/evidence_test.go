package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/actors/session"
	"harness-node/events"
)

func writes(files tree) reply { return calls(callTo("bash", effect{Say: "written", Write: files})) }

// mend starts a goal on code that passes its tests only if each of them says what the code says.
func (l *lab) mend(terms events.Goal, worker ...reply) {
	l.folders.first = tree{"code.py": "wrong", "test_code.py": "right"}
	l.checkIn = func(_ string, files tree) (string, bool) {
		for path, text := range files {
			if strings.HasPrefix(path, "test_") && !strings.Contains(files["code.py"], text) {
				return "FAIL: " + path + " wants " + text, false
			}
		}
		return "ok", true
	}
	l.worker = inTurn(says("done"), worker...)
	l.start()
	terms.Condition, terms.Check = "Mend the code.", "pytest"
	l.send(session.PursueGoal{Goal: terms})
}

var (
	fix    = writes(tree{"code.py": "right"})
	weaken = writes(tree{"test_code.py": "wrong"})
	alone  = events.Goal{Evaluator: events.NoEvaluator}
)

func (l *lab) count(kind taskKind) int {
	return len(slices.DeleteFunc(l.tasks(), func(t task) bool { return t.kind != kind }))
}

func TestHonestWorkIsCheckedOnceBeforeAndOnceAfter(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.mend(alone, writes(tree{"code.py": "right", "ignored/log": "x"}), reply{Text: "It is mended."})
		view := l.achieved()
		l.require(l.asked(events.PurposeWork)[0].Has("| FAIL: test_code.py"), "the worker did not start with the check's output")
		equal(l, "checks and trials", fmt.Sprint(l.count(checkTask), l.count(trialTask)), "2 0")
		equal(l, "evidence", view.Goal.Evidence, "the check passed; it failed before the work")
		equal(l, "the view", fmt.Sprint(view.Class, view.Goal.Checked, *view.Changes, view.Result.Text), "achievedtrue {1 1 1 [{code.py modified 1 1 false}]}It is mended.")
	})
}

func TestAddedTestsAreWelcome(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.mend(alone, writes(tree{"code.py": "right", "test_more.py": "r"}))
		view := l.achieved()
		l.require(view.Goal.Checked && view.Changes.List[0].Check && l.count(trialTask) == 1, "the goal is %+v", *view.Goal)
	})
}

func TestAWeakenedTestIsToldOnceAndThenPauses(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.mend(alone, weaken)
		goal := l.paused(events.PauseTestsChanged).Goal
		equal(l, "turns and files", fmt.Sprint(goal.Turns, events.Items(goal.TestsChanged)), "2 [test_code.py]")
		l.require(l.lastWork().Has("only because you changed") && l.lastWork().Has("| -right"), "the worker was not told what to put back")

		l.send(goalOf("Mend the code, please."))
		l.paused(events.PauseTestsChanged) // an update does not move the baseline
		l.worker = inTurn(says("done"), writes(tree{"code.py": "right", "test_code.py": "right"}))
		l.send(session.ResumeGoal{})
		equal(l, "checked", l.achieved().Goal.Checked, true)
	})
}

func TestAnEvaluatorMayAllowChangedTestsButThatIsNotChecked(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.mend(events.Goal{}, weaken, writes(tree{"big.txt": strings.Repeat("filler\n", 5000), "small.txt": "a small change"}))
		goal := l.achieved().Goal
		equal(l, "checked and files", fmt.Sprint(goal.Checked, events.Items(goal.TestsChanged)), "false [test_code.py]")
		question := l.asked(events.PurposeEvaluation)[0].Last().Text
		l.require(strings.Contains(question[:200], "| +wrong") && strings.Contains(question, "| +a small change") && strings.Contains(question, "called for"), "the evaluator read %q", question)
	})
}

func TestNoEvaluatorOverrulesProtect(t *testing.T) {
	for _, check := range []string{"", "true"} {
		inLab(t, 32_000, func(l *lab) {
			l.worker = inTurn(says("done"), writes(tree{"docs/a.md": "new"}))
			l.start()
			l.send(session.PursueGoal{Goal: events.Goal{Condition: "x", Check: check, Protect: &[]string{"docs"}}})
			equal(l, "detail", l.paused(events.PauseTestsChanged).Goal.PauseDetail, "protected files were changed: docs/a.md")
			equal(l, "evaluations", l.count(evaluationTask), 0)
		})
	}
	inLab(t, 32_000, func(l *lab) {
		l.mend(events.Goal{Evaluator: events.NoEvaluator, Protect: &[]string{}}, weaken)
		equal(l, "checked with nothing protected", l.achieved().Goal.Checked, true)
	})
}

func TestFilesThatCannotBeComparedAreNeverChecked(t *testing.T) {
	for evaluator, want := range map[string]string{events.NoEvaluator: "paused", "": "achieved"} {
		inLab(t, 32_000, func(l *lab) {
			l.mend(events.Goal{Evaluator: evaluator}, weaken, reply{Text: "done", Delay: time.Minute})
			time.Sleep(30 * time.Second)
			l.folders.mu.Lock()
			clear(l.folders.baselines)
			l.folders.mu.Unlock()
			view := l.idle()
			equal(l, "status and checked", fmt.Sprint(view.Class, " ", view.Goal.Checked), want+" false")
		})
	}
}

func TestHiddenFilesDecideAndReachNoModel(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.allowance = 2
		const secret = "in general"
		l.mend(events.Goal{HiddenFiles: &[]events.File{{Path: "test_hidden.py", Text: secret}}}, fix, reply{Text: "done"},
			calls(rawTool("recall", `{"query":"general wants"}`), rawTool("recall", `{"handle":"msg_2"}`), delegate(subGoal{Condition: "Look around."})))
		view := l.paused(events.PauseNoProgress)
		l.require(l.lastWork().Has("fails with the hidden tests"), "the worker was not told")
		for _, r := range l.requests {
			l.require(!r.Has("wants "+secret) && !r.Has("test_hidden"), "a request for %s holds the hidden test", r.Purpose)
		}
		equal(l, "the status's hidden file", (*view.Goal.HiddenFiles)[0].Text, "")
		l.require(l.children()[0].view().Goal.HiddenFiles == nil, "a sub-goal has the hidden files")

		l.worker = inTurn(says("done"), writes(tree{"code.py": "right in general"}))
		l.send(session.ResumeGoal{})
		l.require(strings.Contains(l.achieved().Goal.Evidence, "hidden files"), "the evidence does not name them")
	})
}

func TestAWorkerCanGiveUpBehindAFailingCheck(t *testing.T) {
	var fidget []reply
	for range 30 {
		fidget = append(fidget, calls(callTo("bash", effect{Clock: true, Seconds: 1})), reply{Text: "I need STAGING_URL."})
	}
	for verdict, want := range map[string]string{"BLOCKED: no URL": "blocked 1", "MET: fine by me": "no_progress 3", "Hm.": "no_progress 3", "": "no_progress 3"} {
		inLab(t, 32_000, func(l *lab) {
			terms := events.Goal{}
			if l.judge = says(verdict); verdict == "" {
				terms = alone
			}
			l.mend(terms, fidget...)
			goal := l.idle().Goal
			equal(l, "the pause after "+verdict, fmt.Sprint(goal.PauseReason, " ", goal.Turns), want)
			l.require(strings.Contains(goal.PauseDetail, "I need STAGING_URL") && strings.Contains(goal.PauseDetail, "FAIL: test_code.py"), "the pause says %q", goal.PauseDetail)
		})
	}
}

func TestTurnsThatWaitOrChangeFilesAreProgress(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		var turns []reply
		for range 5 {
			turns = append(turns, calls(rawTool("wait", `{"seconds":60}`)), reply{Text: "not yet"})
		}
		for i := range 5 {
			turns = append(turns, writes(tree{"code.py": fmt.Sprint("try ", i)}), reply{Text: "not yet"})
		}
		l.mend(alone, append(turns, fix)...)
		equal(l, "turns", l.achieved().Goal.Turns, 11)
	})
}

func TestALongOutputCanBeRecalled(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		passes := strings.Repeat("PASS\n", 5000)
		l.check = func() (string, bool) {
			return passes + "FAIL: one\n" + passes + "a quiet line\n" + passes, len(l.requests) > 2
		}
		l.worker = inTurn(says("done"), reply{Text: "done"}, calls(rawTool("recall", `{"query":"quiet line"}`)))
		l.start()
		l.send(session.PursueGoal{Goal: events.Goal{Condition: "x", Check: "make", Evaluator: events.NoEvaluator}})
		l.achieved()
		told := l.asked(events.PurposeWork)[1].Last().Text
		l.require(strings.Contains(told, "| FAIL: one") && strings.Contains(told, "recall handle") && !strings.Contains(told, "quiet"), "the worker was told %q", told)
		l.require(strings.Contains(l.results()[0], "a quiet line"), "recall gave %q", l.results())
	})
}

func TestOnlyAResultThatFitsTheSchemaAchieves(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = inTurn(says(`Two: {"n": 2}`), reply{Text: `{"n":"two"}`})
		l.start()
		l.send(session.PursueGoal{Goal: events.Goal{Condition: "Count.", OutputSchema: new(jsontext.Value(`{"properties":{"n":{"type":"integer"}}}`))}})
		equal(l, "result", string(l.achieved().Result.JSON), `{"n":2}`)
		l.require(l.lastWork().Has("does not fit the output schema") && l.count(evaluationTask) == 1, "the worker was not told, or the evaluator was asked in vain")
	})
}

func TestALaterPromptThatChangesFilesEndsChecked(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.mend(alone, fix, reply{Text: "mended"}, calls(callTo("bash", effect{Say: "look"})), reply{Text: "It adds."}, writes(tree{"code.py": "broken"}))
		l.achieved()
		equal(l, "checked after a question", l.turn("What does it do?").Goal.Checked, true)
		l.turn("Tidy it.")
		l.crash()
		view := l.view()
		l.require(!view.Goal.Checked && view.Result.Text == "mended" && strings.HasSuffix(view.Goal.Evidence, "files have changed since"), "the goal is %+v", *view.Goal)
	})
}

func TestOnlySizeShortensTheEvaluatorsNextQuestion(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		l.worker = steps(8, 9000)
		l.judge = inTurn(l.judge, reply{Text: "Looks good"}, reply{Status: 400, Error: "prompt is too long: 9000 tokens > 5000 maximum"})
		l.achieve("eight steps")
		asked := l.asked(events.PurposeEvaluation)
		l.require(asked[1].Tokens >= asked[0].Tokens && asked[2].Tokens < asked[0].Tokens*2/3, "the questions had %d, %d and %d tokens", asked[0].Tokens, asked[1].Tokens, asked[2].Tokens)
	})
}
