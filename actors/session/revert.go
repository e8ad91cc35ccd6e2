package session

import (
	"cmp"
	"fmt"

	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/util/excerpt"
)

// maxKeptNoted bounds the kept files that the model is told of.
const maxKeptNoted = 20

// WorkdirState is what a session knows of its changes to the operator's folder.
type WorkdirState struct {
	// Unrecorded is the last event after which a call had changed files that no node kept a
	// record of, as in the sessions of an earlier version.
	Unrecorded uint64 `json:"unrecorded,omitzero"`
	// Reverting says that a revert has been asked for and has not ended.
	Reverting bool `json:"reverting,omitzero"`
	// Note is what the model has yet to be told of a revert.
	Note string `json:"note,omitzero"`
}

// ErrUnrecorded refuses what needs the record of a workdir's changes, where there is none.
var ErrUnrecorded = refusal.New(refusal.Conflict,
	"there is no record of the workdir from that time: the session ran on an earlier version, or the folder has too many files")

// Revert undoes an idle session's changes to its workdir, and is answered when that is done.
type Revert struct{}

func (Revert) decide(s *State, _ World) (events.Body, error) {
	switch {
	case s.Setup.Workdir == "":
		return nil, refusal.New(refusal.Conflict, "the session has a managed workspace, so it has changed no folder of yours; to go back to an earlier step, fork it")
	case s.Busy() || s.Stop != nil:
		return nil, refusal.New(refusal.Conflict, "the session is busy; wait until it is idle, or abort it")
	case s.Workdir.Unrecorded > 0 && s.Checkpoint == "":
		return nil, ErrUnrecorded
	}
	return when(!s.Workdir.Reverting, &events.RevertRequested{})
}

// RevertFiles carries out a revert. It can be run again after a crash.
type RevertFiles struct {
	untilDone
	Workdir, Checkpoint string
	// Partial says that the session's first changes were not recorded.
	Partial bool
}

func (s *State) revertFiles() RevertFiles {
	return RevertFiles{Workdir: s.Setup.Workdir, Checkpoint: s.Checkpoint, Partial: s.Workdir.Unrecorded > 0}
}

func (s *State) filesReverted(done *events.FilesReverted) {
	s.Workdir.Reverting = false
	if done.Checkpoint == "" {
		return
	}
	if s.noteChanges(nil, done.Checkpoint); done.Error == "" && len(done.Kept) == 0 {
		s.Changes = &events.Changes{}
	}
	if s.Goal != nil {
		s.Goal.Outdated = !s.Goal.Open()
	}
	s.Workdir.Note = excerpt.Marker + " The operator has reverted your earlier changes to the files. They are as they were before " +
		"your work, apart from the operator's own changes. Read a file again before you rely on it."
	if done.Error != "" {
		s.Workdir.Note += " The revert stopped part of the way."
	}
	for _, kept := range done.Kept[:min(len(done.Kept), maxKeptNoted)] {
		s.Workdir.Note += fmt.Sprintf("\nNot put back: %.200q", kept.Path)
	}
}

// watchWorkdir sees each message before it is applied.
func (s *State) watchWorkdir(e *events.MessageAdded) {
	switch m := e.Message; {
	case s.Setup.Workdir != "" && m.Role == events.RoleTool && m.Origin != events.OriginRuntime:
		if cmp.Or(e.Checkpoint, s.Checkpoint) == "" && s.sideEffectMayRun() {
			s.Workdir.Unrecorded = s.Seq
		}
	case s.Workdir.Note != "" && m.Origin == events.OriginRuntime && m.Text() == s.Workdir.Note:
		s.Workdir.Note = ""
	}
}
