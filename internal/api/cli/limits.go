package cli

import (
	"strconv"
	"time"

	"harness-node/events"
)

// raisedLimits returns flags that double each limit that a paused goal has
// reached, since resuming without them would pause again at once.
func raisedLimits(g *events.GoalStatus) (flags []string) {
	if g == nil || g.PauseReason != events.PauseBudget {
		return nil
	}
	raise := func(flag string, limit, used float64) {
		if limit > 0 && used >= limit {
			for limit <= used {
				limit *= 2
			}
			flags = append(flags, flag, strconv.FormatFloat(limit, 'f', -1, 64))
		}
	}
	raise("--max-turns", float64(g.MaxTurns), float64(g.Turns))
	raise("--max-steps", float64(g.MaxSteps), float64(g.Steps))
	raise("--max-tokens", float64(g.MaxTokens), float64(g.Tokens))
	raise("--max-cost-usd", g.MaxCostUSD, g.CostUSD)
	if !g.Deadline.IsZero() && time.Now().After(g.Deadline) {
		flags = append(flags, "--deadline", "1h")
	}
	return flags
}
