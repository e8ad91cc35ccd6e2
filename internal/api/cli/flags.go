package cli

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"harness-node/events"
	"harness-node/goal"
)

// goalFlags adds a flag for each of a goal's terms but its condition. The node reads an
// empty check or a limit of 0 as none at all, which is not what someone who types one means.
func goalFlags(flags *pflag.FlagSet, terms *events.Goal) {
	flags.Func("check", "shell `command` that has to succeed for the goal to be achieved", func(s string) error {
		if terms.Check = s; s == "" {
			return errors.New("the command is empty")
		}
		return nil
	})
	flags.StringVar(&terms.Evaluator, "evaluator", "", "`model` that judges the goal, or \"none\" to let the check decide alone")
	limitFlags(flags, &terms.Limits)
}

func limitFlags(flags *pflag.FlagSet, limits *events.Limits) {
	count := func(name string, limit *int, usage string) {
		flags.Func(name, usage, func(s string) (err error) {
			if *limit, err = strconv.Atoi(s); err != nil || *limit < 1 {
				return errors.New("want a whole number above 0")
			}
			return nil
		})
	}
	count("max-turns", &limits.MaxTurns, fmt.Sprintf("pause after `N` turns in all (%d for a new goal)", goal.DefaultMaxTurns))
	count("max-steps", &limits.MaxSteps, fmt.Sprintf("pause after `N` model calls in all (%d for a new goal)", goal.DefaultMaxSteps))
	count("max-tokens", &limits.MaxTokens, "pause after `N` tokens in all, cached ones included")
	flags.Func("max-cost-usd", "pause after spending this many `dollars` in all", func(s string) error {
		usd, err := strconv.ParseFloat(s, 64)
		if limits.MaxCostUSD = usd; err == nil && usd > 0 && !math.IsInf(usd, 1) {
			return nil
		}
		return errors.New("want a number above 0, such as 2.50")
	})
	flags.Func("deadline", "pause at this `time` (07:30, 2030-01-31 07:30, RFC 3339) or after this long (8h, 90m)", func(s string) (err error) {
		limits.Deadline, err = parseDeadline(s, time.Now())
		return err
	})
}

func modelFlag(flags *pflag.FlagSet, model *string) {
	flags.StringVarP(model, "model", "m", "", "the `provider/model` to use")
}

// parseDeadline reads a duration from now, a time, or the next time that the clock shows HH:MM.
func parseDeadline(s string, now time.Time) (time.Time, error) {
	if d, err := time.ParseDuration(s); err == nil {
		return now.Add(d), nil
	}
	if clock, err := time.Parse("15:04", s); err == nil {
		t := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, now.Location())
		if !t.After(now) {
			t = t.AddDate(0, 0, 1)
		}
		return t, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(layout, strings.Replace(s, " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("want a duration such as 8h, or a time such as 07:30 or 2030-01-31T07:30:00Z")
}

// labelFlag adds --label, which may be repeated. Commas and quotes in a value are just text.
func labelFlag(flags *pflag.FlagSet, labels *map[string]string, usage string) {
	*labels = map[string]string{}
	flags.FuncP("label", "l", usage, func(s string) error {
		name, value, _ := strings.Cut(s, "=")
		if name == "" {
			return errors.New("want NAME=VALUE")
		}
		(*labels)[name] = value
		return nil
	})
}

// pathFlag adds a flag for a path, which it makes absolute.
func pathFlag(flags *pflag.FlagSet, path *string, name, usage string) {
	flags.Func(name, usage, func(s string) (err error) {
		if s == "" {
			return errors.New("the path is empty")
		}
		*path, err = filepath.Abs(s)
		return err
	})
}
