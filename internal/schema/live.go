// Package schema reads live tables, compares them with a design, and creates or updates
// them through the SDK for the stages that CloudFormation does not deploy.
//
// Start with live.go, and then read compare.go and apply.go.
package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
)

// Live is a table as DynamoDB describes it.
type Live struct {
	// Name is the physical name.
	Name string
	// TableDescription is nil if there is no such table.
	*types.TableDescription
	// Expiry is the attribute of its time to live, if ReadExpiry found that on.
	// ExpiryChanging says that DynamoDB is still turning it on or off.
	Expiry         string
	ExpiryChanging bool
	// Seen is the time of ReadExpiry's reply: by DynamoDB's clock, if the reply told it.
	Seen time.Time
	// Denied is DynamoDB's refusal, if the caller may not describe the table and so treats it
	// as absent.
	Denied error
}

// Describe reads a table's description.
func Describe(ctx context.Context, client *dynamodb.Client, name string) (*Live, error) {
	out, err := client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &name})
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		return &Live{Name: name}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("describe table %s: %w", name, err)
	}
	return &Live{Name: name, TableDescription: out.Table}, nil
}

// ReadExpiry sets Expiry, ExpiryChanging and Seen, if the table exists.
func (l *Live) ReadExpiry(ctx context.Context, client *dynamodb.Client) error {
	if !l.Exists() || l.TableStatus == types.TableStatusCreating {
		return nil
	}
	out, err := client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: &l.Name})
	if err != nil {
		return fmt.Errorf("describe the time to live of %s: %w", l.Name, err)
	}
	var told bool
	if l.Seen, told = awsmiddleware.GetServerTime(out.ResultMetadata); !told {
		l.Seen = time.Now()
	}
	if d := out.TimeToLiveDescription; d != nil {
		l.ExpiryChanging = d.TimeToLiveStatus == types.TimeToLiveStatusEnabling || d.TimeToLiveStatus == types.TimeToLiveStatusDisabling
		if d.TimeToLiveStatus == types.TimeToLiveStatusEnabled || d.TimeToLiveStatus == types.TimeToLiveStatusEnabling {
			l.Expiry = aws.ToString(d.AttributeName)
		}
	}
	return nil
}

// Exists reports whether there is such a table.
func (l *Live) Exists() bool { return l.TableDescription != nil }

// Usable reports whether the table takes reads and writes.
func (l *Live) Usable() bool {
	return l.Exists() && (l.TableStatus == types.TableStatusActive || l.TableStatus == types.TableStatusUpdating)
}

// Has reports whether the table exists with this index, or at all if index is empty.
func (l *Live) Has(index string) bool {
	return l.Exists() && (index == "" || slices.ContainsFunc(l.indexes(), func(x *design.Index) bool { return x.Name == index }))
}

// Building names a GSI that is being created or deleted, or returns "".
// DynamoDB accepts no other change of indexes until it is done.
func (l *Live) Building() string {
	for _, x := range l.GlobalSecondaryIndexes {
		if x.IndexStatus == types.IndexStatusCreating || x.IndexStatus == types.IndexStatusDeleting {
			return aws.ToString(x.IndexName)
		}
	}
	return ""
}

// Streaming reports whether a table that exists has a stream, of any view type.
func (l *Live) Streaming() bool {
	return l.StreamSpecification != nil && aws.ToBool(l.StreamSpecification.StreamEnabled)
}

// Keys returns the primary key of a table that exists, as an index with no name,
// and its indexes in order of name.
func (l *Live) Keys() (primary design.Index, indexes []design.Index) {
	for _, x := range l.indexes() {
		indexes = append(indexes, *x)
	}
	slices.SortFunc(indexes, func(a, b design.Index) int { return cmp.Compare(a.Name, b.Name) })
	return *l.index("", l.KeySchema, nil), indexes
}

func (l *Live) indexes() []*design.Index {
	var all []*design.Index
	for _, x := range l.GlobalSecondaryIndexes {
		if x.IndexStatus != types.IndexStatusDeleting {
			all = append(all, l.index(aws.ToString(x.IndexName), x.KeySchema, x.Projection))
		}
	}
	for _, x := range l.LocalSecondaryIndexes {
		local := l.index(aws.ToString(x.IndexName), x.KeySchema, x.Projection)
		local.Local = true
		all = append(all, local)
	}
	return all
}

func (l *Live) index(name string, keys []types.KeySchemaElement, p *types.Projection) *design.Index {
	x := &design.Index{Name: name}
	if p != nil {
		x.Projection, x.Include = design.Projection(p.ProjectionType), p.NonKeyAttributes
	}
	for _, key := range keys {
		a := design.Attribute{Name: aws.ToString(key.AttributeName)}
		for _, d := range l.AttributeDefinitions {
			if aws.ToString(d.AttributeName) == a.Name {
				a.Type = design.Type(d.AttributeType)
			}
		}
		if key.KeyType == types.KeyTypeHash {
			x.Partition = append(x.Partition, a)
		} else {
			x.Sort = append(x.Sort, a)
		}
	}
	return x
}
