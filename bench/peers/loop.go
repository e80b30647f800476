package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"
)

const (
	scanners = 4
	writers  = 64
)

// loop copies EVENT to EVENT_ALTERNATE as fast as the SDK can: a few scanners feed many batch writers.
func loop(ctx context.Context, j job) error {
	client := dynamodb.NewFromConfig(j.config)
	batches := make(chan []types.WriteRequest, writers)
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error {
		defer close(batches)
		return scan(ctx, client, j.source, scanners, func(ctx context.Context, events []item) error { return queue(ctx, events, batches) })
	})
	w := writer{client: client, table: j.target}
	for range writers {
		all.Go(func() error {
			for batch := range batches {
				if err := w.write(ctx, batch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return all.Wait()
}

// scan reads a table with a goroutine for each segment, and calls use with each page.
func scan(ctx context.Context, client *dynamodb.Client, table string, segments int32, use func(context.Context, []item) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for segment := range segments {
		group.Go(func() error {
			pages := dynamodb.NewScanPaginator(client, &dynamodb.ScanInput{
				TableName: &table, Segment: &segment, TotalSegments: &segments, ConsistentRead: aws.Bool(true),
			})
			for pages.HasMorePages() {
				page, err := pages.NextPage(ctx)
				if err == nil {
					err = use(ctx, page.Items)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// queue turns events into batches of their copies.
func queue(ctx context.Context, events []item, batches chan<- []types.WriteRequest) error {
	puts := make([]types.WriteRequest, 0, 2*len(events))
	for _, event := range events {
		home, away := copies(event)
		puts = append(puts, types.WriteRequest{PutRequest: &types.PutRequest{Item: home}}, types.WriteRequest{PutRequest: &types.PutRequest{Item: away}})
	}
	for batch := range slices.Chunk(puts, batchSize) {
		select {
		case batches <- batch:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

type writer struct {
	client *dynamodb.Client
	table  string
}

func (w writer) write(ctx context.Context, batch []types.WriteRequest) error {
	input := &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{w.table: batch}}
	for attempt := 1; ; attempt++ {
		out, err := w.client.BatchWriteItem(ctx, input)
		if err != nil || len(out.UnprocessedItems) == 0 {
			return err
		}
		input.RequestItems = out.UnprocessedItems
		time.Sleep(backoff(attempt))
	}
}

// backoff is exponential with full jitter, up to 50 ms at first and 800 ms at most.
func backoff(attempt int) time.Duration { return rand.N(25 * time.Millisecond << min(attempt, 5)) }
