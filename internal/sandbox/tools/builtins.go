package tools

import (
	"context"
	"fmt"

	"harness-node/tool"
)

// builtins are the tools that work in a session's workspace. Every request pays for their specs.
var builtins = []tool.Tool{
	tool.New("bash", "Run a command in a fresh shell, without stdin. timeout_s defaults to 600. "+
		"Its children die when it exits: for a server or long task set background, which returns a job ID.",
		onRunner((*running).bash)),
	tool.New("edit_file", "Replace old with new. old must occur once in the file, unless replace_all.",
		onRunner((*running).editFile)),
	tool.New("job", "Read a background job's new output, or stop it.",
		onRunner((*running).job)).WithSchema(jobSchema),
	tool.New("read_file", "Read a text file or image. offset is the first line, from 1; limit counts lines.",
		readFile).ReadOnly(),
	tool.New("write_file", "Create or replace a file, and its folders.",
		onRunner((*running).writeFile)),
}

const jobSchema = `{"type":"object","properties":{"id":{"type":"string"},"action":{"type":"string","enum":["read","stop"]}},"required":["id","action"]}`

// running is a session's Runner during one call.
type running struct {
	*Runner
	// touched are the paths in the workspace whose instructions bear on the call.
	touched []string
}

// runningKey finds it in the call's context. One tool value serves
// all sessions, and tool.Call is public, so it cannot carry a Runner.
type runningKey struct{}

func runnerOf(ctx context.Context) *running { return ctx.Value(runningKey{}).(*running) }

func onRunner[A any](method func(*running, context.Context, A) (tool.Result, error)) func(context.Context, tool.Call, A) (tool.Result, error) {
	return func(ctx context.Context, _ tool.Call, args A) (tool.Result, error) {
		return method(runnerOf(ctx), ctx, args)
	}
}

func say(format string, args ...any) (tool.Result, error) { return tool.Textf(format, args...), nil }

func refuse(format string, args ...any) (tool.Result, error) {
	return tool.Result{}, fmt.Errorf(format, args...)
}
