package session

import (
	"cmp"

	"harness-node/events"
	"harness-node/goal"
)

// Yardstick is what a workspace is held against.
type Yardstick struct {
	// Baseline is empty for the session's own.
	Baseline string
	// Terms say which files are check files.
	Terms events.Goal
	// Home is as in events.GoalStarted. If it is nil, the home folder is not looked at.
	Home map[string]string
}

func (s *State) yardstick() Yardstick {
	g := s.Goal
	if g == nil {
		return Yardstick{}
	}
	id, whole := g.Baseline()
	y := Yardstick{Baseline: id, Terms: g.Terms}
	if !whole && y.Terms.Protect == nil { // earlier work may have changed tests, and this goal is not to blame
		y.Terms.Protect = &[]string{}
	}
	if g.Start != nil && g.Start.Check != nil && y.Terms.Protect == nil {
		y.Home = map[string]string{}
		if len(g.Start.Home) > 0 {
			y.Home = g.Start.Home
		}
	}
	return y
}

// filesMoved reports whether the files may have changed since they were last compared.
func (s *State) filesMoved() bool { return s.Checkpoint != cmp.Or(s.ComparedAt, s.Setup.Base) }

// StartGoal lays the goal's files, takes its baseline, and runs the check on that.
// Its outcome is events.GoalStarted, or Blocked.
type StartGoal struct {
	Revision uint64
	Terms    events.Goal
}

func (StartGoal) action()          {}
func (StartGoal) needsFiles() bool { return true }

// Cancelled reports whether the goal has moved on. A prompt has to wait, since its work needs the baseline too.
func (t StartGoal) Cancelled(s *State, _ World) bool {
	return s.Stop != nil || !s.Goal.Active() || s.Goal.Revision != t.Revision
}

// RunCheck runs the goal's check, and again on copies where the evidence calls for that.
// Its outcome is events.GoalChecked, or Blocked if it could not be run.
type RunCheck struct {
	Yardstick
	Revision uint64
	// Print is that of the files when the check last ran.
	Print string
}

func (RunCheck) action()          {}
func (RunCheck) needsFiles() bool { return true }

// Cancelled reports whether the goal has moved on.
func (t RunCheck) Cancelled(s *State, _ World) bool { return s.outdated(t.Revision) }

// CompareFiles sums up the changes. Its outcome is events.FilesCompared.
type CompareFiles struct {
	Yardstick
	// ForVerdict is the revision of the goal that is to be judged by them, if any is.
	ForVerdict uint64
	// Save asks for a checkpoint first.
	Save bool
}

func (CompareFiles) action()          {}
func (CompareFiles) needsFiles() bool { return true }

// Cancelled reports whether the goal that was to be judged has moved on.
func (t CompareFiles) Cancelled(s *State, _ World) bool {
	return t.ForVerdict != 0 && s.outdated(t.ForVerdict)
}

func (s *State) goalStarted(start *events.GoalStarted) {
	if s.Setup.Workdir == "" && start.Baseline != "" {
		// Input files are not the agent's work, so the session's diff starts behind them.
		if s.Goal.Terms.Files != nil && s.Checkpoint == s.Setup.Base {
			s.Setup.Base = start.Baseline
		}
		s.Checkpoint = start.Baseline
	}
	s.noteChanges(nil, start.Checkpoint)
}

func (s *State) filesCompared(e *events.FilesCompared) {
	s.noteChanges(&e.Comparison, e.Checkpoint)
	if s.Goal != nil {
		s.Goal.Compared(e.Comparison, e.Revision)
	}
}

func (s *State) noteChanges(files *events.Comparison, checkpoint string) {
	s.Checkpoint = cmp.Or(checkpoint, s.Checkpoint)
	if s.ComparedAt, s.Changes = s.Checkpoint, nil; files != nil && files.Unknown == "" {
		s.Changes = &files.Changes
	}
}

// describeWork adds to a view what the work has come to.
func (s *State) describeWork(view *events.Session) {
	view.StoppedJobs = s.StoppedJobs
	if s.Busy() || !s.filesMoved() { // else an abort has left no time to compare
		view.Changes = s.Changes
	}
	switch g := s.Goal; {
	case g == nil && s.Report != "":
		view.Result = &events.Result{Text: s.Report}
	case g != nil && g.Achievement != nil:
		view.Result = &events.Result{Text: g.Report}
		if s.Pushed != nil {
			view.Result.Branch, view.Result.Commit = s.Pushed.Branch, s.Pushed.Commit
		}
		if result := g.Achievement.JSON; result != nil {
			view.Result.JSON = *result
		}
		if g.Outdated || s.filesMoved() {
			view.Goal.Checked, view.Goal.Evidence = false, view.Goal.Evidence+"; files have changed since"
		}
	}
}

// noteReport keeps the words with which a turn was completed.
func (s *State) noteReport(turn *Turn, end *events.TurnEnd) {
	if s.Report = ""; end.Outcome != events.OutcomeCompleted {
		return
	}
	report := s.History.Last().Text()
	if !turn.ForGoal {
		s.Report = goal.ResultText(report)
	} else {
		s.Goal.Report = report
	}
}
