package approval

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Past these limits a script is not parsed, but searched word by word.
const (
	maxScriptBytes = 32 << 10
	maxNesting     = 4
)

var (
	// wrappers run a command that begins at one of their arguments.
	wrappers = strings.Fields("builtin chroot command doas env exec find flock ionice nice nohup npx parallel setsid ssh stdbuf sudo time timeout watch xargs")
	// shells run code that they are given as arguments or input.
	shells = strings.Fields("bash dash eval ksh sh ssh trap zsh")
)

// command is a simple command of a script.
type command struct {
	words []string
	// loose means that a program's name may stand at any word, not only the first.
	loose bool
}

// fromProgram returns the command's words from the first program that is wanted, or nil.
func (c command) fromProgram(wanted func(program string) bool) []string {
	if at := slices.IndexFunc(c.words, wanted); at == 0 || (at > 0 && c.loose) {
		return c.words[at:]
	}
	return nil
}

func oneOf(names []string) func(string) bool {
	return func(program string) bool { return slices.Contains(names, path.Base(program)) }
}

// commandsIn finds commands at any depth: in lists, pipes, functions and substitutions.
func commandsIn(script string, depth int) []command {
	if len(script) > maxScriptBytes || depth > maxNesting {
		return unparsed(script)
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return unparsed(script) // bash would still run the lines before the error
	}
	var found []command
	for node := range syntax.Preorder(file) {
		if statement, ok := node.(*syntax.Stmt); ok {
			found = append(found, commandsOf(statement, depth)...)
		}
	}
	return found
}

func unparsed(script string) []command {
	words := strings.FieldsFunc(script, func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|(){}<>`'\"\\", r) })
	return []command{{words, true}}
}

func commandsOf(statement *syntax.Stmt, depth int) []command {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return nil
	}
	var c command
	for _, word := range call.Args {
		c.words = append(c.words, unquoted(word.Parts))
	}
	c.loose = oneOf(wrappers)(c.words[0])
	found := []command{c}
	if shell := c.fromProgram(oneOf(shells)); shell != nil {
		for _, script := range codeFor(shell, statement.Redirs) {
			found = append(found, commandsIn(script, depth+1)...)
		}
	}
	return found
}

// codeFor returns what a shell may take as code: its arguments and its input.
func codeFor(argv []string, redirects []*syntax.Redirect) []string {
	var scripts []string
	if argv[0] == "eval" {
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
