package nodetest

import (
	"fmt"
	"strings"

	"harness-node/events"
	"harness-node/providers/providertest"
)

// Obey is a scripted model that does what the last message says: "TOOL NAME ARGUMENTS" on
// a line is a call, and "HANG" never answers. As an evaluator it finds every goal met.
func Obey(r providertest.Request) providertest.Reply {
	last := r.Last()
	switch _, order, calls := strings.Cut(last.Text, "TOOL "); {
	case r.Purpose == string(events.PurposeEvaluation):
		return providertest.Reply{Text: "MET: it is done"}
	case r.Purpose == string(events.PurposeSummary):
		return providertest.Reply{Text: "They talked."}
	case strings.Contains(last.Text, "HANG"):
		return providertest.Reply{Text: "thinking", Hang: true}
	case calls:
		order, _, _ = strings.Cut(order, "\n")
		name, arguments, _ := strings.Cut(order, " ")
		return providertest.Reply{Calls: []providertest.Call{{Name: name, Arguments: arguments}}}
	case len(last.Results) > 0:
		return providertest.Reply{Text: "got " + last.Results[0].Text}
	}
	return providertest.Reply{Text: fmt.Sprintf("heard %d images", last.Images)}
}
