// Package secrets knows which values must reach neither a model nor the journal, and
// masks them in text.
package secrets

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Set holds secrets. It only grows, so a key that was rotated stays masked. The zero value
// is an empty set for a node, and all methods are safe for concurrent use.
type Set struct {
	// parent is the node's set, if this one is a session's.
	parent *Set

	mu sync.Mutex
	// all is only appended to, so a copy of the slice may be read without the lock.
	all   []secret
	known map[secret]bool
}

type secret struct {
	name, value string
	// weak says that the value also occurs in ordinary text. It is masked only after its name.
	weak bool
	// minPiece is the shortest piece of it that is masked beside a cut.
	minPiece int
}

// Whoever can see whether a piece is masked can guess a secret letter by letter. That costs
// nothing for a session's own secrets, which its commands can read. Of the node's, a piece
// is masked only if it is too long to guess.
const (
	minSessionPiece = 4
	minNodePiece    = 20
)

// ForSession returns a set that holds all that s does, now or later. It is for the
// secrets that one session's commands can read.
func (s *Set) ForSession() *Set { return &Set{parent: s} }

// Add makes value a secret. The name appears in its mask. A value that could be an
// ordinary word or number is masked only where it follows the name, as in NAME=value.
func (s *Set) Add(name, value string) {
	if value = strings.TrimSpace(value); isPlaceholder(value) {
		return
	}
	found := secret{name: name, weak: isOrdinary(value), minPiece: minNodePiece}
	if s.parent != nil {
		found.minPiece = minSessionPiece
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[secret]bool{}
	}
	for _, found.value = range forms(value) {
		if !s.known[found] {
			s.known[found], s.all = true, append(s.all, found)
		}
	}
}

// AddVariable adds what is secret in a variable, header or other named setting: the whole
// value if the name says so, and any password in a URL or a connection string.
func (s *Set) AddVariable(name, value string) {
	for _, found := range secretsOf(name, value) {
		s.Add(name, found)
	}
}

// AddEnvironment calls AddVariable for each NAME=VALUE.
func (s *Set) AddEnvironment(env []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		s.AddVariable(name, value)
	}
}

func (s *Set) secrets() []secret {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	own := s.all
	s.mu.Unlock()
	if len(own) == 0 {
		return s.parent.secrets()
	}
	return slices.Concat(own, s.parent.secrets())
}

var pieceBreak = regexp.MustCompile(`\\[nr]|[\s"',]`)

// forms lists the ways in which programs print a value: as it is, in a quoted string, in
// a URL, and, for such as a PEM key or "Bearer TOKEN", a line or a word at a time.
func forms(value string) []string {
	quoted := strconv.Quote(value)
	all := []string{value, quoted[1 : len(quoted)-1], url.QueryEscape(value), url.PathEscape(value)}
	for _, piece := range pieceBreak.Split(value, -1) {
		if len(piece) >= 16 && !isOrdinary(piece) && !strings.Contains(piece, "://") {
			all = append(all, piece)
		}
	}
	return all
}
