package workspace

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxGitFile bounds an index or a list of ignore rules that is read into memory.
const maxGitFile = 128 << 20

// ignorer says which files of a tree git ignores. It reads the rules itself, so that neither
// the agent's git settings nor a machine without git matter.
type ignorer struct {
	ctx   context.Context
	blobs blobs
	files tree
	// rules and folders are by folder, and tracked is read when a rule first matches.
	rules   map[name][]ignoreRule
	folders map[name]bool
	tracked map[name]string
	// err is the first failure to read a file.
	err error
}

type ignoreRule struct {
	pattern              string
	negated, foldersOnly bool
}

func newIgnorer(ctx context.Context, b blobs, files tree) *ignorer {
	return &ignorer{ctx: ctx, blobs: b, files: files, rules: map[name][]ignoreRule{}, folders: map[name]bool{".": false}}
}

// hides reports whether git sees no file at p.
func (g *ignorer) hides(p name) bool {
	if !g.files[p].isLeaf() {
		return true
	}
	if !g.excluded(p, false) {
		return false
	}
	if g.tracked == nil {
		if g.tracked = staged(g.read(".git/index")); g.tracked == nil {
			g.tracked = map[name]string{}
		}
	}
	return g.tracked[p] == ""
}

// excluded goes by the last rule that matches in the nearest folder that has one.
// Nothing in an excluded folder can be included again.
func (g *ignorer) excluded(p name, isFolder bool) bool {
	above, known := g.folders[p.parent()]
	if !known {
		above = g.excluded(p.parent(), true)
		g.folders[p.parent()] = above
	}
	for folder := p; !above && folder != "."; {
		folder = folder.parent()
		rest := strings.TrimPrefix(string(p), string(folder)+"/")
		for _, rule := range slices.Backward(g.rulesIn(folder)) {
			if (isFolder || !rule.foldersOnly) && doublestar.MatchUnvalidated(rule.pattern, rest) {
				return !rule.negated
			}
		}
	}
	return above
}

func (g *ignorer) rulesIn(folder name) []ignoreRule {
	rules, known := g.rules[folder]
	if !known {
		if folder == "." {
			rules = parseIgnoreRules(string(g.read(".git/info/exclude")))
		}
		rules = append(rules, parseIgnoreRules(string(g.read(name(path.Join(string(folder), ".gitignore")))))...)
		g.rules[folder] = rules
	}
	return rules
}

func (g *ignorer) read(p name) (data []byte) {
	if e := g.files[p]; e.Kind == kindFile && e.size() <= maxGitFile && g.err == nil {
		data, g.err = content(g.ctx, g.blobs, e)
	}
	return data
}

// plainBraces keeps doublestar from reading braces as alternatives, which git does not.
var plainBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

// parseIgnoreRules follows gitignore(5).
func parseIgnoreRules(text string) (rules []ignoreRule) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimRight(line, " \r\n"); strings.HasSuffix(line, `\`) {
			line += " "
		}
		if line == "" || line[0] == '#' {
			continue
		}
		var rule ignoreRule
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.foldersOnly = strings.CutSuffix(line, "/")
		if strings.HasSuffix(line, "/**") { // which matches what is in a folder, but not the folder
			line += "/*"
		}
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		if rule.pattern = plainBraces.Replace(strings.TrimPrefix(line, "/")); doublestar.ValidatePattern(rule.pattern) {
			rules = append(rules, rule)
		}
	}
	return rules
}
