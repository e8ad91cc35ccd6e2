//go:build linux

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
)

type (
	request = providertest.Request
	reply   = providertest.Reply
	// script is the model. It keeps no state, since a crash makes a node ask again.
	script func(*fleet, request) reply
)

var done = reply{Text: "Done."}

func call(tool string, arguments settings) reply {
	return reply{Calls: []providertest.Call{{Name: tool, Arguments: string(must.Get(json.Marshal(arguments)))}}}
}

func bash(command string) reply { return call("bash", settings{"command": command}) }

// chat answers every request with a few words.
func chat(*fleet, request) reply { return done }

// stepTag finds the steps that a request tells of. A summary repeats the last, so the count outlasts a fold.
var stepTag = regexp.MustCompile(`step-(\d+)`)

func tag(step int) string { return "step-" + strconv.Itoa(step) }

func lastStep(r request) (last int) {
	for _, match := range stepTag.FindAllSubmatch(r.Body, -1) {
		last = max(last, must.Get(strconv.Atoi(string(match[1]))))
	}
	return last
}

// steps numbers the worker's replies from 1, and stands in for the summarizer and the evaluator.
func steps(work func(f *fleet, r request, step int) reply) script {
	return func(f *fleet, r request) reply {
		switch events.Purpose(r.Purpose) {
		case events.PurposeSummary:
			return reply{Text: "The work has come to " + tag(lastStep(r)) + "."}
		case events.PurposeEvaluation:
			return reply{Text: "MET: the work is done"}
		}
		step := lastStep(r) + 1
		answer := work(f, r, step)
		answer.Text = tag(step) + " " + answer.Text
		return answer
	}
}

// inOrder gives the replies one after the other, and then says that it is done.
func inOrder(replies ...reply) script {
	return steps(func(_ *fleet, _ request, step int) reply {
		if step <= len(replies) {
			return replies[step-1]
		}
		return done
	})
}

// ledger is a folder outside every workspace, which tools know as $LEDGER. What they
// write there is a side effect that no restore can take back.
type ledger struct{ dir string }

func newLedger(t *testing.T) ledger { return ledger{t.TempDir()} }

// record is a command that enters an effect, and the node that had it.
func record(effect string) string { return fmt.Sprintf(`echo "%s $NODE" >> "$LEDGER/effects"`, effect) }

// untilOpened is a command that lasts until the test opens the gate.
const untilOpened = `until test -e "$LEDGER/gate"; do sleep 0.1; done`

func (l ledger) open() { must.Do(os.WriteFile(filepath.Join(l.dir, "gate"), nil, 0o644)) }

func (l ledger) opened() bool {
	_, err := os.Stat(filepath.Join(l.dir, "gate"))
	return err == nil
}

// effects gives, for each effect, a node for every time that it happened.
func (l ledger) effects() map[string][]string {
	data, _ := os.ReadFile(filepath.Join(l.dir, "effects")) // the first effect makes it
	effects := map[string][]string{}
	for line := range strings.Lines(string(data)) {
		effect, node, _ := strings.Cut(strings.TrimSpace(line), " ")
		effects[effect] = append(effects[effect], node)
	}
	return effects
}

func (f *fleet) awaitEffect(effect string) {
	f.t.Helper()
	eventually(f.t, "the ledger has "+effect, func() bool { return len(f.ledger.effects()[effect]) > 0 })
}
