package actors

import "context"

type senderKey struct{}

// WithSender returns a context whose commands come from name, which their events record as By.
func WithSender(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, senderKey{}, name)
}

// Sender is the name that WithSender gave. It is empty for the runtime's own commands.
func Sender(ctx context.Context) string {
	name, _ := ctx.Value(senderKey{}).(string)
	return name
}
