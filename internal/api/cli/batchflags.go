package cli

import (
	"errors"
	"math"
	"strconv"

	"github.com/spf13/pflag"

	"harness-node/client"
)

func batchLimitFlags(flags *pflag.FlagSet, limits *client.BatchLimits) {
	flags.Func("batch-cost-usd", "the `dollars` that all the goals of the batch may spend together", func(text string) (err error) {
		if limits.MaxCostUSD, err = strconv.ParseFloat(text, 64); err == nil && limits.MaxCostUSD > 0 && !math.IsInf(limits.MaxCostUSD, 0) {
			return nil
		}
		return errors.New("must be a number above 0")
	})
	flags.Func("concurrency", "work on at most `N` goals of the batch at once", func(text string) (err error) {
		if limits.MaxConcurrent, err = strconv.Atoi(text); err == nil && limits.MaxConcurrent > 0 {
			return nil
		}
		return errors.New("must be a whole number above 0")
	})
}
