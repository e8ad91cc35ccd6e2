package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
	"harness-node/internal/api/cli/term"
)

// failedToolLines is how much of a failed tool's output is shown.
const failedToolLines = 3

func (t *Transcript) message(seq uint64, added *events.MessageAdded) {
	switch m := added.Message; {
	case m.Summary:
	case m.Role == events.RoleAssistant:
		t.context, t.replyEnd = added.Context, seq
		t.reply(m)
	case m.Role == events.RoleTool:
		for _, part := range m.Parts {
			if part.IsError {
				t.failure(part)
			}
		}
	case m.Origin == events.OriginRuntime:
		t.note(term.Dim, "·", "Note to the model", m.Text())
	case m.Origin != events.OriginGoal:
		t.note(term.Blue, "›", "Prompt", m.Text())
	}
}

// failure prints the end of a failed call's output. If the reply made several calls, it says which.
func (t *Transcript) failure(result events.Part) {
	if i := slices.IndexFunc(t.calls, func(call events.ToolCall) bool { return call.ID == result.CallID }); i >= 0 && len(t.calls) > 1 {
		t.out.Printf("%s\n", t.callLine(term.Red, "✗", t.calls[i], t.width()))
	}
	t.tail(indent+indent, result.Content.String(), failedToolLines)
}

// Failure is a failed call and the end of its output, as plain lines of at most width.
func Failure(call events.ToolCall, result events.Part, width int) string {
	text, lines := term.Clip(term.Line(call.Name+" "+Gist(call.Arguments)), width), term.OutputLines(result.Content.String())
	for _, line := range lines[max(0, len(lines)-failedToolLines):] {
		text += "\n" + term.Clip(indent+"│ "+line, width)
	}
	return text
}

// reply prints the model's words and a line for each call, the last line with the gauge.
func (t *Transcript) reply(m events.Message) {
	var text strings.Builder
	var calls []events.ToolCall
	for _, part := range m.Parts {
		switch part.Type {
		case events.PartText:
			text.WriteString(part.Text.String())
		case events.PartToolCall:
			calls = append(calls, part.Call())
		}
	}
	t.calls = calls
	t.live.finish(text.String())

	gauge := t.gauge()
	room := t.width() - term.Width(gauge) - 1
	if len(calls) > 0 || t.live.column > room {
		t.live.endLine()
	}
	line := ""
	for i, call := range calls {
		if i > 0 {
			t.out.Printf("%s\n", line)
		}
		line = t.callLine(term.Cyan, "▸", call, room)
	}
	t.out.Printf("%s %s\n", term.Pad(line, room-t.live.column), gauge)
	t.live.column = 0

	switch m.Stop {
	case events.StopCutOff:
		t.note(term.Yellow, "!", "Reply cut off", "none of its calls run")
	case events.StopRefused:
		t.note(term.Yellow, "!", "Reply refused", "by the model or its filter")
	}
}

func (t *Transcript) callLine(style term.Style, symbol string, call events.ToolCall, width int) string {
	name := indent + term.Pad(t.out.Paint(style, symbol+" "+term.Line(call.Name)), len("> write_file")) + " "
	return name + term.Clip(term.Line(Gist(call.Arguments)), width-term.Width(name))
}

// Gist returns the argument that says most about a call, or else all of them.
func Gist(arguments jsontext.Value) string {
	var known struct {
		Command string `json:"command"`
		Path    string `json:"path"`
		Query   string `json:"query"`
	}
	_ = json.Unmarshal(arguments, &known) // other tools' arguments have other shapes
	return cmp.Or(known.Command, known.Path, known.Query, string(arguments))
}
