package secrets

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"harness-node/internal/util/textfile"
)

type variable struct{ name, value string }

var (
	// assignment also matches a line that is commented out, since the key in it often still works.
	assignment = regexp.MustCompile(`(?m)^[ \t#]*(?:(?:export|set|declare -x)[ \t]+|\$env:)?([A-Za-z_][\w.-]*)[ \t]*(?:[:?]?=|:[ \t])[ \t]*`)
	comment    = regexp.MustCompile(`(^|[ \t])#.*`)
	unescape   = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\n`, "\n", `\$`, `$`, `$$`, `$`)
)

// parseDotenv reads a .env file in any of its dialects, and skips the lines that it cannot read.
// Loaders disagree about escapes and comments, so a variable is listed once for each
// reading, and as the file spells it.
func parseDotenv(data []byte) []variable {
	found := variablesIn(textfile.Decode(data))
	if !utf8.Valid(data) { // in Latin-1, say: cat prints the bytes as they are
		found = append(found, variablesIn(string(data))...)
	}
	return found
}

func variablesIn(text string) (found []variable) {
	for _, at := range assignment.FindAllStringSubmatchIndex(text, -1) {
		name, rest := text[at[2]:at[3]], text[at[1]:]
		value, quoted := cutQuoted(rest)
		if !quoted {
			line, _, _ := strings.Cut(rest, "\n")
			value = strings.Trim(comment.ReplaceAllString(line, ""), " \t\r\"'")
			if strings.HasPrefix(line, "#") && text[at[1]-1] == '=' { // to a shell, that begins no comment
				value, _, _ = strings.Cut(strings.TrimSpace(line), " ")
			}
		}
		found = append(found, variable{name, value})
		if plain := unescape.Replace(value); plain != value {
			found = append(found, variable{name, plain})
		}
		if short, _, cut := strings.Cut(value, "#"); cut && !quoted {
			found = append(found, variable{name, short})
		}
	}
	return found
}

// cutQuoted returns what stands between the quotes with which text begins. It may span lines.
func cutQuoted(text string) (value string, ok bool) {
	if text == "" || !strings.ContainsAny(text[:1], "\"'`") {
		return "", false
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			// If more follows, this quote opens a later value, or stands inside this one.
			after, _, _ := strings.Cut(text[i+1:], "\n")
			return text[1:i], strings.Trim(comment.ReplaceAllString(after, ""), " \t\r;,") == ""
		}
	}
	return "", false
}
