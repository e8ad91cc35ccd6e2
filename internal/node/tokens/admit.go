package tokens

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"strings"
	"time"

	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

const (
	// A secret is secretPrefix, 130 random bits, "_" and the token's name. That is too much to
	// guess, so a quick hash is enough. The prefix is for programs that look for leaked secrets.
	secretPrefix = "hnt_"
	// CheckEvery is how often a node should call EndRevoked.
	CheckEvery = 200 * time.Millisecond
)

var (
	errUnknown = refusal.New(refusal.Unauthorized, `the token is missing or wrong: send "Authorization: Bearer" with a named token, or over HTTP with the node's HARNESS_RUN_TOKEN`)
	errRevoked = refusal.New(refusal.Unauthorized, "the token has been revoked")
)

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func (r *Record) matches(hash string) bool {
	return r != nil && subtle.ConstantTimeCompare([]byte(r.Hash), []byte(hash)) == 1
}

// use lasts until its token is revoked.
type use struct {
	name  string
	valid context.Context
	end   context.CancelFunc
}

// Admit returns the context in which to run a request that came with a secret. It names
// the caller, and ends if the token is revoked. The caller must call done.
func (s *Service) Admit(ctx context.Context, secret string) (_ context.Context, done func(), err error) {
	rest, ours := strings.CutPrefix(secret, secretPrefix)
	_, name, _ := strings.Cut(rest, "_")
	if !ours || !namePattern.MatchString(name) {
		return nil, nil, errUnknown
	}
	hash, record := hashOf(secret), s.Records.Get(name)
	if !record.matches(hash) { // another node may have made it a moment ago
		if record, err = s.Records.Load(ctx, name); err != nil {
			return nil, nil, err
		}
	}
	if !record.matches(hash) {
		return nil, nil, errUnknown
	}
	fresh := &use{name: name}
	fresh.valid, fresh.end = context.WithCancel(context.Background())
	shared, _ := s.inUse.LoadOrStore(hash, fresh)
	ctx, cancel := context.WithCancelCause(request.WithCaller(ctx, request.Caller{Name: name, Role: record.Role}))
	stop := context.AfterFunc(shared.(*use).valid, func() { cancel(errRevoked) })
	return ctx, func() { stop(); cancel(nil) }, nil
}

// EndRevoked ends the streams and waits of the tokens that have been revoked, through any node.
func (s *Service) EndRevoked(context.Context) error {
	for hash, value := range s.inUse.Range {
		if u := value.(*use); !s.Records.Get(u.name).matches(hash.(string)) {
			s.inUse.Delete(hash)
			u.end()
		}
	}
	return nil
}
