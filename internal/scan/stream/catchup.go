package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
)

// Rounding is how much earlier [Record.At] may be than the Date header of a reply made at the same
// moment. DynamoDB rounds it down to the second, and the two come from different hosts.
const Rounding = 5 * time.Second

// catchUpListings is how many more times the shards are listed, in case one was missing from the
// first listing.
const catchUpListings = 2

var errCaughtUp = errors.New("caught up")

// goal tracks whether [Reader.CatchUp] has reached the moment at which it was called.
type goal struct {
	until    time.Time      // on DynamoDB's clock; zero unless the reader is catching up
	listings int            // made since the first
	empty    map[string]int // by shard: the empty pages that suggest it has been read to its tip
}

// saw notes when a page's last record was written. A record after the goal shows that the shard is
// caught up. One well before it shows that earlier empty pages were only a gap in the shard.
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

// CatchUp hands records to handle until it has read up to the moment at which it was first called
// on this reader. It returns that moment, on DynamoDB's clock. Later records may arrive too. The
// reader cannot be used for Follow or Drain afterwards.
//
// An open shard never says that it is caught up. CatchUp assumes that it is once it gives a later
// record, or [Options.Quiet] empty pages. A disabled stream gives [ErrClosed].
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
