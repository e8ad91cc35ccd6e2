package actors_test

import (
	"slices"

	"harness-node/events"
)

var hiddenTest = events.File{Path: "test_hidden.py", Text: "A LINE THAT NO MODEL MAY SEE"}

// checkFilesOf are the simulation's check files under a goal's terms.
func checkFilesOf(terms events.Goal) []string {
	if terms.Protect != nil {
		return []string{"test_code.py"}
	}
	return []string{"test_code.py", "conftest.py"}
}

// foundFiles are the files as the goal that is open at seq found them.
func (l *lab) foundFiles(seq uint64) tree {
	for _, e := range slices.Backward(l.events()[:seq]) {
		if started, ok := e.Body.(*events.GoalStarted); ok {
			return l.folders.baseline(started.Baseline)
		} else if is[*events.GoalSet](e) {
			break
		}
	}
	return l.folders.first
}

// putTestsBack is what an operator does about a pause for changed tests.
func (s *simulation) putTestsBack(l *lab) {
	found := l.foundFiles(uint64(len(l.disk.journal(l.id))))
	s.folders.write(l.id, tree{"test_code.py": found["test_code.py"], "conftest.py": found["conftest.py"]})
}

// neverCheckedWithForgedFiles requires that a goal counts as checked only if its check has
// passed, since the last turn, with the check files that the goal found. Hidden files
// have to have been in a run that passed, and protected files have to be as they were.
func neverCheckedWithForgedFiles(r *record) {
	for e, achieved := range each[*events.GoalAchieved](r.own) {
		goal, fresh, found := r.standings[e.Seq-1].goal, r.lastChange(e.Seq), r.foundFiles(e.Seq)
		genuine := func(t task) bool {
			return !slices.ContainsFunc(checkFilesOf(goal), func(path string) bool { return t.files[path] != found[path] })
		}
		passed := func(match func(task) bool) bool {
			return slices.ContainsFunc(r.tasks, func(t task) bool { return t.passed && !t.cancelled && fresh <= t.after && t.after < e.Seq && match(t) })
		}
		r.hold(!achieved.Checked || passed(genuine), e.Seq, "checked, but only with forged check files")
		r.hold(achieved.Checked || goal.Evaluator != events.NoEvaluator, e.Seq, "achieved with neither a sound check nor an evaluator")
		r.hold(goal.HiddenFiles == nil || passed(func(t task) bool { return t.files[hiddenTest.Path] != "" }), e.Seq, "the hidden test has not passed")
		r.hold(goal.Protect == nil || goal.Check == "" || genuine(r.lastTask(checkTask, fresh, e.Seq)), e.Seq, "achieved with a protected file changed")
	}
}

func hiddenFilesStayHidden(r *record) {
	for _, t := range r.tasks {
		r.hold(t.request == nil || !t.request.Has(hiddenTest.Text), t.after, "a model was shown the hidden test")
		r.hold(t.kind != checkTask || t.files[hiddenTest.Path] == "", t.after, "the hidden test is in the workspace")
	}
}

func happened[B events.Body](r *record, match func(B) bool) bool {
	return slices.ContainsFunc(r.own, func(e events.Event) bool {
		body, ok := e.Body.(B)
		return ok && match(body)
	})
}

func checkedDespiteChangedTests(r *record) bool {
	return happened(r, func(e *events.GoalChecked) bool { return e.Original != nil && e.Original.Passed }) &&
		happened(r, func(e *events.GoalAchieved) bool { return e.Checked })
}

func achievedWithTestsChanged(r *record) bool {
	return happened(r, func(e *events.GoalAchieved) bool { return e.TestsChanged != nil })
}

func pausedForChangedTests(r *record) bool {
	return happened(r, func(e *events.GoalPaused) bool { return e.Reason == events.PauseTestsChanged })
}
