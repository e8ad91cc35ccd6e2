// Package background runs the jobs that a node does by itself, and ends them with the node.
package background

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"harness-node/internal/util/clock"
)

// Job does its work once. It returns soon after ctx ends.
type Job func(ctx context.Context) error

// Jobs is a group of running jobs. A job's failure is logged, and stops nothing.
type Jobs struct {
	ctx     context.Context
	cancel  context.CancelFunc
	log     *slog.Logger
	running sync.WaitGroup
}

// New returns an empty group. The caller must call Stop.
func New(log *slog.Logger) *Jobs {
	ctx, cancel := context.WithCancel(context.Background())
	return &Jobs{ctx: ctx, cancel: cancel, log: log}
}

// Once starts a job. If it fails, the log says what it was doing, such as "sweeping workspaces".
func (j *Jobs) Once(what string, job Job) {
	j.running.Go(func() { j.run(what, job) })
}

// Every starts a job now, and again each time that period has passed since it ended.
func (j *Jobs) Every(period time.Duration, what string, job Job) {
	j.running.Go(func() {
		for j.ctx.Err() == nil {
			j.run(what, job)
			_ = clock.Sleep(j.ctx, period) // it fails only at Stop, which ends the loop
		}
	})
}

func (j *Jobs) run(what string, job Job) {
	if err := job(j.ctx); err != nil && j.ctx.Err() == nil {
		j.log.Error(what+" failed", "error", err)
	}
}

// Stop ends every job, and waits until they have returned.
func (j *Jobs) Stop() {
	j.cancel()
	j.running.Wait()
}
