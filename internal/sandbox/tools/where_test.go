//go:build unix

package tools

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestWhereRunsNothingOfTheRepositorys(t *testing.T) {
	l := newLab(t, Config{})
	if where := l.box.Where(""); l.GitState(t.Context()) != "" || !strings.Contains(where, time.Now().Format("Started: 2006-")) {
		t.Errorf("without a repository: %s", where)
	}
	ends := func(want string) {
		t.Helper()
		if where := l.GitState(t.Context()); !strings.HasSuffix(where, "\nGit at the start: "+want) {
			t.Errorf("want %q in:\n%s", want, where)
		}
	}
	l.userGit(`echo '* filter=x' > .gitattributes; echo a > a; git add .; git commit -qm first; git checkout -qb fix/it
		for key in core.fsmonitor filter.x.clean filter.x.process core.pager; do git config $key 'touch .git/ran; cat'; done
		git config filter.x.required true; touch -t 200101010000 a
		mkdir -p .git/hooks; printf '#!/bin/sh\ntouch .git/ran' > .git/hooks/post-index-change; chmod +x .git/hooks/*`)
	ends("branch fix/it, clean")
	put(t, l.path("a"), "b\n")
	ends("branch fix/it, uncommitted changes")
	if _, err := os.Stat(l.path(".git/ran")); err == nil {
		t.Error("a program that the repository names was run")
	}
}

func TestWhereCanBeReplaced(t *testing.T) {
	const system = "Rules." + whereHeading + "This heading is the project's."
	where := newLab(t, Config{}).box.Where("")
	if got := WithWhere(WithWhere(system, where+" at first"), where); got != system+whereHeading+where {
		t.Errorf("got %q", got)
	}
}
