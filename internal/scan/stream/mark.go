package stream

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	smithytime "github.com/aws/smithy-go/time"
	"golang.org/x/sync/errgroup"
)

// markPages bounds the walk to a shard's newest record. Stopping early only makes the mark earlier.
const markPages = 1000

// Mark returns a position that is before every change made after it returns. It waits for a
// stream that is being enabled, and refuses one with [ErrClosed] or [ErrViewType].
func Mark(ctx context.Context, client Client, arn string, opts Options) (Position, error) {
	opts = opts.withDefaults()
	s := newService(client, arn, opts.Poll)
	l, err := awaitEnabled(ctx, s, opts)
	if err != nil {
		return Position{}, err
	}
	leaves := maps.Clone(l.shards)
	for _, sh := range l.shards {
		delete(leaves, sh.parent)
	}
	ids := slices.Collect(maps.Keys(leaves))
	newest := make([]string, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(opts.Workers)
	for i, id := range ids {
		if !leaves[id].closed {
			group.Go(func() (err error) {
				newest[i], err = s.newest(ctx, id)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return Position{}, fmt.Errorf("mark %s: %w", arn, err)
	}
	position := Position{arn, map[string]cursor{}}
	for i, id := range ids {
		position.cursors[id] = cursor{After: newest[i], Since: hourOf(l.at), OpenAt: hourOf(l.at), Done: leaves[id].closed}
	}
	return position, nil
}

func awaitEnabled(ctx context.Context, s *service, opts Options) (listing, error) {
	for {
		l, err := s.list(ctx)
		switch {
		case err != nil:
			return l, err
		case l.status == types.StreamStatusDisabling || l.status == types.StreamStatusDisabled:
			return l, fmt.Errorf("mark %s: %w", s.arn, ErrClosed)
		case l.view != types.StreamViewTypeNewAndOldImages:
			return l, fmt.Errorf("mark %s: %w but %s", s.arn, ErrViewType, l.view)
		case l.status == types.StreamStatusEnabled && len(l.shards) > 0:
			return l, nil
		}
		if err := smithytime.SleepWithContext(ctx, opts.Poll); err != nil {
			return l, err
		}
	}
}

// newest returns the sequence number of a recent record, or "" if it finds none. A position needs
// one, because an iterator expires. A busy shard soon gives one at its tip. A quiet one has to be
// read from its start.
func (s *service) newest(ctx context.Context, id string) (string, error) {
	sequence, err := s.walk(ctx, id, types.ShardIteratorTypeLatest, 1)
	if sequence != "" || err != nil {
		return sequence, err
	}
	return s.walk(ctx, id, types.ShardIteratorTypeTrimHorizon, markPages)
}

// walk reads up to the first empty page, and returns the last sequence number that it saw. A
// trimmed record or an expired iterator just ends the walk, which makes the mark earlier.
func (s *service) walk(ctx context.Context, id string, from types.ShardIteratorType, pages int) (sequence string, err error) {
	iterator, _, err := s.seek(ctx, id, from, nil)
	for ; err == nil && pages > 0; pages-- {
		var p page
		if p, err = s.read(ctx, iterator); len(p.records) == 0 {
			break
		}
		sequence, iterator = aws.ToString(p.last().SequenceNumber), p.next
	}
	if is[*types.TrimmedDataAccessException](err) || is[*types.ExpiredIteratorException](err) {
		return sequence, nil
	}
	return sequence, err
}
