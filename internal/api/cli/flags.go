package cli

import (
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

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
