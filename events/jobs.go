package events

import "strings"

// JobsStopped follows an event that ended the session's background jobs, if any were running.
type JobsStopped struct {
	// Commands has the start of each job's command.
	Commands []string `json:"commands"`
}

// TypeJobsStopped names [JobsStopped].
const TypeJobsStopped Type = "jobs.stopped"

func (*JobsStopped) Type() Type { return TypeJobsStopped }

var _ = declare(func(e *JobsStopped, _ Event) []Note {
	return []Note{{Kind: NoteInfo, Title: "Background jobs stopped", Detail: strings.Join(e.Commands, "\n"), Minor: true}}
})
