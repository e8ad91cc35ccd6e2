package fields

import (
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"harness-node/internal/util/must"
)

type Inner struct {
	Count int       `json:"count,omitzero"`
	When  time.Time `json:"when,omitzero"`
}

type request struct {
	Inner
	Globs  []string       `json:"globs,omitzero"`
	Items  []Inner        `json:"items,omitzero"`
	Schema jsontext.Value `json:"schema,omitzero"`
	Cheap  *bool          `json:"cheap,omitzero"`
}

func decode(text string) (r request) {
	err := json.Unmarshal([]byte(text), &r)
	return must.Get(r, err)
}

func TestAnUpdateReplacesWhatItGivesAndNothingElse(t *testing.T) {
	const base = `{"count":1,"when":"2030-01-01T00:00:00Z","globs":["a"],"items":[{"count":1}],"schema":{"a":1},"cheap":true}`
	const emptied = `{"count":2,"when":"2031-01-01T00:00:00Z","globs":[],"items":[{"count":2}],"schema":{},"cheap":false}`
	for update, want := range map[string]string{
		`{}`: base,
		`{"count":0,"globs":null,"when":"0001-01-01T01:00:00+01:00"}`: base,
		emptied: emptied,
	} {
		if got := string(must.Get(json.Marshal(Overlay(decode(base), decode(update))))); got != want {
			t.Errorf("%s gave %s, want %s", update, got, want)
		}
	}
}

func TestAnEmptyListIsGiven(t *testing.T) {
	if got := Given(decode(`{"count":3,"globs":[]}`)); !slices.Equal(got, []string{"count", "globs"}) {
		t.Errorf("got %v", got)
	}
}
