// Package goal is the goal loop's pure part: where a goal stands, what it may
// still spend, whether it gets anywhere, and what to tell the worker and the
// evaluator. It does no I/O.
package goal

import "harness-node/events"

// maxEvalFailures is how often in a row the evaluator may fail before the goal pauses.
const maxEvalFailures = 3

// maxIdleTurns is how many turns in a row may bring no new result.
const maxIdleTurns = 3

// Phase is where a goal is in its round of work and judgement.
type Phase string

// The phases. In the first four, the worker is due an instruction.
const (
	Starting Phase = "starting"
	Changed  Phase = "changed"
	Resuming Phase = "resuming"
	Unmet    Phase = "unmet"

	Working    Phase = "working"
	Checking   Phase = "checking"
	Evaluating Phase = "evaluating"
	Met        Phase = "met"
	Achieved   Phase = "achieved"
)

// State is a goal and where it stands.
type State struct {
	Terms events.Goal `json:"terms"`
	// Since is the seq at which the goal was set, and Revision that of its present condition and check.
	Since    uint64       `json:"since"`
	Revision uint64       `json:"revision"`
	Phase    Phase        `json:"phase"`
	Spent    events.Spent `json:"spent"`

	// Start is the baseline, and First says that the session had done nothing when the goal was set.
	Start *events.GoalStarted `json:"start,omitzero"`
	First bool                `json:"first,omitzero"`
	// FailedBefore says whether the present check failed on the baseline, if that is known.
	FailedBefore *bool `json:"failed_before,omitzero"`
	// Files is the last comparison with the baseline. Print is that of the files when they were last checked or judged.
	Files *events.Comparison `json:"files,omitzero"`
	Print string             `json:"print,omitzero"`
	// Stale says that the files have changed since Files.
	Stale bool `json:"stale,omitzero"`
	// Report is what the worker said at the end of its last turn.
	Report string `json:"report,omitzero"`

	Verdict events.Verdict `json:"verdict,omitzero"`
	Reason  string         `json:"reason,omitzero"`
	// Check is the last run of the check, until the next turn ends.
	Check        *events.GoalChecked `json:"check,omitzero"`
	EvalFailures int                 `json:"eval_failures,omitzero"`
	EvalError    string              `json:"eval_error,omitzero"`
	// Oversized counts the evaluator's failures in a row that came of the question's size.
	Oversized int `json:"oversized,omitzero"`
	// IdleTurns counts the turns in a row that brought no new result, and StuckTurns those
	// that changed no file, did not wait, and met the Failure of the one before.
	IdleTurns  int    `json:"idle_turns,omitzero"`
	StuckTurns int    `json:"stuck_turns,omitzero"`
	Failure    string `json:"failure,omitzero"`
	Waited     bool   `json:"waited,omitzero"`
	// Warned says that the worker's last instruction was to put back the check files.
	Warned bool `json:"warned,omitzero"`

	Achievement *events.GoalAchieved `json:"achievement,omitzero"`
	// Outdated says that the files are no longer those with which the goal was achieved.
	Outdated bool `json:"outdated,omitzero"`

	Pause *events.GoalPaused `json:"pause,omitzero"`
	// JobsStopped says that a pause has stopped the background jobs, and the worker does not know yet.
	JobsStopped bool `json:"jobs_stopped,omitzero"`
}

// New starts a goal at the event numbered seq.
func New(terms events.Goal, seq uint64) *State {
	return &State{Terms: terms, Since: seq, Revision: seq, Phase: Starting}
}

// Open reports whether there is a goal that is not yet achieved.
func (g *State) Open() bool { return g != nil && g.Phase != Achieved }

// Active reports whether there is a goal that is being pursued.
func (g *State) Active() bool { return g.Open() && g.Pause == nil }

// PausedGently reports whether the goal is paused with its jobs and sub-goals kept.
func (g *State) PausedGently() bool { return g != nil && g.Pause != nil && g.Pause.Gentle }

// Abort turns a gentle pause, if there is one, into a pause that has kept nothing.
func (g *State) Abort() {
	if g.PausedGently() {
		g.Pause, g.JobsStopped = &events.GoalPaused{Reason: g.Pause.Reason, Detail: g.Pause.Detail}, true
	}
}

// Instructing reports whether the worker is due an instruction.
func (g *State) Instructing() bool {
	return g.Phase == Starting || g.Phase == Changed || g.Phase == Resuming || g.Phase == Unmet
}

