package session

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"harness-node/internal/refusal"
)

// Receipt remembers which event an idempotency key caused, and for which command.
type Receipt struct {
	Key    string `json:"key"`
	Digest string `json:"digest,omitzero"`
	Seq    uint64 `json:"seq"`
}

// Digest identifies a command by its type and all its fields.
func Digest(command Command) (string, error) {
	name, data, err := EncodeCommand(command)
	sum := sha256.Sum256(append(data, name...))
	return hex.EncodeToString(sum[:8]), err
}

// Repeats gives the event that a key has already caused, or zero if the key is new.
// It refuses a key that came with another command, whose sender would otherwise be
// told of a success that is not its own. An event without a digest matches any command.
func (s *State) Repeats(key, digest string) (seq uint64, err error) {
	i := slices.IndexFunc(s.Receipts, func(r Receipt) bool { return r.Key == key })
	if i < 0 {
		return 0, nil
	}
	receipt := s.Receipts[i]
	if receipt.Digest != "" && receipt.Digest != digest {
		return 0, refusal.New(refusal.Conflict, "the idempotency key was used for a different request, which caused event %d; use a new key", receipt.Seq)
	}
	return receipt.Seq, nil
}
