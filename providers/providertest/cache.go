package providertest

import (
	"regexp"
	"slices"
	"time"
)

// cacheEntry is a request that the server remembers.
type cacheEntry struct {
	prompt  []byte
	flex    bool
	life    time.Duration
	expires time.Time
}

var cacheMarks = regexp.MustCompile(`,"cache_control":\{[^}]*\}`)

// useCache splits a request's tokens as a prompt cache would. It reads the longest start
// that the request shares with one that has not expired, at the same service tier, and
// that renews the entry. Messages writes only when asked to, for five minutes or an hour.
// The other wires remember every request for half an hour, and report no write.
func (s *Server) useCache(req *Request) (usage Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	entry := cacheEntry{prompt: cacheMarks.ReplaceAll(req.Body, nil), flex: req.Flex, life: 30 * time.Minute}
	if req.Wire == Messages {
		if len(entry.prompt) == len(req.Body) {
			return Usage{Input: req.Tokens}
		}
		if entry.life = 5 * time.Minute; req.LongCache {
			entry.life = time.Hour
		}
	}
	shared := 0
	s.cache = slices.DeleteFunc(s.cache, func(old cacheEntry) bool {
		if !now.Before(old.expires) || old.flex != entry.flex {
			return !now.Before(old.expires)
		}
		n := commonStart(old.prompt, entry.prompt)
		shared = max(shared, n)
		return n > len(old.prompt)*9/10 && old.life <= entry.life // the new entry stands for it
	})
	entry.expires = now.Add(entry.life)
	s.cache = append(s.cache, entry)
	usage.CacheRead = min(req.Tokens, s.tokens(shared))
	if req.Wire == Messages {
		usage.CacheWrite = req.Tokens - usage.CacheRead
	} else {
		usage.Input = req.Tokens - usage.CacheRead
	}
	return usage
}

func commonStart(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
