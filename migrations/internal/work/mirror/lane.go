package mirror

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/semaphore"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// lane reads and writes its keys one at a time.
type lane struct {
	// turn is held during requests, so a wait for it must end with its context.
	turn   *semaphore.Weighted
	mirror *Mirror
	number int
	// guard is empty while a write may still land.
	guard ledger.Guard
}

// ready makes sure that no earlier write of the lane can land after its next read.
func (l *lane) ready(ctx context.Context) (err error) {
	if l.guard == "" {
		l.guard, err = l.mirror.Lease.Raise(ctx, l.number, 1)
	}
	return err
}

// Write implements [job.Lane]. A success has moved the guard, so no attempt that
// went unanswered before it can land.
func (l *lane) Write(ctx context.Context, action types.TransactWriteItem) error {
	advance, next := l.mirror.Lease.Advance(l.number, l.guard)
	l.guard = ""
	_, err := l.mirror.Job.Pacer.Client().TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{advance, action}})
	if err == nil {
		l.guard = next
		return nil
	}
	if !ledger.ActionFailed(err, 0) && !ledger.ActionFailed(err, 1) {
		return err
	}
	if err := l.ready(ctx); err != nil {
		return err
	}
	return job.ErrReadAgain
}

// Names implements [job.Lane].
func (l *lane) Names() *job.Names { return &l.mirror.Names }

// Changing implements [job.Lane].
func (l *lane) Changing() { l.mirror.changes.Add(1) }
