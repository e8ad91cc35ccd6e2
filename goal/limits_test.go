package goal

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"harness-node/events"
	"harness-node/internal/util/fields"
	"harness-node/internal/util/must"
)

// with returns terms in which only the given field is set.
func with(f fields.Field) (terms events.Goal) {
	switch place := f.In(reflect.ValueOf(&terms).Elem()); {
	case f.Type == reflect.TypeFor[time.Time]():
		place.Set(reflect.ValueOf(time.Unix(1, 0)))
	case f.Type.Kind() == reflect.Slice:
		place.Set(reflect.MakeSlice(f.Type, 0, 0))
	case f.Type.Kind() == reflect.Pointer:
		place.Set(reflect.New(f.Type.Elem()))
	case f.Type.Kind() == reflect.Bool:
		place.SetBool(true)
	default:
		place.Set(reflect.ValueOf(1).Convert(f.Type))
	}
	return terms
}

func TestMergeDropsNoField(t *testing.T) {
	for _, f := range Fields() {
		terms := with(f)
		if !slices.Equal(fields.Given(terms), []string{f.Name}) {
			t.Fatalf("%s was not set", f.Name)
		}
		if !reflect.DeepEqual(Merge(events.Goal{}, terms), terms) || !reflect.DeepEqual(Merge(terms, events.Goal{}), terms) {
			t.Errorf("%s is lost", f.Name)
		}
	}
}

func TestEveryLimitSaysWhatZeroMeansAndIsShown(t *testing.T) {
	for _, f := range fields.Of(reflect.TypeFor[events.Limits]()) {
		if f.Type == reflect.TypeFor[time.Time]() {
			continue
		}
		var limits events.Limits
		place := f.In(reflect.ValueOf(&limits).Elem())
		if hasDefault := !f.In(reflect.ValueOf(Defaults.Limits)).IsZero(); !hasDefault && f.Zero != fields.ZeroRefused {
			t.Errorf(`%s: a 0 would silently mean no limit; tag it zero:"refused"`, f.Name)
		}
		if place.Set(reflect.ValueOf(1).Convert(f.Type)); events.DescribeLimits(limits) == "" {
			t.Errorf("%s is missing from DescribeLimits", f.Name)
		}
		place.Set(reflect.ValueOf(-1).Convert(f.Type))
		if err := Validate(events.Goal{Condition: "x", Limits: limits}, time.Now()); err == nil || !strings.HasPrefix(err.Error(), f.Name) {
			t.Errorf("%s of -1 gave %v", f.Name, err)
		}
	}
}

func TestEveryFieldIsInTheDocs(t *testing.T) {
	page := string(must.Get(os.ReadFile("../docs/goals.md")))
	for _, f := range Fields() {
		if !strings.Contains(page, "| `"+f.Name+"` |") {
			t.Errorf("docs/goals.md has no row for %s", f.Name)
		}
	}
}
