package console

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/fields"
	"harness-node/internal/util/must"
)

// fieldsPath is the one script that is not a static file.
const fieldsPath = Prefix + "js/fields.js"

// formField tells the page about a field that it has no code for.
type formField struct {
	Name  string `json:"name"`
	Label string `json:"label"`
	Hint  string `json:"hint"`
	// Kind says how it is typed: text, number, flag, lines or json.
	Kind    string `json:"kind"`
	Example string `json:"example,omitzero"`
}

// fieldsScript lists the declared fields of a submission and of a goal, so that
// a new one reaches the form and a session's details with no change to the page.
// It lists the causes too, since a search has to know them by the words that the page shows.
func fieldsScript() []byte {
	return fmt.Appendf(nil, "export const SUBMISSION_FIELDS = %s;\nexport const GOAL_FIELDS = %s;\nexport const NODE_CAUSES = %s;\n",
		formFields[client.Submission](), formFields[events.Goal](), must.Get(json.Marshal(events.Causes())))
}

func formFields[Request any]() []byte {
	var list []formField
	for _, f := range fields.Of(reflect.TypeFor[Request]()) {
		if f.Help != "" {
			// The help is that of a flag.
			hint := strings.NewReplacer("<N>", "this", "<", "", ">", "", "; repeat it for more", "").Replace(f.Help)
			field := formField{Name: f.Name, Label: f.Label(), Hint: strings.ToUpper(hint[:1]) + hint[1:]}
			field.Kind, field.Example = kindOf(f.Type)
			list = append(list, field)
		}
	}
	return must.Get(json.Marshal(list))
}

func kindOf(t reflect.Type) (kind, example string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t {
	case reflect.TypeFor[string]():
		return "text", ""
	case reflect.TypeFor[int]():
		return "number", ""
	case reflect.TypeFor[bool]():
		return "flag", ""
	case reflect.TypeFor[[]string]():
		return "lines", ""
	case reflect.TypeFor[[]events.File]():
		return "json", `[{"path": "a.txt", "text": "…"}]`
	}
	return "json", ""
}
