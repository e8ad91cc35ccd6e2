package bus

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/natsd"
	"harness-node/internal/util/must"
)

const documentPath = "../../../docs/asyncapi.json"

var update = flag.Bool("update", false, "write docs/asyncapi.json anew")

// published gives the schema of each message in the file, which is resolved when it is first needed.
var published = sync.OnceValue(func() map[string]func() *jsonschema.Resolved {
	// A JSON Schema keeps its definitions in another place than an AsyncAPI document.
	d := decode[document](bytes.ReplaceAll(must.Get(os.ReadFile(documentPath)), []byte("#/components/schemas/"), []byte("#/$defs/")))
	schemas := map[string]func() *jsonschema.Resolved{}
	for name, m := range d.Components.Messages {
		root := &jsonschema.Schema{AllOf: []*jsonschema.Schema{m.Payload}, Defs: d.Components.Schemas}
		schemas[name] = sync.OnceValue(func() *jsonschema.Resolved { return must.Get(root.Resolve(nil)) })
	}
	return schemas
})

func conforms(message string, data []byte) error {
	if err := published()[message]().Validate(decode[any](data)); err != nil {
		return fmt.Errorf("%.500s is no %s: %w", data, message, err)
	}
	return nil
}

func TestTheDocumentIsCurrent(t *testing.T) {
	want := append(must.Get(json.Marshal(describe(), json.Deterministic(true), jsontext.WithIndent(" "))), '\n')
	if *update {
		must.Get(0, os.WriteFile(documentPath, want, 0o644))
	}
	if !bytes.Equal(must.Get(os.ReadFile(documentPath)), want) {
		t.Error("docs/asyncapi.json is out of date: go test ./internal/api/bus -run TestTheDocumentIsCurrent -update")
	}
}

func TestTheDocumentDescribesWhatAnObserverSeesOfARun(t *testing.T) {
	l := newLab(t, embedded)
	observer := connect(t, l.Config, natsd.Observer)
	stored, live := l.subscribe(observer, "lab.events.>"), l.subscribe(observer, "lab.live.*")
	id := l.create()
	l.turn(id, strings.Repeat("Some words to fold. ", 500))
	l.turn(id, `TOOL bash {"command":"echo hello"}`)
	l.do("compact", object{"session_id": id, "keep_turns": 1})
	l.do("set_goal", object{"session_id": id, "condition": "done", "check": "true"})
	l.do("wait", object{"session_id": id, "until": "goal-done"})
	l.prompt(id, "HANG")
	l.OK(conforms("delta", must.Get(live.NextMsgWithContext(l.Ctx)).Data))
	last := must.Get(l.Prompt(l.Ctx, id, client.Text(strings.Repeat("\x01", 200_000)))).Seq

	seen := map[events.Type]bool{}
	for seq := uint64(1); seq < last; seq++ {
		msg := must.Get(stored.NextMsgWithContext(l.Ctx))
		l.OK(conforms("event", msg.Data))
		e := decode[events.Event](msg.Data)
		if seen[e.Body.Type()] = true; e.Seq != seq || msg.Subject != fmt.Sprintf("lab.events.%s.%s", id, e.Body.Type()) {
			t.Errorf("event %d came as %d on %s", seq, e.Seq, msg.Subject)
		}
	}
	l.OK(conforms("large_event", must.Get(stored.NextMsgWithContext(l.Ctx)).Data))
	for _, want := range []events.Type{"session.created", "message", "turn.end", "history.compacted", "goal.set", "goal.eval", "goal.achieved"} {
		if !seen[want] {
			t.Errorf("the run had no %s", want)
		}
	}
}
