package workspace

import (
	"regexp"
	"sync"

	"harness-node/events"
	"harness-node/internal/refusal"
)

// Locate checks where a session asks to work, as Create does, but clones nothing.
// hasLogin says that repo holds a user name or a password, which the place does not.
func (m *Manager) Locate(workdir, repo string) (place events.Place, hasLogin bool, err error) {
	switch {
	case workdir != "" && repo != "":
		err = refusal.New(refusal.Invalid, "workdir: cannot be given together with repo")
	case workdir != "":
		place.Workdir, err = m.guard.check("workdir", workdir)
	case repo != "":
		var from source
		from, err = m.guard.parseRepo(repo)
		place.Repo, hasLogin = from.address, from.login != nil
	}
	return place, hasLogin, err
}

// passing matches what git, curl and ssh say of a server that is busy or out of reach.
var passing = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(returned error|HTTP):? (408|425|429|5\d\d)|could not resolve|temporary failure|failed to connect|` +
		`couldn't connect|unable to connect|connection (refused|reset|closed|timed out)|operation timed out|network is unreachable|` +
		`no route to host|empty reply|early EOF|unexpected disconnect|hung up unexpectedly|RPC failed|git took more than`)
})

// lasting matches the failures that no wait will mend, whatever other words they hold:
// that of a setup command, and a server's refusal.
var lasting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(setup|after): |\[(remote )?rejected\]|(returned error|HTTP):? (40[0-7]|413|422)`)
})

// MayPass reports whether a failure of git is one that a later try may not meet.
// A wrong password, or a repository that does not exist, is not.
func MayPass(err error) bool {
	return passing().MatchString(err.Error()) && !lasting().MatchString(err.Error())
}
