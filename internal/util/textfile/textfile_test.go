package textfile

import "testing"

func TestEveryWayOfSavingGivesTheSameText(t *testing.T) {
	for name, saved := range map[string]string{
		"plain":     "é\nb",
		"CRLF":      "é\r\nb",
		"BOM":       "\xef\xbb\xbfé\r\nb",
		"UTF-16 LE": "\xff\xfe\xe9\x00\r\x00\n\x00b\x00",
		"UTF-16 BE": "\xfe\xff\x00\xe9\x00\n\x00b",
	} {
		if got := Decode([]byte(saved)); got != "é\nb" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
