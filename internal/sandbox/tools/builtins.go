package tools

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
	"harness-node/tool"
)

// builtin is a tool that the node itself provides.
type builtin struct {
	spec events.ToolSpec
	run  func(*Runner, context.Context, jsontext.Value) (tool.Result, error)
}

var builtins = []builtin{
	{spec: events.ToolSpec{
		Name: "bash",
		Description: events.NewText("Run a command in a fresh shell, without stdin. timeout_s defaults to 600. " +
			"Its children die when it exits: for a server or long task set background, which returns a job ID."),
		Schema: schema(`"command":{"type":"string"},"timeout_s":{"type":"number"},"background":{"type":"boolean"}`, `"command"`),
	}, run: withArguments((*Runner).bash)},
	{spec: events.ToolSpec{
		Name:        "edit_file",
		Description: events.NewText("Replace old, which must occur exactly once in the file, with new."),
		Schema:      schema(`"path":{"type":"string"},"old":{"type":"string"},"new":{"type":"string"}`, `"path","old","new"`),
	}, run: withArguments((*Runner).editFile)},
	{spec: events.ToolSpec{
		Name:        "job",
		Description: events.NewText("Read a background job's new output, or stop it."),
		Schema:      schema(`"id":{"type":"string"},"action":{"type":"string","enum":["read","stop"]}`, `"id","action"`),
	}, run: withArguments((*Runner).job)},
	{spec: events.ToolSpec{
		Name:        "read_file",
		Description: events.NewText("Read a text file or image. offset is the first line, from 1; limit counts lines."),
		Schema:      schema(`"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"}`, `"path"`),
		ReadOnly:    true,
	}, run: withArguments((*Runner).readFile)},
	{spec: events.ToolSpec{
		Name:        "write_file",
		Description: events.NewText("Create or replace a file, and its folders."),
		Schema:      schema(`"path":{"type":"string"},"content":{"type":"string"}`, `"path","content"`),
	}, run: withArguments((*Runner).writeFile)},
}

func schema(properties, required string) jsontext.Value {
	return jsontext.Value(`{"type":"object","properties":{` + properties + `},"required":[` + required + `]}`)
}

// withArguments refuses an unknown argument, since ignoring "cwd" or "replace_all" would do the wrong thing.
func withArguments[A any](run func(*Runner, context.Context, A) (tool.Result, error)) func(*Runner, context.Context, jsontext.Value) (tool.Result, error) {
	return func(r *Runner, ctx context.Context, raw jsontext.Value) (tool.Result, error) {
		var args A
		if err := json.Unmarshal(raw, &args, json.RejectUnknownMembers(true)); err != nil {
			return tool.Result{}, explainArguments(err)
		}
		return run(r, ctx, args)
	}
}

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Bool: "true or false",
}

func explainArguments(err error) error {
	bad, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok || bad.JSONPointer == "":
		return errors.New("the arguments must be a JSON object, with each name once")
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("there is no argument %q", bad.JSONPointer.LastToken())
	default:
		return fmt.Errorf("%s must be %s", bad.JSONPointer.LastToken(), kindNames[bad.GoType.Kind()])
	}
}

func say(format string, args ...any) (tool.Result, error) {
	return tool.Result{Text: fmt.Sprintf(format, args...)}, nil
}

func refuse(format string, args ...any) (tool.Result, error) {
	return tool.Result{}, fmt.Errorf(format, args...)
}
