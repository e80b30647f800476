package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	"github.com/aws/smithy-go/middleware"
	smithytime "github.com/aws/smithy-go/time"
	"golang.org/x/time/rate"

	"github.com/keyshift-dev/keyshift/internal/jitter"
)

const (
	// listRate is half of DescribeStream's 10 calls a second, which other consumers need too.
	listRate = 5
	// attempts and callTimeout bound one call with its retries. The SDK sets no timeout of its own.
	attempts    = 20
	callTimeout = 3 * time.Minute
)

// service makes the calls on one stream, paced and retried.
type service struct {
	client  Client
	arn     string
	lists   *rate.Limiter
	retries func(*dynamodbstreams.Options)
}

func newService(client Client, arn string, poll time.Duration) *service {
	retryer := retry.NewStandard(func(o *retry.StandardOptions) {
		o.RateLimiter = ratelimit.None // Thousands of shards would empty a shared retry quota.
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return jitter.N(min(poll<<min(attempt, 7)/8, 8*poll) + 1), nil
		})
	})
	return &service{client, arn, rate.NewLimiter(listRate, listRate), func(o *dynamodbstreams.Options) {
		o.Retryer, o.RetryMaxAttempts = retry.AddWithMaxAttempts(retryer, attempts), 0
	}}
}

func call[In, Out any](ctx context.Context, s *service, op func(context.Context, *In, ...func(*dynamodbstreams.Options)) (*Out, error), in *In) (*Out, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	out, err := op(ctx, in, s.retries)
	if is[*types.TrimmedDataAccessException](err) || is[*types.ResourceNotFoundException](err) {
		return nil, fmt.Errorf("%w: %w", ErrTrimmed, err)
	}
	return out, err
}

func is[E error](err error) bool { return errors.As(err, new(E)) }

// serviceTime returns when a reply was made, on DynamoDB's clock, which also dates and trims the
// records. This machine's clock will not do: if it is slow, trimmed records would go unnoticed.
func serviceTime(reply middleware.Metadata) (time.Time, error) {
	if t, ok := awsmiddleware.GetServerTime(reply); ok {
		return t, nil
	}
	return time.Time{}, errors.New("a reply from DynamoDB Streams has no Date header: check that no proxy removes it")
}

// listing is all pages of one DescribeStream. It may miss new shards, and show closed ones as open.
type listing struct {
	at     time.Time // of the first page, as is the status
	status types.StreamStatus
	view   types.StreamViewType
	shards map[string]shard
}

type shard struct {
	parent string
	closed bool
}

func (s *service) list(ctx context.Context) (listing, error) {
	l := listing{shards: map[string]shard{}}
	for start := (*string)(nil); ; {
		if err := smithytime.SleepWithContext(ctx, s.lists.Reserve().Delay()); err != nil {
			return listing{}, err
		}
		out, err := call(ctx, s, s.client.DescribeStream, &dynamodbstreams.DescribeStreamInput{StreamArn: &s.arn, ExclusiveStartShardId: start})
		if err != nil {
			return listing{}, fmt.Errorf("list the shards of %s: %w", s.arn, err)
		}
		page := out.StreamDescription
		if start == nil {
			l.status, l.view = page.StreamStatus, page.StreamViewType
			if l.at, err = serviceTime(out.ResultMetadata); err != nil {
				return listing{}, err
			}
		}
		for _, sh := range page.Shards {
			closed := sh.SequenceNumberRange != nil && sh.SequenceNumberRange.EndingSequenceNumber != nil
			l.shards[aws.ToString(sh.ShardId)] = shard{aws.ToString(sh.ParentShardId), closed}
		}
		if start = page.LastEvaluatedShardId; start == nil {
			return l, nil
		}
	}
}

// seek returns an iterator, and when it was made.
func (s *service) seek(ctx context.Context, id string, kind types.ShardIteratorType, sequence *string) (*string, time.Time, error) {
	out, err := call(ctx, s, s.client.GetShardIterator, &dynamodbstreams.GetShardIteratorInput{
		StreamArn: &s.arn, ShardId: &id, ShardIteratorType: kind, SequenceNumber: sequence,
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	at, err := serviceTime(out.ResultMetadata)
	return out.ShardIterator, at, err
}

// page is one reply of GetRecords.
type page struct {
	records []types.Record
	next    *string // nil at the shard's end
	at      time.Time
}

// read returns the page at an iterator. Seeking to the end of a closed shard can give a nil
// iterator, which read treats as that end.
func (s *service) read(ctx context.Context, iterator *string) (page, error) {
	if iterator == nil {
		return page{}, nil
	}
	out, err := call(ctx, s, s.client.GetRecords, &dynamodbstreams.GetRecordsInput{ShardIterator: iterator})
	if err != nil {
		return page{}, err
	}
	at, err := serviceTime(out.ResultMetadata)
	return page{out.Records, out.NextShardIterator, at}, err
}

func (p page) last() *types.StreamRecord { return p.records[len(p.records)-1].Dynamodb }

func (p page) convert() ([]Record, error) {
	records := make([]Record, len(p.records))
	for i, from := range p.records {
		change, to := from.Dynamodb, &records[i]
		to.At = aws.ToTime(change.ApproximateCreationDateTime)
		var errs [3]error
		to.Keys, errs[0] = attributevalue.FromDynamoDBStreamsMap(change.Keys)
		if len(change.OldImage) > 0 {
			to.Old, errs[1] = attributevalue.FromDynamoDBStreamsMap(change.OldImage)
		}
		if len(change.NewImage) > 0 {
			to.New, errs[2] = attributevalue.FromDynamoDBStreamsMap(change.NewImage)
		}
		if err := errors.Join(errs[:]...); err != nil {
			return nil, fmt.Errorf("record %s: %w", aws.ToString(change.SequenceNumber), err)
		}
	}
	return records, nil
}
