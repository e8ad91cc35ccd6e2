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
	// JSON says that the value is not a text, and is typed as JSON.
	JSON bool `json:"json"`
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
			hint := strings.NewReplacer("<", "", ">", "").Replace(f.Help)
			list = append(list, formField{f.Name, f.Label(), hint, f.Type.Kind() != reflect.String})
		}
	}
	return must.Get(json.Marshal(list))
}
