package ledger

import (
	"context"
	"slices"
	"strconv"

	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// WorkerPartitions returns the partitions that a worker writes. They hold neither
// the route nor the lease.
func WorkerPartitions() []string { return []string{journalPartition, reportsPartition} }

const reportsPartition = "workers"

// Round is the work that the holder of the lease has given out to workers.
type Round struct {
	// ID is random, and empty once the round is over.
	ID string `dynamodbav:"id"`
	// Generation is that of the lease.
	Generation int64 `dynamodbav:"generation"`
	// Active is the number of workers that share the capacity.
	Active int `dynamodbav:"active"`
}

func roundAddress() address { return address{"runner", "round"} }

// Round reads the latest round. It is zero if there has never been one.
func (l *Ledger) Round(ctx context.Context) (Round, error) {
	r, err := get[Round](ctx, l, roundAddress())
	if r == nil {
		return Round{}, err
	}
	return *r, nil
}

// SetRound replaces the round. If that is of a later lease, the error is [ErrLeaseLost].
func (l *Ledger) SetRound(ctx context.Context, r Round) error {
	return putUnlessOvertaken(ctx, l, roundAddress(), r, r.Generation)
}

// Report is one worker's account of a round, over all its invocations. It is for
// people and for pacing: checkpoints alone say what is done.
type Report struct {
	Round      string `dynamodbav:"round"`
	Generation int64  `dynamodbav:"generation"`
	Worker     int    `dynamodbav:"worker"`

	Read       int64   `dynamodbav:"read"`
	Written    int64   `dynamodbav:"written"`
	ReadUnits  float64 `dynamodbav:"readUnits"`
	WriteUnits float64 `dynamodbav:"writeUnits"`
	Waiting    string  `dynamodbav:"waiting,omitempty"`
	// Clean says that it has met no item that it cannot handle. Workers of the first release never say so.
	Clean bool `dynamodbav:"clean,omitempty"`
	// Finished says that the worker needs no more capacity.
	Finished bool `dynamodbav:"finished,omitempty"`
	// Collided says that it seems to have put two items at one key.
	Collided bool `dynamodbav:"twins,omitempty"`
	// Failure is why its last invocation failed, and Damaged that spill files were.
	Failure string `dynamodbav:"failure,omitempty"`
	Damaged bool   `dynamodbav:"damaged,omitempty"`
}

func reportAddress(worker int) address { return address{reportsPartition, strconv.Itoa(worker)} }

// Report reads a worker's report of a round, or returns an empty one.
func (l *Ledger) Report(ctx context.Context, round Round, worker int) (Report, error) {
	r, err := get[Report](ctx, l, reportAddress(worker))
	if r == nil || r.Round != round.ID {
		return Report{Round: round.ID, Generation: round.Generation, Worker: worker}, err
	}
	return *r, nil
}

// Reports returns the reports that have been made of a round.
func (l *Ledger) Reports(ctx context.Context, round string) ([]Report, error) {
	all, err := list[Report](ctx, l, reportsPartition)
	return slices.DeleteFunc(all, func(r Report) bool { return r.Round != round }), err
}

// SetReport replaces a worker's report. If that is of a later lease, the error is [ErrLeaseLost].
func (l *Ledger) SetReport(ctx context.Context, r Report) error {
	return putUnlessOvertaken(ctx, l, reportAddress(r.Worker), r, r.Generation)
}

func putUnlessOvertaken[T any](ctx context.Context, l *Ledger, a address, v T, generation int64) error {
	var b expr.Builder
	err := put(ctx, l, a, v, &b, expr.Or(b.Absent("generation"), b.Compare("generation", "<=", number(generation))))
	if conditionFailed(err) {
		return ErrLeaseLost
	}
	return err
}
