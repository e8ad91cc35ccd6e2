package usergit

import (
	"path/filepath"
	"regexp"
	"strings"
)

const todoFile = "rebase-merge/git-rebase-todo"

var execLine = regexp.MustCompile(`(?m)^\s*(x|exec)\s.*\n?`)

// unread stands for the commands in the part of a list that is too long to read.
const unread = "exec (unread)"

// rebaseCommands returns the lines that "git rebase --continue" would run in each git folder, but for some.
func (g *Guard) rebaseCommands(except map[string]string) map[string]string {
	commands := map[string]string{}
	for _, gitDir := range g.known.gitDirs {
		todo := read(filepath.Join(gitDir, todoFile))
		lines := execLine.FindAllString(todo, -1)
		if len(todo) == maxFileBytes {
			lines = append(lines, unread)
		}
		for _, line := range lines {
			if line == unread || !holdsLine(except[gitDir], line) {
				commands[gitDir] += strings.TrimSpace(line) + "\n"
			}
		}
	}
	return commands
}

func holdsLine(lines, line string) bool {
	return strings.Contains("\n"+lines, "\n"+strings.TrimSpace(line)+"\n")
}

// unfinishedRebases takes the agent's commands from the rebases that it leaves unfinished.
func (g *Guard) unfinishedRebases() (found []danger) {
	for gitDir, planted := range g.state.Planted {
		path := filepath.Join(gitDir, todoFile)
		todo := read(path)
		safe := execLine.ReplaceAllStringFunc(todo, func(line string) string {
			if holdsLine(planted, line) {
				return ""
			}
			return line
		})
		if safe != todo || len(todo) == maxFileBytes {
			found = append(found, danger{path, safe})
		}
	}
	return found
}
