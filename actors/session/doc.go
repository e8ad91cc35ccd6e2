// Package session is the pure core of a session. It does no I/O, reads no clock and
// starts no goroutine; the actor in package actors does all of that on its word.
//
// Four functions hold the logic:
//
//   - [State.Apply] gives the state after an event, live and in replay alike.
//   - [State.Decide] turns a command into an event, or refuses it.
//   - [Next] says what to do now: record an event, run a task, or rest.
//   - [State.Settle] turns the outcome of a task into events.
//
// Only Apply changes a state, so whatever must outlast a crash has to be an event.
package session
