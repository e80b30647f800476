package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"
)

// dump writes a table to stdout as lines of DynamoDB JSON, from a parallel scan.
func dump(ctx context.Context, j job) error {
	return scan(ctx, dynamodb.NewFromConfig(j.config), j.source, segments, func(_ context.Context, items []item) error {
		var lines []byte
		for _, it := range items {
			text, err := attributevalue.MarshalMapJSON(it)
			if err != nil {
				return err
			}
			lines = append(append(append(lines, `{"Item":`...), text...), "}\n"...)
		}
		_, err := os.Stdout.Write(lines) // A file takes one Write at a time.
		return err
	})
}

// load puts the items of a file that dump wrote. One goroutine reads lines, and many parse and write them in batches.
func load(ctx context.Context, j job) error {
	file, err := os.Open(j.file)
	if err != nil {
		return err
	}
	defer file.Close()
	w := writer{client: dynamodb.NewFromConfig(j.config), table: j.target}
	batches := make(chan [][]byte, writers)
	group, ctx := errgroup.WithContext(ctx)
	for range writers {
		group.Go(func() error {
			for lines := range batches {
				if err := w.writeLines(ctx, lines); err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		defer close(batches)
		in := bufio.NewScanner(file)
		in.Buffer(make([]byte, 64<<10), 4<<20)
		for {
			var lines [][]byte
			for len(lines) < batchSize && in.Scan() {
				lines = append(lines, slices.Clone(in.Bytes()))
			}
			if lines == nil {
				return in.Err()
			}
			select {
			case batches <- lines:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return group.Wait()
}

func (w writer) writeLines(ctx context.Context, lines [][]byte) error {
	puts := make([]types.WriteRequest, len(lines))
	for i, line := range lines {
		it, err := attributevalue.UnmarshalMapJSON(bytes.TrimSuffix(bytes.TrimPrefix(line, []byte(`{"Item":`)), []byte("}")))
		if err != nil {
			return fmt.Errorf("%.80s: %w", line, err)
		}
		puts[i].PutRequest = &types.PutRequest{Item: it}
	}
	return w.write(ctx, puts)
}
