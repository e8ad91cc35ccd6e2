package term

import (
	"strings"
)

const (
	columnGap = "  "
	// minLastColumn keeps the last column readable on a narrow terminal.
	minLastColumn = 24
)

// Cell is text of any origin, with a look.
type Cell struct {
	Text  string
	Style Style
}

// Cells returns plain cells.
func Cells(texts ...string) []Cell {
	row := make([]Cell, len(texts))
	for i, text := range texts {
		row[i].Text = text
	}
	return row
}

// Table prints rows under a header. On a terminal, the last column is clipped to fit.
func (o *Output) Table(header []string, rows [][]Cell) {
	head := Cells(header...)
	for i := range head {
		head[i].Style = Dim
	}
	rows = append([][]Cell{head}, rows...)
	last := len(header) - 1
	widths := make([]int, last)
	for _, row := range rows {
		for i := range widths {
			widths[i] = max(widths[i], Width(Line(row[i].Text)))
		}
	}
	var b strings.Builder
	for _, row := range rows {
		var line string
		for i, width := range widths {
			line += Pad(o.Paint(row[i].Style, Line(row[i].Text)), width) + columnGap
		}
		text := Line(row[last].Text)
		if o.Terminal() {
			text = Clip(text, max(o.Width()-Width(line), minLastColumn))
		}
		b.WriteString(strings.TrimRight(line+o.Paint(row[last].Style, text), " ") + "\n")
	}
	o.Printf("%s", b.String())
}

// Field is a named value.
type Field struct {
	Name  string
	Value string
	Style Style
}

// Fields prints the fields that have a value, in full and aligned.
func (o *Output) Fields(fields []Field) {
	width := 0
	for _, f := range fields {
		if f.Value != "" {
			width = max(width, Width(f.Name))
		}
	}
	for _, f := range fields {
		name := f.Name
		for line := range strings.Lines(f.Value) {
			o.Printf("%s%s%s\n", Pad(o.Paint(Dim, name), width), columnGap, o.Paint(f.Style, Clean(strings.TrimRight(line, "\r\n"))))
			name = ""
		}
	}
}
