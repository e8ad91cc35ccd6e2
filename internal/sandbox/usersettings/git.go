package usersettings

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// gitDefaults keeps housekeeping in the foreground: a detached git would be killed with its locks held.
const gitDefaults = `[user]
	name = harness-node agent
	email = agent@harness-node.invalid
[gc]
	autoDetach = false
[maintenance]
	autoDetach = false
`

var gitKeys = strings.Fields(`
	user.name user.email init.defaultbranch core.autocrlf core.eol core.safecrlf core.whitespace core.quotepath
	pull.rebase pull.ff push.default push.autosetupremote fetch.prune merge.conflictstyle merge.ff
	rebase.autostash rebase.autosquash diff.algorithm diff.renames safe.directory`)

const maxIncludeDepth = 4

func (l *loader) git() {
	files := []string{l.inConfigDir("git/config"), "~/.gitconfig"}
	if global := l.getenv("GIT_CONFIG_GLOBAL"); global != "" {
		files = []string{global}
	}
	var all []entry
	for _, file := range files {
		all = append(all, l.gitEntries(file, 0)...)
	}
	config, ignore := gitDefaults, ""
	for _, e := range all {
		section, subsection, _ := strings.Cut(e.section, " ")
		switch name := strings.ToLower(section + "." + e.key); {
		case strings.HasSuffix(e.value, `\`): // it goes on in a line that is not copied
		case name == "core.excludesfile":
			ignore = strings.Trim(e.value, `"`)
		case name == "url.insteadof" && !strings.Contains(strings.TrimPrefix(strings.TrimPrefix(strings.Trim(e.value, `"`), "ssh://"), "git@"), "@"):
			// A rewrite to SSH is left out: without the user's keys it would break what works.
			if base := l.registry(subsection); base != "" {
				config += fmt.Sprintf("[url %q]\n\tinsteadOf = %s\n", base, e.value)
			}
		case slices.Contains(gitKeys, name) && subsection == "":
			config += fmt.Sprintf("[%s]\n\t%s = %s\n", section, e.key, e.value)
		}
	}
	if l.put(".gitignore_global", l.read(cmp.Or(ignore, l.inConfigDir("git/ignore")))); l.Files[".gitignore_global"] != "" {
		config += "[core]\n\texcludesFile = ~/.gitignore_global\n"
	}
	l.put(".gitconfig", config)
}

// gitEntries follows the includes that have no condition.
func (l *loader) gitEntries(file string, depth int) (all []entry) {
	for _, e := range entries(l.read(file), false) {
		if !strings.EqualFold(e.section+"."+e.key, "include.path") {
			all = append(all, e)
		} else if path := l.expand(strings.Trim(e.value, `"`)); depth < maxIncludeDepth {
			if !filepath.IsAbs(path) {
				path = filepath.Join(filepath.Dir(l.expand(file)), path)
			}
			all = append(all, l.gitEntries(path, depth+1)...)
		}
	}
	return all
}
