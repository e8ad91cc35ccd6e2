// Package demo is a small broken project, and the script of a model that repairs it.
package demo

import (
	"embed"
	"io/fs"
	"os"
	"strings"
	"sync"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/scripted"
)

// Window is small enough that the work does not fit in it.
const Window = 3072

// Goal is what the model is asked for. The project is in shell, so that the demo needs no compiler.
var Goal = events.Goal{Condition: "Fix invoice.sh: customers report wrong amounts", Check: "bash test.sh"}

//go:embed project
var files embed.FS

// WriteProject puts the broken project in dir.
func WriteProject(dir string) error {
	project, err := fs.Sub(files, "project")
	if err != nil {
		return err
	}
	return os.CopyFS(dir, project)
}

// step is one reply of the worker, and what a summary says once the model has got that far.
type step struct {
	say   string
	calls []events.Part
	recap string
}

func calls(parts ...events.Part) []events.Part { return parts }

func bash(command string) events.Part {
	return scripted.Call("bash", map[string]string{"command": command})
}

func read(path string) events.Part {
	return scripted.Call("read_file", map[string]string{"path": path})
}

func edit(path, old, with string) events.Part {
	return scripted.Call("edit_file", map[string]string{"path": path, "old": old, "new": with})
}

var steps = []step{
	{
		say:   "I'll read up on the project and try the money tests.",
		calls: calls(read("README.md"), read("money.sh"), read("test.sh"), bash("bash test.sh money")),
		recap: "invoice.sh prints the invoice for a CSV order, with helpers in money.sh. The tests are in test.sh.",
	},
	{
		say:   "705 cents prints as 7.5. The cents need two digits.",
		calls: calls(edit("money.sh", "%d.%d", "%d.%02d"), bash("bash test.sh money")),
		recap: "money() dropped the leading zero of the cents; that is fixed.",
	},
	{
		say:   "Fixed. All amounts are right now.",
		recap: "I reported success too early: the check failed on invoice/april.",
	},
	{
		say:   "I spoke too soon: April's total is short. I'll trace it.",
		calls: calls(read("invoice.sh"), read("orders/april.csv"), bash("bash -x invoice.sh orders/april.csv")),
		recap: "The trace for orders/april.csv never reaches its last row, the office chair.",
	},
	{
		say:   "The last row never shows up. March works, so what differs?",
		calls: calls(bash("bash -x invoice.sh orders/march.csv"), bash("tail -c 24 orders/*.csv | od -c")),
		recap: "april.csv, unlike march.csv, has no final newline.",
	},
	{
		say:   "April's file has no final newline, so the loop drops its last row.",
		calls: calls(edit("invoice.sh", "price; do", "price || [[ -n $item ]]; do"), bash("bash test.sh")),
		recap: "The read loop in invoice.sh now takes a last row that has no newline.",
	},
	{say: "Two bugs fixed: cents are padded, and the last row always counts."},
}

// Script returns a fresh model. It plays the same steps whatever the tools answer,
// so the check is all that stands between its claims and an achieved goal.
func Script() func(*providers.Request) []events.Part {
	var mu sync.Mutex
	done := 0
	return func(req *providers.Request) []events.Part {
		mu.Lock()
		defer mu.Unlock()
		switch req.Purpose {
		case events.PurposeSummary:
			var recaps []string
			for _, s := range steps[:done] {
				recaps = append(recaps, s.recap)
			}
			return []events.Part{events.TextPart(strings.Join(recaps, "\n"))}
		case events.PurposeEvaluation:
			return []events.Part{events.TextPart("MET: both causes are fixed, and no test was changed.")}
		}
		next := steps[min(done, len(steps)-1)]
		done = min(done+1, len(steps))
		return append([]events.Part{events.TextPart(next.say)}, next.calls...)
	}
}
