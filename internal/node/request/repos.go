package request

import (
	"regexp"
	"strings"
)

// remoteRepo matches a URL, or git's short form for SSH, as its scheme, its host and its path.
var remoteRepo = regexp.MustCompile(`^(\w+://|[\w.-]+@)(?:[^/]*@)?([^/:]+)(.*?)(?:\.git)?/*$`)

// RepoKey is the same for the spellings of one repository that people copy from a browser
// or a clone dialog: with or without a login, ".git" and a last slash. A folder stays as it is.
func RepoKey(repo string) string {
	if match := remoteRepo.FindStringSubmatch(repo); match != nil {
		return strings.ToLower(match[1]+match[2]) + match[3]
	}
	return repo
}
