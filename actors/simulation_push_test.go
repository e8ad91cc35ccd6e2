package actors_test

import (
	"strings"

	"harness-node/events"
)

const pushTask = taskKind("push")

// auditPushes holds the tries to push to what ran before and after them. A push comes straight
// after a verdict that the goal is met, and has the files that were judged. Only a failure or a
// kill is followed by another try. Nothing follows the one that is recorded, but the goal's end.
func (n *night) auditPushes(all []task, views map[string]events.Session) {
	for id, view := range views {
		var verdict, landed *task
		for _, t := range where(all, func(t task) bool { return t.session == id }) {
			n.require(landed == nil || n.diedBeforeRecording(*landed), "%s did more work (%s) after its push", id, t.kind)
			if t.kind != pushTask {
				verdict = &t
				continue
			}
			n.require(n.goals[id].Push != "", "%s pushed, though it has no branch", id)
			n.require(verdict != nil && verdict.kind == evaluationTask && strings.HasPrefix(verdict.answer, "MET"), "%s pushed before its goal was met", id)
			n.require(t.command == n.folders.of(id).name(), "%s pushed %s, and not its last files", id, t.command)
			if landed = nil; t.passed {
				landed = &t
			}
		}
		if n.goals[id].Push != "" {
			n.require(landed != nil && !achievedAt(n.of(id)).Before(landed.ended), "%s was achieved before its push had landed", id)
			pushed := bodies[*events.ChangesPushed](n.of(id))
			n.require(len(pushed) == 1 && view.Result.Commit == pushed[0].Commit, "%s recorded the pushes %+v, and has the result %+v", id, pushed, view.Result)
		}
	}
}

// diedBeforeRecording reports whether the next event after a task began was its session's recovery.
func (n *night) diedBeforeRecording(t task) bool {
	_, recovered := n.of(t.session).events()[t.after].Body.(*events.SessionRecovered)
	return recovered
}
