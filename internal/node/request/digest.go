package request

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"harness-node/internal/refusal"
)

// Digest identifies the terms of a request that makes a session, so that its ID or key cannot
// be used for another. Digests are stored, so a request's new fields have to be omitted when zero.
func Digest[Terms any](terms Terms) string {
	sum := sha256.New()
	_ = json.MarshalWrite(sum, terms, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // it came as JSON
	return hex.EncodeToString(sum.Sum(nil)[:12])
}

// CheckRepeat refuses a request whose idempotency key has made a session from other terms.
// A session that was stored without a digest matches any.
func CheckRepeat(sessionID, stored, asked string) error {
	if stored != "" && stored != asked {
		return refusal.New(refusal.Conflict, "the idempotency key was used for a different request, which made session %s; use a new key", sessionID)
	}
	return nil
}
