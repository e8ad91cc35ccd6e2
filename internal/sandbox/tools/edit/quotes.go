package edit

import (
	"slices"
	"strings"
	"unicode"
)

var (
	straighten = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`).Replace
	anyQuote   = strings.NewReplacer("'", "['‘’]", `"`, `["“”]`)
	// curls holds the opening and the closing form of each straight quote.
	curls = map[rune][2]rune{'\'': {'‘', '’'}, '"': {'“', '”'}}
)

const allQuotes = `'‘’"“”`

// quoteSet holds the kinds of quote that a file uses.
type quoteSet map[rune]bool

func quotesIn(text string) quoteSet {
	set := quoteSet{}
	for _, r := range allQuotes {
		set[r] = strings.ContainsRune(text, r)
	}
	return set
}

func isQuote(r rune) bool { return strings.ContainsRune(allQuotes, r) }

func quotesOf(text string) []rune {
	return slices.DeleteFunc([]rune(text), func(r rune) bool { return !isQuote(r) })
}

// requote gives the quotes of added lines the shapes of those in the lines that they replace.
// Where the two do not pair up, a quote changes only if that cannot break code: it is
// curled in a file that has no straight ones or within a word, and straightened in a file
// that has no curly ones.
func requote(added, removed string, file quoteSet) string {
	runes, before := []rune(added), quotesOf(removed)
	paired := straighten(string(before)) == straighten(string(quotesOf(added)))
	for i, r := range runes {
		if !isQuote(r) {
			continue
		}
		straight := rune(straighten(string(r))[0])
		opening, closing := curls[straight][0], curls[straight][1]
		inWord := i > 0 && i+1 < len(runes) && unicode.IsLetter(runes[i-1]) && unicode.IsLetter(runes[i+1])
		switch {
		case paired:
			runes[i], before = before[0], before[1:]
		case !file[opening] && !file[closing]:
			runes[i] = straight
		case r == '\'' && inWord && slices.Contains(before, closing):
			runes[i] = closing
		case r != straight || file[straight]:
		case i == 0 || unicode.IsSpace(runes[i-1]) || strings.ContainsRune("([{“‘", runes[i-1]):
			runes[i] = opening
		default:
			runes[i] = closing
		}
	}
	return string(runes)
}
