package approval

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Past these limits a script counts as unreadable.
const (
	maxScriptBytes = 128 << 10
	maxNesting     = 4
	maxCommands    = 4096
)

var (
	// wrappers run a command that begins at one of their arguments.
	wrappers = strings.Fields("builtin chroot command doas env exec find flock ionice nice nohup npx parallel setsid stdbuf sudo time timeout watch xargs")
	// shells run code that they are given as arguments or input.
	shells = strings.Fields("bash dash eval ksh sh ssh trap zsh")
)

// commands are the simple commands found anywhere in some scripts.
type commands struct {
	all        [][]string
	unreadable bool
}

func programOf(argv []string) string { return path.Base(argv[0]) }

func (c *commands) addScript(script string, depth int) {
	if len(script) > maxScriptBytes || depth > maxNesting || len(c.all) > maxCommands {
		c.unreadable = true
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		c.unreadable = true
		return
	}
	for node := range syntax.Preorder(file) {
		if statement, ok := node.(*syntax.Stmt); ok {
			c.addStatement(statement, depth)
		}
	}
}

func (c *commands) addStatement(statement *syntax.Stmt, depth int) {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return
	}
	argv := make([]string, len(call.Args))
	for i, word := range call.Args {
		argv[i] = unquoted(word.Parts)
	}
	starts := 1
	if slices.Contains(wrappers, programOf(argv)) {
		starts = len(argv)
	}
	for i := range starts {
		c.all = append(c.all, argv[i:])
		if slices.Contains(shells, programOf(argv[i:])) {
			for _, script := range codeFor(argv[i:], statement.Redirs) {
				c.addScript(script, depth+1)
			}
		}
	}
}

// codeFor returns what a shell may take as code: its arguments and its input.
func codeFor(argv []string, redirects []*syntax.Redirect) []string {
	var scripts []string
	if programOf(argv) == "eval" {
		scripts = append(scripts, strings.Join(argv[1:], " "))
	} else {
		scripts = append(scripts, argv[1:]...)
	}
	for _, r := range redirects {
		if r.Hdoc != nil {
			scripts = append(scripts, unquoted(r.Hdoc.Parts))
		} else if r.Op == syntax.WordHdoc {
			scripts = append(scripts, unquoted(r.Word.Parts))
		}
	}
	return scripts
}

// unquoted is a word without its quotes and backslashes. What only running it could tell becomes "$_".
func unquoted(parts []syntax.WordPart) string {
	var word strings.Builder
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			word.WriteString(strings.ReplaceAll(p.Value, `\`, ""))
		case *syntax.SglQuoted:
			word.WriteString(p.Value)
		case *syntax.DblQuoted:
			word.WriteString(unquoted(p.Parts))
		default:
			word.WriteString("$_")
		}
	}
	return word.String()
}
