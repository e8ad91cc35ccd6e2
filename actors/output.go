package actors

import (
	"context"

	"harness-node/tool"
)

// load brings a result's long output into its Text. A node has only one such output in memory
// at a time, however many commands end together, so call done as soon as it is stored.
func (env *taskEnv) load(ctx context.Context, result tool.Result) (_ tool.Result, done func(), err error) {
	if result.Long == nil {
		return result, func() {}, nil
	}
	select {
	case env.longOutput <- struct{}{}:
	case <-ctx.Done():
		return result, nil, ctx.Err()
	}
	result.Text, result.Long = result.Whole(), nil
	return result, func() { <-env.longOutput }, nil
}
