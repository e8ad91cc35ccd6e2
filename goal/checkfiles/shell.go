package checkfiles

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// shell follows the commands of a script in order. It runs nothing, and takes every branch.
func (p *plan) shell(script string, at site) {
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(script, "\r\n", "\n")), "")
	if err != nil {
		for line := range strings.Lines(script) {
			p.command(strings.Fields(line), at)
		}
		return
	}
	(&walker{plan: p, at: at, variables: map[string]string{}}).walk(file)
}

type walker struct {
	*plan
	at        site
	variables map[string]string
}

func (w *walker) walk(node syntax.Node) { syntax.Walk(node, w.visit) }

// apart follows statements that run in a shell of their own.
func (w *walker) apart(consumed bool, statements ...*syntax.Stmt) {
	inner := *w
	inner.at.consumed = w.at.consumed || consumed
	for _, statement := range statements {
		inner.walk(statement)
	}
}

// passesOn are programs that show what is piped to them, and judge nothing.
var passesOn = set("tee tail head cat")

func (w *walker) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Subshell:
		w.apart(false, n.Stmts...)
		return false
	case *syntax.CmdSubst:
		w.apart(true, n.Stmts...)
		return false
	case *syntax.ProcSubst:
		w.apart(true, n.Stmts...)
		return false
	case *syntax.BinaryCmd:
		if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
			next, _ := n.Y.Cmd.(*syntax.CallExpr)
			w.apart(next == nil || len(next.Args) == 0 || !passesOn[next.Args[0].Lit()], n.X)
			w.apart(false, n.Y)
			return false
		}
	case *syntax.WordIter:
		for _, item := range n.Items {
			w.variables[n.Name.Value] = w.text(item.Parts)
		}
	case *syntax.Assign:
		if n.Name != nil && n.Value != nil {
			w.assign(n.Name.Value, w.text(n.Value.Parts))
		}
	case *syntax.Stmt:
		if call, ok := n.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			w.call(call, n.Redirs)
		}
	}
	return true
}

func (w *walker) assign(name, value string) {
	w.variables[name] = value
	if strings.HasSuffix(name, "PATH") {
		for dir := range strings.SplitSeq(value, ":") {
			w.searched[path.Join(w.at.dir, dir)] = true
		}
	}
}

func (w *walker) call(call *syntax.CallExpr, redirects []*syntax.Redirect) {
	var args []string
	for _, word := range call.Args {
		if text := w.text(word.Parts); len(args) == 0 { // a variable may hold a whole command
			args = strings.Fields(text)
		} else {
			args = append(args, text)
		}
	}
	if len(args) > 1 && (args[0] == "cd" || args[0] == "pushd") {
		if found := w.locate(args[1], w.at); len(found) > 0 {
			w.at.dir = found[0]
		} else if !path.IsAbs(args[1]) {
			w.at.dir = path.Join(w.at.dir, args[1])
		}
		w.searched[w.at.dir] = true
		return
	}
	at := w.at
	var inputs []string
	for _, r := range redirects {
		switch target := w.text(r.Word.Parts); {
		case r.Op == syntax.RdrIn:
			inputs = append(inputs, target)
		case r.Op == syntax.RdrOut && r.N == nil && !strings.HasPrefix(target, "/dev/") && path.Ext(target) != ".log":
			at.consumed = true
			w.products[path.Join(at.dir, target)] = true
		}
	}
	if w.command(args, at) {
		for _, input := range inputs {
			w.use(input, at)
		}
	}
}

// text is a word's value, as far as it can be known. What cannot is most often
// a folder, as in "$ROOT/test.sh" or "$(dirname "$0")/lib.sh", and so counts as ".".
func (w *walker) text(parts []syntax.WordPart) string {
	var out strings.Builder
	for _, part := range parts {
		value := "."
		switch part := part.(type) {
		case *syntax.Lit:
			value = strings.ReplaceAll(part.Value, `\ `, " ")
		case *syntax.SglQuoted:
			value = part.Value
		case *syntax.DblQuoted:
			value = w.text(part.Parts)
		case *syntax.ParamExp:
			if part.Param != nil && w.variables[part.Param.Value] != "" {
				value = w.variables[part.Param.Value]
			} else if part.Exp != nil && part.Exp.Word != nil && part.Exp.Op == syntax.DefaultUnsetOrNull {
				value = w.text(part.Exp.Word.Parts)
			}
		}
		out.WriteString(value)
	}
	return out.String()
}
