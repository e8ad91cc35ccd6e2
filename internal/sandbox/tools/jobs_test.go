//go:build unix

package tools

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAJobGivesItsFirstOutputAndItsEndIsToldOnce(t *testing.T) {
	l := newLab(t, Config{})
	started := l.ok("bash", args{"command": "echo listening; until [ -e go ]; do sleep 0.01; done; echo broke; exit 3", "background": true})
	id := regexp.MustCompile(`job_\w+`).FindString(started)
	if !strings.HasSuffix(started, "\nlistening\n["+id+" is running]") {
		t.Errorf("got %q", started)
	}
	put(t, l.path("go"), "")
	j, err := l.box.jobs.find(l.session.ID, id)
	must(t, err)
	<-j.done
	for _, want := range [][]string{{"Background job " + id + " has ended: exit code 3.\nIts last output:\n| broke"}, nil} {
		if got := l.call("read_file", args{"path": "go"}).Notes; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAJobThatCannotStartFailsItsCall(t *testing.T) {
	got := newLab(t, Config{}).call("bash", args{"command": "printf 'port in use'; exit 1", "background": true})
	if !got.IsError || !strings.Contains(got.Text, "port in use") || got.Notes != nil {
		t.Errorf("got %+v", got)
	}
}
