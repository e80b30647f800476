// Package stream reads a DynamoDB stream from a position that can be stored. Read stream.go first,
// then reader.go.
//
// Every change made after [Mark] returns is delivered at least once, and one item's changes arrive
// in order. Earlier changes may arrive too. If the stream no longer has the records to keep that
// promise, the reader stops with [ErrTrimmed].
//
// DynamoDB closes a shard every few hours, or splits it, and continues in child shards. A child is
// read only once its parent is finished (lineage.go), which keeps the changes in order.
package stream

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
)

var (
	// ErrTrimmed means that records after the position are gone, or may be. Only a new mark helps.
	ErrTrimmed = errors.New("the stream no longer holds every record after the position")
	// ErrClosed means that the stream is disabled. [Reader.Follow] returns it only after reading
	// all that is left.
	ErrClosed = errors.New("the stream is disabled")
	// ErrOpen means that the stream is still enabled, so [Reader.Drain] would never reach its end.
	ErrOpen = errors.New("the stream is still enabled")
	// ErrViewType means that the stream's records lack an image.
	ErrViewType = errors.New("the stream's view type is not NEW_AND_OLD_IMAGES")
)

// Client is the part of *dynamodbstreams.Client that reading needs. Its retryer is replaced on each call.
type Client interface {
	DescribeStream(context.Context, *dynamodbstreams.DescribeStreamInput, ...func(*dynamodbstreams.Options)) (*dynamodbstreams.DescribeStreamOutput, error)
	GetShardIterator(context.Context, *dynamodbstreams.GetShardIteratorInput, ...func(*dynamodbstreams.Options)) (*dynamodbstreams.GetShardIteratorOutput, error)
	GetRecords(context.Context, *dynamodbstreams.GetRecordsInput, ...func(*dynamodbstreams.Options)) (*dynamodbstreams.GetRecordsOutput, error)
}

// Record is one change to one item.
type Record struct {
	// Keys is the item's primary key. Old is nil for an insert, and New for a removal.
	Keys, Old, New map[string]types.AttributeValue
	// At is roughly when the change was made. It cannot order changes.
	At time.Time
}

// Handler takes a page of one shard's records, which is never empty. Pages of different shards are
// handled concurrently. The reader's position moves past a page only after its handler has returned
// nil.
type Handler func(ctx context.Context, page []Record) error

// Options tunes a reader. The zero value suits AWS.
type Options struct {
	// Poll is the time between the empty pages of an open shard, each of which is a billed call.
	// The default is a second. Backoff and the search for new shards scale with it.
	Poll time.Duration
	// Workers is the most pages, of up to 1 MB each, that are read or handled at once. The default is 32.
	Workers int
	// Quiet is how many empty pages [Reader.CatchUp] takes to mean that it has reached the newest
	// record of an open shard. The default is 100.
	Quiet int
	// Brisk makes [Reader.CatchUp] read those pages in a tenth of the time. It still crosses as long a
	// gap, but hardly waits for a record that lags.
	Brisk bool
}

func (o Options) withDefaults() Options {
	o.Poll, o.Workers, o.Quiet = cmp.Or(o.Poll, time.Second), cmp.Or(o.Workers, 32), cmp.Or(o.Quiet, 100)
	return o
}

// period returns the time from one empty page of an open shard to the next.
func (o Options) period() time.Duration {
	if o.Brisk {
		return o.Poll / 10
	}
	return o.Poll
}