// Apply changes the state by one of the goal's own events.
func (g *State) Apply(e events.Event) {
	switch body := e.Body.(type) {
	case *events.GoalUpdated:
		g.update(body.Goal, e.Seq)
	case *events.GoalResumed:
		g.Terms.Limits = body.Limits
		g.Resume()
	case *events.GoalStarted:
		g.started(body)
	case *events.GoalChecked:
		g.checked(body)
	case *events.GoalEval:
		g.judge(body)
	case *events.GoalEvalFailed:
		g.EvalFailures, g.EvalError = g.EvalFailures+1, body.Error
		if body.TooLarge {
			g.Oversized++
		}
	case *events.GoalPaused:
		g.Pause, g.JobsStopped = body, g.JobsStopped || !body.Gentle
	case *events.GoalAchieved:
		g.achieved(body)
	}
}

func (g *State) update(terms events.Goal, seq uint64) {
	if g.Pause != nil {
		g.Resume()
	}
	old := g.Terms
	g.Terms = terms
	if terms.Evaluator != old.Evaluator {
		g.Revision, g.EvalFailures, g.Oversized = seq, 0, 0
	}
	if terms.Check != old.Check {
		g.FailedBefore = nil
	}
	// The baseline stays, so that an update does not pass off earlier changes to the tests as the operator's.
	if !sameTask(terms, old) {
		g.Revision, g.Verdict, g.Reason, g.Check = seq, "", "", nil
		g.forgive()
		if g.Phase != Starting {
			g.Phase = Changed
		}
	}
}

// Resume ends a pause, or calls off one that is under way.
func (g *State) Resume() {
	g.Pause, g.EvalFailures, g.Oversized = nil, 0, 0
	g.forgive()
	g.Interrupted()
}

// forgive gives the worker a fresh start, now that the operator has stepped in.
func (g *State) forgive() { g.IdleTurns, g.StuckTurns, g.Warned = 0, 0, false }

// Interrupted takes the goal back to where it can go on after a break.
func (g *State) Interrupted() {
	switch g.Phase {
	case Working, Unmet:
		g.Phase = Resuming
	case Evaluating, Met: // the files may have changed since
		g.Phase = Checking
	}
}

func (g *State) judge(eval *events.GoalEval) {
	g.Verdict, g.Reason, g.EvalFailures, g.Phase = eval.Verdict, eval.Reason, 0, Unmet
	if eval.Verdict == events.VerdictMet {
		g.Phase = Met
	}
}

// Instructed notes that the worker has been told what to do.
func (g *State) Instructed() {
	g.Warned = g.Phase == Unmet && g.shortfall().forged
	g.Phase, g.JobsStopped = Working, false
}

// Steered notes that the operator has spoken, which outdates a judgement under way.
func (g *State) Steered() {
	g.forgive()
	if !g.Instructing() {
		g.Phase = Working
	}
}

// EndTurn counts a turn of work, which brought a new result or did not.
func (g *State) EndTurn(progressed bool) {
	g.Spent.Turns++
	if g.IdleTurns++; progressed {
		g.IdleTurns = 0
	}
	if g.Phase == Working {
		g.Phase, g.Check = Checking, nil
	}
}

// Charge counts model calls against the limits.
func (g *State) Charge(calls int, usage events.Usage) {
	g.Spent.Steps += calls
	g.Spent.Tokens += usage.Total()
	g.Spent.CostUSD += usage.CostUSD
	g.Spent.CostUnknown = g.Spent.CostUnknown || usage.Unpriced()
}

// Status describes the goal to its operator.
func (g *State) Status(waiting bool) *events.GoalStatus {
	if g == nil {
		return nil
	}
	status := &events.GoalStatus{
		Goal:         withoutContents(g.Terms),
		Spent:        g.Spent,
		Active:       g.Active(),
		Achieved:     g.Phase == Achieved,
		FailedBefore: g.FailedBefore,
		LastReason:   g.Reason,
		CheckFails:   g.Check != nil && !g.Check.Passed && g.Check.Revision == g.Revision,
		Waiting:      waiting && g.Active(),
	}
	if a := g.Achievement; a != nil {
		status.Checked, status.Evidence, status.TestsChanged = a.Checked, a.Grounds(), a.TestsChanged
	}
	if g.Pause != nil && g.Pause.Reason == events.PauseTestsChanged {
		status.TestsChanged = new(g.checkFiles())
	}
	if g.Pause != nil {
		status.Paused, status.PauseReason, status.PauseDetail = true, g.Pause.Reason, g.Pause.Detail
	}
	return status
}
