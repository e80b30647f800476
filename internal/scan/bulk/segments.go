package bulk

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/jitter"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

const (
	// Up to manySegments, a table gets a segment for each full page.
	manySegments = 256
	// Beyond that, it gets one for each segmentPages pages.
	segmentPages = 64
	maxSegments  = 4096
	pageBytes    = 1 << 20
)

// Segments chooses how many segments to scan a table in: one for a small table, and otherwise many
// more than are read at once.
//
// DescribeTable's item count can be six hours old. So if it says that the table is small, Segments
// also samples the table, with at most three pages.
func Segments(ctx context.Context, p *pace.Pacer, table string, options ...func(*dynamodb.Options)) (int, error) {
	out, err := p.Client().DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &table}, options...)
	if err != nil {
		return 0, fmt.Errorf("describe %s: %w", table, err)
	}
	pages := int(max(aws.ToInt64(out.Table.ItemCount)/readPageItems, aws.ToInt64(out.Table.TableSizeBytes)/pageBytes))
	const step = 16
	for parts := 1; parts <= manySegments && pages < manySegments; parts *= step {
		if pages >= parts*step {
			continue
		}
		sample, err := p.Client().Scan(ctx, &dynamodb.ScanInput{
			TableName: &table, Select: types.SelectCount, Limit: new(int32(readPageItems)),
			Segment: new(jitter.N(int32(parts))), TotalSegments: new(int32(parts)),
		}, options...)
		if err != nil {
			return 0, fmt.Errorf("sample %s: %w", table, err)
		}
		if len(sample.LastEvaluatedKey) == 0 {
			pages = max(pages, parts*int(sample.ScannedCount)/readPageItems)
			break
		}
		pages = max(pages, 4*parts) // There is more than a page in each part.
	}
	return max(1, min(pages, manySegments), min(pages/segmentPages, maxSegments)), nil
}
