// Package commands declares each thing that a node can be asked to do, once, as a
// row of [Table]. HTTP, the bus and their schema documents are all made from the
// rows, and know no command by name.
package commands

import "harness-node/client"

// Command is one row of the table.
type Command struct {
	// Name is the command's name on the bus and in the AsyncAPI document.
	Name    string
	Summary string
	// Role is the least that a caller needs. With Submitter, a caller of just that
	// role must also own the session or batch that the request names.
	Role  Role
	Route Route
	Bus   Bus
	Span  Span
	Handler
}

// Role is a level of trust. The zero value lets nobody in, so that a row cannot be public by oversight.
type Role = client.TokenRole

// The roles, which package client explains.
const (
	// Anyone needs no token.
	Anyone    Role = "anyone"
	Viewer         = client.RoleViewer
	Submitter      = client.RoleSubmitter
	Operator       = client.RoleOperator
	Admin          = client.RoleAdmin
)

// Route is where a command is found over HTTP.
type Route struct {
	Method, Path string
	// Status is that of a success.
	Status int
	// OperationID names the route in the OpenAPI document.
	OperationID string
}

// Bus says where a command is found over NATS. The zero value means "cmd." and its name.
type Bus struct {
	// Subject, if set, replaces the usual one.
	Subject string
	// AbsentBecause, if set, keeps the command off the bus.
	AbsentBecause string
}

// Subject returns what follows the node's prefix in the command's subject, if it has one.
func (c Command) Subject() (subject string, onBus bool) {
	switch {
	case c.Bus.AbsentBecause != "":
		return "", false
	case c.Bus.Subject != "":
		return c.Bus.Subject, true
	}
	return "cmd." + c.Name, true
}

// Span says how long a command may take. An interface needs to know, so that slow
// requests neither hold up quick ones nor keep a node from shutting down.
type Span int

// The spans.
const (
	// Quick is the default.
	Quick Span = iota
	// Slow commands do work that can take minutes.
	Slow
	// Watching commands only wait for something to happen, so ending them loses nothing.
	Watching
)
