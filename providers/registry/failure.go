package registry

import (
	"context"
	"errors"
	"net/http"
	"time"

	"harness-node/providers"
)

// Failure is how a model's last call went wrong.
type Failure struct {
	Message string
	At      time.Time
}

// LastFailure is zero unless the last call that says anything about the model has failed.
func (r *Registry) LastFailure(model string) Failure {
	if m, err := r.model(model); err == nil {
		if failure := m.failure.Load(); failure != nil {
			return *failure
		}
	}
	return Failure{}
}

// noteOutcome passes over a call that was cancelled, or refused for what that one request held.
func (m *model) noteOutcome(ctx context.Context, err error) {
	if err == nil {
		m.failure.Store(nil)
	} else if failed, ok := errors.AsType[*providers.Error](err); ok && ctx.Err() == nil && concernsEveryCall(failed) {
		m.failure.Store(&Failure{Message: failed.Message, At: time.Now().UTC()})
	}
}

func concernsEveryCall(err *providers.Error) bool {
	return err.Class == providers.Transient || err.Class == providers.Slow || err.Class == providers.Quota ||
		err.Class == providers.Permanent && err.Status >= http.StatusUnauthorized && err.Status <= http.StatusNotFound
}
