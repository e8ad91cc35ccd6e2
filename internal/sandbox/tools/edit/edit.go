// Package edit replaces text in a file as a model asks for it. It forgives the differences
// that a model cannot see, and changes no byte outside a match. It does no I/O.
package edit

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// MaxBytes bounds a file, before and after an edit.
	MaxBytes = 64 << 20
	// maxSearchBytes bounds the files in which more than an exact match is looked for.
	maxSearchBytes = 4 << 20
	// maxListed is how many matches an error lists.
	maxListed = 20

	byteOrderMark = "\uFEFF"
)

var errEncoding = errors.New("it is not UTF-8, so characters outside ASCII would leave two encodings in it; " +
	"keep to ASCII and leave lines with \uFFFD alone, or change it with bash and iconv")

// Result is a file after an edit.
type Result struct {
	File  string
	Count int
	// Near says that old matched only but for its whitespace or quotes.
	Near bool
}

// span is a range of bytes in a text with LF line endings.
type span struct{ start, end int }

// Replace replaces the one match of old, which is not empty, or with all every match.
// It matches without regard to line endings, and the new text takes the ending in use where it lands.
func Replace(file, old, replacement string, all bool) (Result, error) {
	if strings.ContainsRune(file, 0) {
		return Result{}, errors.New("it is binary or UTF-16; change it with bash")
	}
	body := strings.TrimPrefix(file, byteOrderMark)
	text, old, replacement := toLF(body), toLF(old), toLF(replacement)
	var result Result
	find := exactFinder(text, old)
	if _, found := find(0); !found && len(text) <= maxSearchBytes {
		find, result.Near = nearFinder(text, old), true
	}
	if err := checkMatches(text, old, find, all); err != nil {
		return Result{}, err
	}

	var out strings.Builder
	out.WriteString(file[:len(file)-len(body)])
	legacy, quotes, endings := !utf8.ValidString(text), quotesIn(text), lineEndings{file: body}
	copied, done := 0, 0 // how far body and text have been dealt with
	for match, found := find(0); found; match, found = find(match.end) {
		matched, styled := text[match.start:match.end], replacement
		if result.Near {
			var ok bool
			if styled, ok = restyle(matched, old, replacement, quotes); !ok {
				return Result{}, fmt.Errorf("old is indented differently from the file. %s", showLines(text, lineAt(text, match.start), old))
			}
		}
		if legacy && wideRunes(styled) > wideRunes(matched) {
			return Result{}, errEncoding
		}
		start := advance(body, copied, match.start-done)
		out.WriteString(body[copied:start])
		out.WriteString(strings.ReplaceAll(styled, "\n", endings.at(start)))
		copied, done = advance(body, start, len(matched)), match.end
		if result.Count++; out.Len()+len(body)-copied > MaxBytes {
			return Result{}, fmt.Errorf("it would grow past the limit of %d bytes", MaxBytes)
		}
	}
	result.File = out.String() + body[copied:]
	return result, nil
}

// finder gives the first match that starts at or behind an offset.
type finder func(from int) (span, bool)

func exactFinder(text, old string) finder {
	return func(from int) (span, bool) {
		at := strings.Index(text[from:], old)
		return span{from + at, from + at + len(old)}, at >= 0
	}
}

// checkMatches refuses an edit with no match, or with several where one is wanted. Matches may overlap.
func checkMatches(text, old string, find finder, all bool) error {
	var lines []string
	for match, found := find(0); found; match, found = find(match.start + 1) {
		if all {
			return nil
		} else if len(lines) == maxListed {
			return fmt.Errorf("old occurs more than %d times, first at lines %s; add the lines around it, or set replace_all", maxListed, strings.Join(lines, ", "))
		}
		lines = append(lines, strconv.Itoa(lineAt(text, match.start)+1))
	}
	switch len(lines) {
	case 0:
		return notFound(text, old)
	case 1:
		return nil
	}
	return fmt.Errorf("old occurs %d times, at lines %s; add the lines around it, or set replace_all", len(lines), strings.Join(lines, ", "))
}

// lineAt counts from 0.
func lineAt(text string, offset int) int { return strings.Count(text[:offset], "\n") }

// wideRunes counts the characters that UTF-8 writes in several bytes.
func wideRunes(s string) (n int) {
	for _, r := range strings.ToValidUTF8(s, "") {
		if r >= utf8.RuneSelf {
			n++
		}
	}
	return n
}

func toLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// advance moves n bytes on from an offset in file, counting CRLF as one.
func advance(file string, offset, n int) int {
	for range n {
		if strings.HasPrefix(file[offset:], "\r\n") {
			offset++
		}
		offset++
	}
	return offset
}

// lineEndings tells the ending in use at rising offsets, and looks at each line once.
type lineEndings struct {
	file   string
	ending string
	// until is the offset from which ending no longer holds.
	until int
}

// at looks at the end of the line at offset, or of the one before if that has none.
func (l *lineEndings) at(offset int) string {
	if offset < l.until {
		return l.ending
	}
	end := offset + strings.IndexByte(l.file[offset:], '\n')
	if l.until = end + 1; end < offset {
		end, l.until = strings.LastIndexByte(l.file, '\n'), len(l.file)+1
	}
	if l.ending = "\n"; end > 0 && l.file[end-1] == '\r' {
		l.ending = "\r\n"
	}
	return l.ending
}
