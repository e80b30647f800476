package mirror

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/semaphore"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// lane reads and writes its share of the keys, one at a time. Each write is a transaction that also
// advances the lane's guard, an item in the ledger. So once the guard has moved on, no earlier
// write of the lane can land, however late it arrives.
type lane struct {
	// turn is the lane's lock. It is held during requests, so waiting for it must be cancellable.
	turn   *semaphore.Weighted
	mirror *Mirror
	number int
	// guard is the guard's value, or empty while the outcome of the last write is unknown.
	guard   ledger.Guard
	waiting queue
}

// ready raises the guard if a write may still land, so that none can after the lane's next read.
func (l *lane) ready(ctx context.Context) (err error) {
	if l.guard == "" {
		l.guard, err = l.mirror.Lease.Raise(ctx, l.number, 1)
	}
	return err
}

// Write implements [job.Lane]. A success has moved the guard, so no attempt that
// went unanswered before it can land.
func (l *lane) Write(ctx context.Context, actions ...types.TransactWriteItem) error {
	advance, next := l.mirror.Lease.Advance(l.number, l.guard)
	l.guard = ""
	actions = append([]types.TransactWriteItem{advance}, actions...)
	_, err := l.mirror.Job.Pacer.Client().TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: actions})
	if err == nil {
		l.guard = next
		return nil
	}
	failed := false
	for i := range actions {
		failed = failed || ledger.ActionFailed(err, i)
	}
	if !failed {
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
