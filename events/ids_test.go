package events

import (
	"strings"
	"testing"
)

func TestOnlyAWellFormedSessionIDIsValid(t *testing.T) {
	id := NewSessionID()
	if !ValidSessionID(id) || !ValidSessionID(SessionIDFor("key")) {
		t.Fatal("an ID that was made here is not valid")
	}
	bad := []string{"", "ses_", id + "0", id + "\n", id[:len(id)-1], "ses_" + strings.Repeat("A", 32)}
	for at := range len(id) {
		for _, c := range []string{".", "*", ">", "/", " ", "g", "\n", "\xff"} {
			bad = append(bad, id[:at]+c+id[at+1:])
		}
	}
	for _, id := range bad {
		if ValidSessionID(id) {
			t.Errorf("%q is valid", id)
		}
	}
}
