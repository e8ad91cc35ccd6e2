package edit

import (
	"regexp"
	"slices"
	"strings"
)

const blanks = " \t"

// nearFinder finds old but for its indentation, its trailing blanks and the shape of its quotes.
// A U+FFFD in old, which is how a model is shown a byte that is not UTF-8, matches such a byte.
func nearFinder(text, old string) finder {
	pattern, err := regexp.Compile(nearPattern(old))
	if err != nil || strings.TrimSpace(old) == "" { // only a pattern that is too large fails
		return func(int) (span, bool) { return span{}, false }
	}
	first, _, _ := strings.Cut(old, "\n")
	wholeLine := indentOf(first) != "" || isBlank(first)
	return func(from int) (span, bool) {
		// Searching on from the middle of some blanks would find the same place again.
		if wholeLine && from > 0 && text[from-1] != '\n' {
			rest := strings.IndexByte(text[from:], '\n')
			if rest < 0 {
				return span{}, false
			}
			from += rest + 1
		}
		at := pattern.FindStringIndex(text[from:])
		if at == nil {
			return span{}, false
		}
		return span{from + at[0], from + at[1]}, true
	}
}

// nearPattern lets old begin and end within a line, as an exact match may.
func nearPattern(old string) string {
	lines := strings.Split(old, "\n")
	for i, line := range lines {
		pattern := anyQuote.Replace(regexp.QuoteMeta(straighten(strings.Trim(line, blanks))))
		last := i == len(lines)-1
		if i > 0 && line != "" || indentOf(line) != "" && !isBlank(line) {
			pattern = `^[ \t]*` + pattern
		}
		if !last || !isBlank(line) && line != strings.TrimRight(line, blanks) {
			pattern += `[ \t]*$`
		}
		lines[i] = pattern
	}
	return "(?m)" + strings.Join(lines, `\n`)
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, blanks))] }

func isBlank(line string) bool { return indentOf(line) == line }

// restyle writes a replacement in the style of the text that old nearly matched. The lines
// that it leaves as they were in old stay as they are in the file. It reports false if the
// indentation differs by more than tabs for spaces, since that may change what code means.
func restyle(matched, old, replacement string, file quoteSet) (string, bool) {
	have, said, lines := strings.Split(matched, "\n"), strings.Split(old, "\n"), strings.Split(replacement, "\n")
	reindent, ok := indentStyle(have, said)
	if !ok {
		return "", false
	}
	var changed []int
	const used = "\n" // equal to no line
	unused := slices.Clone(said)
	for i, line := range lines {
		// A blank line at an end of the match is only a part of a line, so it can stand only at that end.
		if at := slices.Index(unused, line); at >= 0 && (!isBlank(line) || (at == 0) == (i == 0) && (at == len(said)-1) == (i == len(lines)-1)) {
			lines[i], unused[at] = have[at], used
		} else {
			lines[i], changed = reindent(indentOf(line))+strings.TrimLeft(line, blanks), append(changed, i)
		}
	}
	if !slices.Equal(quotesOf(matched), quotesOf(old)) {
		var removed, added []string
		for j, line := range have {
			if unused[j] != used {
				removed = append(removed, line)
			}
		}
		for _, i := range changed {
			added = append(added, lines[i])
		}
		added = strings.Split(requote(strings.Join(added, "\n"), strings.Join(removed, "\n"), file), "\n")
		for n, i := range changed {
			lines[i] = added[n]
		}
	}
	return strings.Join(lines, "\n"), true
}

// indentStyle finds the width of a tab at which the lines that the model said are indented
// like those that the file has, and returns what turns an indentation into the file's kind.
func indentStyle(have, said []string) (reindent func(string) string, ok bool) {
	var pairs [][2]string
	differ, tabs := false, false
	for i := range said {
		if !isBlank(said[i]) || i == len(said)-1 {
			pair := [2]string{indentOf(have[i]), indentOf(said[i])}
			pairs, differ, tabs = append(pairs, pair), differ || pair[0] != pair[1], tabs || strings.Contains(pair[0], "\t")
		}
	}
	if !differ {
		return func(indent string) string { return indent }, true
	}
	for _, tab := range []int{4, 2, 8, 3} {
		width := func(indent string) int { return len(indent) + strings.Count(indent, "\t")*(tab-1) }
		if slices.ContainsFunc(pairs, func(p [2]string) bool { return width(p[0]) != width(p[1]) }) {
			continue
		}
		return func(indent string) string {
			if i := slices.IndexFunc(pairs, func(p [2]string) bool { return p[1] == indent }); i >= 0 {
				return pairs[i][0]
			} else if !tabs {
				return strings.Repeat(" ", width(indent))
			}
			return strings.Repeat("\t", width(indent)/tab) + strings.Repeat(" ", width(indent)%tab)
		}, true
	}
	return nil, false
}
