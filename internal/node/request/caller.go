package request

import (
	"context"

	"harness-node/actors"
	"harness-node/client"
	"harness-node/internal/refusal"
)

// Caller is who a command comes from. The zero value may do nothing.
type Caller struct {
	Name string
	Role client.TokenRole
}

// The callers that have no named token.
var (
	// NodeCaller holds the node's own token.
	NodeCaller = Caller{"node", client.RoleAdmin}
	// BusCaller was let in by NATS, and has shown no token.
	BusCaller = Caller{"bus", client.RoleOperator}
)

type callerKey struct{}

// WithCaller returns a context whose commands are c's, and whose events say so.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return actors.WithSender(context.WithValue(ctx, callerKey{}, c), c.Name)
}

// CallerOf returns the zero Caller for what the node does by itself.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// Submitter is the owner of what c makes. Only a named token owns anything.
func (c Caller) Submitter() string {
	if c == NodeCaller || c == BusCaller {
		return ""
	}
	return c.Name
}

// CheckRole refuses a caller whose role is less than needed for a command.
func (c Caller) CheckRole(needed client.TokenRole, command string) error {
	if !c.Role.Covers(needed) {
		return refusal.New(refusal.Forbidden, "%s needs the role %s, and %q has the role %s", command, needed, c.Name, c.Role)
	}
	return nil
}

// OwnOnly reports whether c may steer only what it has submitted.
func (c Caller) OwnOnly() bool { return c.Role == client.RoleSubmitter }

// CheckOwner refuses a submitter that would steer what is another's. what is such as "batch night".
func (c Caller) CheckOwner(submitter, what string) error {
	if c.OwnOnly() && submitter != c.Name {
		return refusal.New(refusal.Forbidden, "%s was not submitted by %q, and a submitter may steer only its own", what, c.Name)
	}
	return nil
}

// KeyOf keeps a submitter's ids and idempotency keys apart from all others, none of which holds a control character.
func KeyOf(submitter, key string) string {
	if submitter == "" {
		return key
	}
	return "\x01" + submitter + "\x01" + key
}
