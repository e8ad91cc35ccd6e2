package events

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

const sessionIDPrefix = "ses_"

// NewSessionID returns a fresh session ID.
func NewSessionID() string { return formatSessionID(uuid.Must(uuid.NewV7())) }

// SessionIDFor returns the session ID that key always gives, which is what
// makes a repeated submission find its first session.
func SessionIDFor(key string) string {
	return formatSessionID(uuid.NewSHA1(uuid.NameSpaceOID, []byte(key)))
}

func formatSessionID(id uuid.UUID) string { return sessionIDPrefix + hex.EncodeToString(id[:]) }

// ValidSessionID reports whether id is well formed, and so safe in a subject or a path.
func ValidSessionID(id string) bool {
	digits, found := strings.CutPrefix(id, sessionIDPrefix)
	return found && len(digits) == hex.EncodedLen(len(uuid.Nil)) && strings.Trim(digits, "0123456789abcdef") == ""
}

// MessageID names the message that the event numbered seq holds.
func MessageID(seq uint64) string { return "msg_" + strconv.FormatUint(seq, 10) }

// MessageSeq is the inverse of MessageID.
func MessageSeq(id string) (seq uint64, ok bool) {
	digits, ok := strings.CutPrefix(id, "msg_")
	seq, err := strconv.ParseUint(digits, 10, 64)
	return seq, ok && err == nil && seq > 0
}

// CallID names the index-th tool call of the event numbered seq. Providers
// repeat their own IDs, and nine letters and digits is a form that all accept.
func CallID(seq uint64, index int) string {
	return fmt.Sprintf("c%06s%02s", strconv.FormatUint(seq, 36), strconv.FormatInt(int64(index), 36))
}

var callID = regexp.MustCompile(`^c[0-9a-z]{8}$`)

// IsCallID reports whether id has the form that CallID gives.
func IsCallID(id string) bool { return callID.MatchString(id) }

// ApprovalID names the approval of one call, across all sessions.
func ApprovalID(sessionID, callID string) string { return sessionID + "-" + callID }

// ApprovalSession returns the session that an approval belongs to.
func ApprovalSession(approvalID string) (sessionID string, ok bool) {
	sessionID, _, ok = strings.Cut(approvalID, "-")
	return sessionID, ok && ValidSessionID(sessionID)
}

// NodeID names one run of a node: its lasting name, "~", and a random suffix.
type NodeID string

// NewNodeID returns a fresh ID for the node called name.
func NewNodeID(name string) NodeID { return NodeID(name + "~" + rand.Text()[:8]) }

// Name is the part of the ID that lasts across restarts.
func (id NodeID) Name() string {
	name, _, _ := strings.Cut(string(id), "~")
	return name
}
