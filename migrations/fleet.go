package migrations

import (
	"context"
	"errors"
	"math"

	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/executor"
	"github.com/keyshift-dev/keyshift/migrations/internal/tables"
)

// Storage holds the working files of comparisons, which hold the keys of items.
type Storage = spill.Storage

// Fleet has other processes do a runner's work on items. Package fanout has one that runs
// on Step Functions and Lambda.
//
// Its Size is the most tasks that its Run may be given. Run passes each task to
// [Runner.Work], all at once, and again for as long as its [Shift] says More. It returns when
// all have ended or failed, or when its context ends. The runner learns from the ledger what was done.
type Fleet = executor.Fleet

// Task is one worker's share of a scan or a comparison. It holds no item's data, and travels as JSON.
type Task = executor.Task

// Shift is how one call of [Runner.Work] ended.
type Shift struct {
	// More says that the task must be given again, after WaitSeconds.
	More        bool `json:"more"`
	WaitSeconds int  `json:"wait_seconds"`
}

// ErrRefused says that a worker must not do a task, so that trying again is no use.
var ErrRefused = executor.ErrRefused

// Work runs or resumes a task of another runner's [Fleet]. It stops at a checkpoint
// once ctx ends or the stage is paused, which can take 15 seconds, and then says More.
//
// The error is [ErrRefused] if that runner no longer holds the lease or has gone
// silent, if the route has moved on, or if this runner's history has another step.
func (r *Runner) Work(ctx context.Context, task Task) (shift Shift, failed error) {
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	_, err := r.do(ctx, 0, Limits{}, func(ctx context.Context, t *tables.Tables) error {
		switch failed = executor.Work(ctx, t.Call, task, halt); {
		case errors.Is(failed, executor.ErrPaused):
			shift, failed = Shift{true, int(math.Ceil(t.Waits.RunnerLease.Seconds()))}, nil
		case errors.Is(failed, bulk.ErrStopped):
			shift, failed = Shift{More: true}, nil
		}
		return nil
	})
	return shift, errors.Join(failed, err)
}
