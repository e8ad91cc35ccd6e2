// Package session is a session's pure core.
package session

import "harness-node/actors"

// The core's names.
type (
	Command    = actors.Command
	Create     = actors.Create
	Status     = actors.Status
	Prompt     = actors.Prompt
	Compact    = actors.Compact
	PursueGoal = actors.PursueGoal
	ResumeGoal = actors.ResumeGoal
	PauseGoal  = actors.PauseGoal
	ClearGoal  = actors.ClearGoal
	Abort      = actors.Abort
	Signal     = actors.Signal
	Decide     = actors.Decide
	Report     = actors.Report
	Result     = actors.Result
	State      = actors.State
	World      = actors.World
	Gate       = actors.Gate
	Action     = actors.Action
	Record     = actors.Record
	Rest       = actors.Rest
)

// Its functions.
var (
	EncodeCommand = actors.EncodeCommand
	DecodeCommand = actors.DecodeCommand
	Thresholds    = actors.Thresholds
	Next          = actors.Next
)
