package usergit

import (
	"regexp"
	"slices"
	"strings"
)

// setting is one line of a git configuration file.
type setting struct {
	header, section, key, value string
	// plain is false for a line that git might read in another way than this package does.
	plain bool
}

var (
	headerPattern = regexp.MustCompile(`^\[([A-Za-z0-9-]+)(?:\.[A-Za-z0-9.-]*|[ \t]+"(?:[^"\\]|\\.)*")?\]`)
	linePattern   = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9-]*)[ \t]*(?:=[ \t]*(.*))?$`)
	// valuePattern is what comes before a comment.
	valuePattern = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|\\.|[^"\\#;])*`)
	unquote      = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `"`, "")
)

// parse does not run git, since a folder on PATH may be an agent's to write.
func parse(text string) (settings []setting) {
	var header, section string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.Trim(line, " \t\r\n")
		if found := headerPattern.FindStringSubmatch(line); found != nil {
			header, section, line = found[0], strings.ToLower(found[1]), strings.TrimLeft(line[len(found[0]):], " \t")
		}
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		s := setting{header: header, section: section}
		if found := linePattern.FindStringSubmatch(line); found != nil {
			// Git cuts a name at a NUL, so that a subsection could pose as another key.
			s.key, s.value, s.plain = found[1], found[2], !strings.HasSuffix(line, `\`) && !strings.ContainsAny(header+line, "\x00\r")
		}
		settings = append(settings, s)
	}
	return settings
}

// name is the section and the key, without the subsection.
func (s setting) name() string { return s.section + "." + strings.ToLower(s.key) }

// String is the setting as the lines of a file.
func (s setting) String() string {
	if s.value == "" {
		return s.header + "\n\t" + s.key + "\n"
	}
	return s.header + "\n\t" + s.key + " = " + s.value + "\n"
}

func (s setting) text() string {
	return unquote.Replace(strings.TrimSpace(valuePattern.FindString(s.value)))
}

// programKeys name a program that git runs unasked, in whichever section.
var programKeys = strings.Fields("fsmonitor clean smudge process textconv command driver external pager editor sshcommand askpass helper program")

// harmlessNames run nothing. They cover what init, clone and everyday commands write.
var harmlessNames = strings.Fields(`
	core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.symlinks
	core.precomposeunicode core.autocrlf core.eol core.safecrlf core.sparsecheckout core.sparsecheckoutcone core.quotepath
	extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees index.sparse
	remote.fetch remote.push remote.tagopt remote.mirror remote.promisor remote.partialclonefilter remote.pushdefault
	branch.remote branch.pushremote branch.merge branch.rebase branch.description branch.vscode-merge-base submodule.active
	user.name user.email init.defaultbranch pull.rebase pull.ff push.default push.autosetupremote
	commit.gpgsign tag.gpgsign gc.auto advice.detachedhead lfs.repositoryformatversion lfs.access`)

// harmless reports whether a setting can stay, where ours says whether a work tree is the agent's to write.
func (s setting) harmless(ours func(path string) bool) bool {
	switch name := s.name(); name {
	case "remote.url", "remote.pushurl", "submodule.url":
		return s.plain && !strings.Contains(s.text(), "::") // which names a helper program
	case "core.worktree":
		return s.plain && ours(s.text())
	default:
		return s.plain && slices.Contains(harmlessNames, name)
	}
}

// harmlessPart returns the settings that can stay as a file, and whether that is all of them.
func harmlessPart(text string, ours func(path string) bool) (part string, whole bool) {
	whole = len(text) < maxFileBytes
	for _, s := range parse(text) {
		if s.harmless(ours) {
			part += s.String()
		} else {
			whole = false
		}
	}
	return part, whole
}
