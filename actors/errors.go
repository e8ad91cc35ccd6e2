package actors

import "harness-node/events"

// ElsewhereError says that another node has to take the command: the live Owner,
// or else the node named Pin.
type ElsewhereError struct {
	Owner events.NodeID
	Pin   string
}

func (e *ElsewhereError) Error() string {
	if e.Owner != "" {
		return "the session runs on node " + e.Owner.Name()
	}
	return "the session is pinned to node " + e.Pin
}
