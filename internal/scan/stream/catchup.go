package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
)

// Rounding is the most by which [Record.At] may be earlier than the date of a reply made at
// the same moment. DynamoDB rounds it down to the second, and the two come from different hosts.
const Rounding = 5 * time.Second

// catchUpListings is how many listings a shard is given to appear in, after the first.
const catchUpListings = 2

var errCaughtUp = errors.New("caught up")

// goal is how far a reader is from the moment that it is to catch up with.
type goal struct {
	until    time.Time // on the service's clock; zero for a reader with no goal
	listings int
	empty    map[string]int // the pages, by shard, that speak for its having got there
}

// saw notes a page's last record. One that is far behind shows that the empty pages were a gap.
func (g *goal) saw(id string, written time.Time, quiet int) {
	if written.After(g.until) {
		g.empty[id] = quiet
	} else if written.Before(g.until.Add(-Rounding)) {
		g.empty[id] = 0
	}
}

func (g *goal) reached(l *lineage, quiet int) bool {
	for id := range l.cursors {
		if g.empty[id] < quiet {
			return false
		}
	}
	return g.listings >= catchUpListings && len(l.strays) == 0
}

// CatchUp hands records to handle until it has read up to the moment of the reader's first CatchUp,
// which it returns by the service's clock. Later records may arrive too. A reader that has been used
// for it serves for nothing else.
//
// An open shard never says that it is caught up. Each is taken to be once it gives a later record, or
// [Options.Quiet] empty pages. A disabled stream gives [ErrClosed].
func (r *Reader) CatchUp(ctx context.Context, handle Handler) (time.Time, error) {
	l, err := r.list(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if r.goal.until.IsZero() {
		r.goal.until = l.at
	}
	if l.status == types.StreamStatusEnabled {
		err = r.run(ctx, l, handle)
	}
	switch {
	case errors.Is(err, errCaughtUp):
		return r.goal.until, nil
	case err == nil:
		err = fmt.Errorf("catch up with %s: %w", r.service.arn, ErrClosed)
	}
	return time.Time{}, err
}
