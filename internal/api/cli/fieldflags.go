package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/pflag"

	"harness-node/events"
	"harness-node/goal"
	"harness-node/internal/util/fields"
	"harness-node/internal/util/strictjson"
)

// fieldFlags adds a flag for each field of a request that has a help tag, so
// that max_turns becomes --max-turns. The field's type decides how it is typed.
func fieldFlags[Request any](flags *pflag.FlagSet, request *Request) {
	whole := reflect.ValueOf(request).Elem()
	for _, f := range fields.Of(whole.Type()) {
		if f.Help == "" {
			continue
		}
		add := flags.Func
		if f.Type == reflect.TypeFor[bool]() || f.Type == reflect.TypeFor[*bool]() {
			add = flags.BoolFunc
		}
		add(flagName(f), flagUsage(f), func(typed string) error { return setField(f, f.In(whole), typed) })
	}
}

func flagName(f fields.Field) string { return cmp.Or(f.Flag, strings.ReplaceAll(f.Name, "_", "-")) }

func flagUsage(f fields.Field) string {
	usage := strings.NewReplacer("<", "`", ">", "`").Replace(f.Help)
	for _, term := range goal.Fields() {
		if preset := term.In(reflect.ValueOf(goal.Defaults)); term.Name == f.Name && !preset.IsZero() {
			usage += fmt.Sprintf(" (%v for a new goal)", preset)
		}
	}
	return usage
}

// setField reads a flag's value into its field. The node takes an empty check or
// a limit of 0 as not given, which is never what someone who types one means, so
// a field with a zero tag refuses them here.
func setField(f fields.Field, place reflect.Value, typed string) (err error) {
	nonZero := f.Zero != ""
	switch p := place.Addr().Interface().(type) {
	case *string:
		if *p = typed; nonZero && typed == "" {
			return errors.New("the value is empty")
		}
	case *int:
		if *p, err = strconv.Atoi(typed); nonZero && (err != nil || *p < 1) {
			return errors.New("want a whole number above 0")
		}
	case *float64:
		if *p, err = strconv.ParseFloat(typed, 64); nonZero && (err != nil || !(*p > 0) || math.IsInf(*p, 1)) {
			return errors.New("want a number above 0, such as 2.50")
		}
	case *time.Time:
		*p, err = parseDeadline(typed, time.Now())
	case **[]events.File:
		files, err := readFiles(typed)
		*p = new(append(events.Items(*p), files...))
		return err
	case **jsontext.Value:
		schema, err := readSchema(typed)
		*p = &schema
		return err
	case **[]string:
		if *p == nil {
			*p = new([]string)
		}
		return setField(f, place.Elem(), typed)
	case *[]string:
		// Each use of the flag adds an item, and an empty value gives a list without any.
		if *p == nil {
			*p = []string{}
		}
		if typed != "" {
			*p = append(*p, typed)
		}
	default:
		if strings.TrimSpace(typed) == "" {
			return errors.New("want JSON")
		}
		err = strictjson.Unmarshal([]byte(typed), p)
	}
	return err
}
