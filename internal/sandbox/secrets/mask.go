package secrets

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// urlPassword names the mask of a password that is known only from its place in a URL.
const urlPassword = "password"

var (
	maskPattern = regexp.MustCompile(`\[masked:[\w.-]+\]`)
	notInMask   = regexp.MustCompile(`[^\w.-]+`)
)

func maskOf(name string) string {
	return "[masked:" + cmp.Or(notInMask.ReplaceAllString(name, "_"), "secret") + "]"
}

// Masks lists the masks that occur in text.
func Masks(text string) []string { return maskPattern.FindAllString(text, -1) }

// Uses reports whether Mask can put this mask in a text.
func (s *Set) Uses(mask string) bool {
	return mask == maskOf(urlPassword) || slices.ContainsFunc(s.secrets(), func(found secret) bool { return mask == maskOf(found.name) })
}

// span is a part of a text that is secret.
type span struct {
	start, end int
	name       string
}

// Mask replaces each secret in text, and each password in a URL, with [masked:NAME].
//
// The text may have been cut in the middle of a secret, by a limit or between two reads of
// a job. So the start of a secret is masked too where a cut follows it, and its end where one
// precedes it. A cut is either end of the text, a note in brackets on its own line, or an ellipsis.
func (s *Set) Mask(text string) string {
	var spans []span
	wide := strings.Contains(text, "\x00")
	for _, found := range s.secrets() {
		spans = append(spans, found.in(text)...)
		if wide && !found.weak { // as cat prints a file in UTF-16
			found.value = strings.Join(strings.Split(found.value, ""), "\x00")
			spans = append(spans, found.in(text)...)
		}
	}
	if spans = append(spans, passwordsInURLs(text)...); len(spans) == 0 {
		return text
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	var masked strings.Builder
	masked.Grow(len(text))
	done, masks := 0, map[string]string{}
	for _, at := range spans {
		if at.start >= done { // otherwise it overlaps the last, whose mask covers both
			if masks[at.name] == "" {
				masks[at.name] = maskOf(at.name)
			}
			masked.WriteString(text[done:at.start])
			masked.WriteString(masks[at.name])
		}
		done = max(done, at.end)
	}
	masked.WriteString(text[done:])
	return masked.String()
}

// in finds the secret in text, whole or cut.
func (s secret) in(text string) (spans []span) {
	if !hasRun(text, s.value, min(len(s.value), s.minPiece)) {
		return nil
	}
	if s.weak || len(s.value) <= s.minPiece {
		for at := range occurrences(text, s.value) {
			if end := at + len(s.value); !s.weak || assigns(text[:at], s.name) && endsValue(text[end:]) {
				spans = append(spans, span{at, end, s.name})
			}
		}
		return spans
	}
	add := func(start, end int) {
		if end-start >= 8 || end-start >= s.minPiece && !isWordOrNumber(text[start:end]) {
			spans = append(spans, span{start, end, s.name})
		}
	}
	for start := range occurrences(text, s.value[:s.minPiece]) {
		if strings.HasPrefix(text[start:], s.value) {
			spans = append(spans, span{start, start + len(s.value), s.name})
			continue
		}
		end := start + s.minPiece
		for end < len(text) && end-start < len(s.value) && text[end] == s.value[end-start] && !beginsWithCut(text[end:]) {
			end++
		}
		if beginsWithCut(text[end:]) {
			add(start, end)
		}
	}
	for start := range occurrences(text, s.value[len(s.value)-s.minPiece:]) {
		end := start + s.minPiece
		for start > 0 && end-start < len(s.value) && text[start-1] == s.value[len(s.value)-(end-start)-1] && !endsWithCut(text[:start]) {
			start--
		}
		if endsWithCut(text[:start]) {
			add(start, end)
		}
	}
	// One read of a job may hold nothing but the middle of a secret.
	if line, _, _ := strings.Cut(text, "\n"); len(line) >= s.minPiece && beginsWithCut(text[len(line):]) && strings.Contains(s.value, line) {
		add(0, len(line))
	}
	return spans
}

// hasRun reports whether n bytes in a row of text all occur in alphabet. It looks at each stretch
// from its end, so most text is ruled out by one byte in n, which is quicker than any search.
func hasRun(text, alphabet string, n int) bool {
	var member [256]bool
	for i := range len(alphabet) {
		member[alphabet[i]] = true
	}
	// The bytes from start up to checked are members.
	for start, checked := 0, 0; start+n <= len(text); {
		at := start + n
		for at > checked && member[text[at-1]] {
			at--
		}
		if at == checked {
			return true
		}
		start, checked = at, start+n
	}
	return false
}

// occurrences yields each offset of part in text, also where two overlap.
func occurrences(text, part string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; from++ {
			skip := strings.Index(text[from:], part)
			if from += skip; skip < 0 || !yield(from) {
				return
			}
		}
	}
}

func beginsWithCut(rest string) bool {
	return rest == "" || rest == "\n" || strings.HasPrefix(rest, "\n[") || strings.HasPrefix(rest, "...") || strings.HasPrefix(rest, "…")
}

func endsWithCut(before string) bool {
	return before == "" || strings.HasSuffix(before, "]\n") || strings.HasSuffix(before, "...") || strings.HasSuffix(before, "…")
}

// assigns reports whether before ends as in NAME=, NAME: or "NAME": ".
func assigns(before, name string) bool {
	const padding = " \t\"'`"
	before = strings.TrimRight(before, padding)
	sign := strings.TrimRight(before, "=:")
	return sign != before && strings.HasSuffix(strings.TrimRight(sign, padding), name)
}

func endsValue(rest string) bool { return rest == "" || !isAlphanumeric(rune(rest[0])) }

// passwordsInURLs finds the password in scheme://user:password@host, and the token in scheme://token@host.
func passwordsInURLs(text string) (spans []span) {
	const minToken = 20 // longer than users' names
	for at := range occurrences(text, "://") {
		start := at + len("://")
		authority := text[start:]
		if end := strings.IndexAny(authority, "/?# \t\r\n\"'`\\,"); end >= 0 {
			authority = authority[:end]
		}
		login := authority[:max(0, strings.LastIndexByte(authority, '@'))]
		user, password, _ := strings.Cut(login, ":")
		end := start + len(login)
		switch {
		case strings.Contains(login, "[masked:"):
		case len(user) >= minToken && (password == "" || password == "x-oauth-basic") && !isPlaceholder(user):
			spans = append(spans, span{start, start + len(user), urlPassword})
		case !isPlaceholder(password) && !strings.Contains(user, "["): // not an IPv6 address
			spans = append(spans, span{end - len(password), end, urlPassword})
		}
	}
	return spans
}
