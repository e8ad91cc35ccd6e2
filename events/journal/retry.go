package journal

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/internal/util/clock"
)

const (
	attemptTimeout = 2 * time.Second
	// bulkTimeout is for one attempt at work that grows with the store: a purge or a listing.
	bulkTimeout = 15 * time.Second
	// retryFor outlasts a Raft election, which can take 15 s.
	retryFor = 20 * time.Second
	minPause = 10 * time.Millisecond
	maxPause = 200 * time.Millisecond
	// stoppedAfter is how long a lone server may be up without its stream. No election will bring that back.
	stoppedAfter = time.Second
)

// JetStream's error codes, where the client has no name for them.
const (
	codeAccountFull   jetstream.ErrorCode = 10002
	codeNoPeers       jetstream.ErrorCode = 10005
	codeServerFull    jetstream.ErrorCode = 10023
	codeStorageFull   jetstream.ErrorCode = 10047
	codeWrongLast     jetstream.ErrorCode = 10071
	codeStoreFailed   jetstream.ErrorCode = 10077
	codeNeedsMaxBytes jetstream.ErrorCode = 10113
	codeOffline       jetstream.ErrorCode = 10118
	codeWriteOngoing  jetstream.ErrorCode = 10164
)

// errInterrupted is a reply that lacks some of its parts.
var errInterrupted = errors.New("the reply was interrupted")

// retry repeats attempt, each time under timeout, for as long as its failure is one that
// an election or a reconnection can cure. After retryFor it gives up with ErrUnavailable.
//
// An attempt that timed out may still have taken effect. It must therefore be safe to
// repeat, or be fenced as in putAfter.
func (s *stream) retry(ctx context.Context, timeout time.Duration, attempt func(context.Context) error) error {
	start := time.Now()
	lastPresent := start
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		if err := ctx.Err(); err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, timeout)
		err := attempt(limited)
		cancel()
		// A cluster's new leader may deny a stream until it has caught up.
		denied := err != nil && s.replicated && hasCode(err, jetstream.JSErrCodeStreamNotFound)
		if err == nil || !transient(err) && !denied {
			return translateError(err)
		}
		if s.replicated || !errors.Is(err, nats.ErrNoResponders) {
			lastPresent = time.Now()
		}
		if time.Since(lastPresent) > stoppedAfter {
			return fmt.Errorf("%w: stream %s has stopped, as it does when its disk is full; see the NATS server's log", ErrUnavailable, s.name)
		}
		if time.Since(start) > retryFor {
			return fmt.Errorf("%w: stream %s has no leader or cannot be reached (%s)", ErrUnavailable, s.name, err.Error())
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// transient reports whether an election, a reconnection or a lull could cure err.
func transient(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		if full(err) || hasCode(err, jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount) {
			return false
		}
		// A write that is still being replicated may be our own, or may never commit.
		return api.Code == http.StatusServiceUnavailable || api.Code == http.StatusTooManyRequests || hasCode(err, codeOffline, codeWriteOngoing)
	}
	return slices.ContainsFunc(
		[]error{context.DeadlineExceeded, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, errInterrupted},
		func(passing error) bool { return errors.Is(err, passing) })
}

func full(err error) bool {
	if hasCode(err, codeStoreFailed) {
		return strings.Contains(err.Error(), "space") || strings.Contains(err.Error(), "exceeded")
	}
	return hasCode(err, codeAccountFull, codeServerFull, codeStorageFull)
}

// translateError turns JetStream's errors into ours.
func translateError(err error) error {
	switch {
	case err == nil:
		return nil
	case hasCode(err, codeWrongLast):
		return ErrFenced
	case hasCode(err, jetstream.JSErrCodeMessageNotFound):
		return ErrNotFound
	case full(err):
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}
