// Package live reads table definitions and sample items from DynamoDB.
package live

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/schema"
)

// A scan returns one partition's items together, so short pages from many
// segments show more kinds of item than one long page.
const (
	segments = 16
	pageSize = 32
)

// Describe reads the descriptions of live tables, and up to most items of each.
func Describe(ctx context.Context, client *dynamodb.Client, most int, names ...string) (*importer.Source, error) {
	s := new(importer.Source)
	for _, name := range names {
		if err := describe(ctx, s, client, name, most); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func describe(ctx context.Context, s *importer.Source, client *dynamodb.Client, name string, most int) error {
	live, err := schema.Describe(ctx, client, name)
	if err == nil {
		err = live.ReadExpiry(ctx, client)
	}
	if err != nil {
		return err
	}
	if !live.Exists() {
		missing := fmt.Errorf("there is no table %s in %s: check the name, the Region and the endpoint", name, client.Options().Region)
		if client.Options().BaseEndpoint != nil {
			return fmt.Errorf("%w. DynamoDB Local hides the tables of other access keys and Regions, unless it runs with -sharedDb", missing)
		}
		return missing
	}
	primary, indexes := live.Keys()
	t, err := s.Add(name, primary, indexes)
	if err != nil {
		return err
	}
	t.Expiry = live.Expiry
	return scan(ctx, t, client, most)
}

func scan(ctx context.Context, t *importer.Table, client *dynamodb.Client, most int) error {
	var queue []*dynamodb.ScanInput
	for segment := range int32(segments) {
		queue = append(queue, &dynamodb.ScanInput{TableName: &t.Name, Segment: &segment, TotalSegments: new(int32(segments))})
	}
	for ; len(queue) > 0 && most > 0 && !t.Full(); queue = queue[1:] {
		in := queue[0]
		in.Limit = new(int32(min(most, pageSize))) //nolint:gosec // at most pageSize
		page, err := client.Scan(ctx, in)
		if err != nil {
			return fmt.Errorf("sample table %s: %w", t.Name, err)
		}
		for _, item := range page.Items {
			t.Sample(item, "", "an item")
		}
		if most, in.ExclusiveStartKey = most-len(page.Items), page.LastEvaluatedKey; len(page.LastEvaluatedKey) > 0 {
			queue = append(queue, in)
		}
	}
	t.Partial = len(queue) > 0
	t.SortSamples()
	return nil
}
