package session

import (
	"strings"
	"time"

	"harness-node/events"
	"harness-node/internal/util/excerpt"
)

const (
	maxSubjectRunes = 72
	maxCommitBody   = 4000
)

// Push commits the changes of a goal that has been met, and pushes them. Its outcome is Pushed.
// It may be repeated after a crash, and then finds its own commit on the branch.
type Push struct {
	untilStopped
	Repo, Branch string
	Checkout     events.Checkout
	// Base and Checkpoint are the files before and after the work.
	Base, Checkpoint string
	Message          string
	// Created tells this session from an earlier one with the same ID.
	Created time.Time
}

// achieve ends a goal that has been met. One with a branch is not achieved until that holds its files.
func (s *State) achieve(w World, achieved *events.GoalAchieved) Action {
	if s.Setup.Push == "" || s.AllPushed() {
		return Record{achieved}
	}
	if files := s.Goal.Files; files != nil && files.Unknown != "" { // the checkpoint may lack some of the work
		return s.fail(events.PauseBlocked, "push: the changes are not known: %s", files.Unknown)
	}
	if stall := s.Admission.Stall; stall != nil && w.Now.Before(stall.RetryAt) {
		return s.rest(w, stall.RetryAt)
	}
	return Push{
		Repo: s.Setup.Repo, Branch: s.Setup.Push, Checkout: s.Checkout, Base: s.Setup.Base, Checkpoint: s.Checkpoint,
		Message: commitMessage(s.Goal.Terms.Condition, achieved.Grounds()), Created: s.CreatedAt,
	}
}

// AllPushed reports whether the files are those of the last push.
func (s *State) AllPushed() bool { return s.Pushed != nil && s.Pushed.Checkpoint == s.Checkpoint }

// commitMessage holds none of the agent's words, since a forge takes some words for orders.
func commitMessage(condition, evidence string) string {
	condition = strings.TrimSpace(strings.NewReplacer("\x00", "", "\r\n", "\n").Replace(condition))
	subject, body, _ := strings.Cut(condition, "\n")
	if runes := []rune(subject); len(runes) > maxSubjectRunes {
		subject, body = string(runes[:maxSubjectRunes-1])+"…", condition
	}
	if body = strings.TrimSpace(body); body != "" {
		subject += "\n\n" + excerpt.Head(body, maxCommitBody)
	}
	return subject + "\n\nEvidence: " + evidence
}

// Pushed is the outcome of Push. Lasting says that another try would meet the same Err.
type Pushed struct {
	Task Push
	// Commit is empty if there was no change.
	Commit  string
	Err     error
	Lasting bool
}

func (o Pushed) settle(s *State, w World) []events.Body {
	switch _, wanted := s.nextWork(w).(Push); {
	case o.Err == nil && o.Commit == "":
		return []events.Body{&events.ChangesPushed{Checkpoint: o.Task.Checkpoint}}
	case o.Err == nil:
		return []events.Body{&events.ChangesPushed{Branch: o.Task.Branch, Commit: o.Commit, Checkpoint: o.Task.Checkpoint}}
	case !wanted: // a command has given the session other work meanwhile
		return nil
	}
	return []events.Body{s.stallOrPause(w, events.SessionStalled{Push: true, Error: ErrorText(o.Err)}, o.Lasting)}
}
