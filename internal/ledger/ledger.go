// Package ledger reads and writes the table in which a stage records its
// migrations. Stores only read it, and only its route and designs.
//
// Read route.go first. follower.go is how stores keep up with the route, and lease.go is how
// one runner at a time gets to change it.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// Format is the version of the ledger's items. Each holds it as "format".
const Format = 1

// ErrTooNew says that the ledger was written by a later release.
var ErrTooNew = errors.New("the ledger was written by a later release of Keyshift: upgrade this program")

// Ledger is one stage's ledger for one model.
type Ledger struct {
	Client *dynamodb.Client
	// Table is the physical name.
	Table string

	// designs holds those that have been read, by checksum.
	designs sync.Map
}

// address is the key of a ledger item.
type address struct{ partition, sort string }

func (a address) key() design.Item {
	return design.Item{"pk": &types.AttributeValueMemberS{Value: a.partition}, "sk": &types.AttributeValueMemberS{Value: a.sort}}
}

// encode returns the item that holds v at an address.
func encode[T any](a address, v T) (design.Item, error) {
	item, err := attributevalue.MarshalMap(v)
	if err != nil {
		return nil, fmt.Errorf("encode the ledger's %s: %w", a.sort, err)
	}
	maps.Copy(item, a.key())
	item["format"] = number(Format)
	return item, nil
}

// decode returns what an item holds, or nil for no item.
func decode[T any](item design.Item) (*T, error) {
	if item == nil {
		return nil, nil
	}
	if codec.Compare(design.Number, item["format"], number(Format)) > 0 {
		return nil, ErrTooNew
	}
	v := new(T)
	if err := attributevalue.UnmarshalMap(item, v); err != nil {
		return nil, fmt.Errorf("decode a ledger item: %w", err)
	}
	return v, nil
}

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: fmt.Sprint(n)}
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

// list reads a partition consistently, in order. It is empty if there is no ledger.
func list[T any](ctx context.Context, l *Ledger, partition string) ([]T, error) {
	var b expr.Builder
	pages := dynamodb.NewQueryPaginator(l.Client, &dynamodb.QueryInput{
		TableName: &l.Table, ConsistentRead: new(true), KeyConditionExpression: b.Is("pk", text(partition)).Text(),
		ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	})
	var all []T
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
			return nil, nil
		}
		if err != nil {
			return nil, fmt.Errorf("read the %s of the ledger %s: %w", partition, l.Table, err)
		}
		for _, item := range page.Items {
			v, err := decode[T](item)
			if err != nil {
				return nil, err
			}
			all = append(all, *v)
		}
	}
	return all, nil
}

func conditionFailed(err error) bool { return ddb.Classify(err) == ddb.ConditionFailed }

// get reads an item consistently. It returns nil if there is none, or no ledger.
func get[T any](ctx context.Context, l *Ledger, a address) (*T, error) {
	v, _, err := getDated[T](ctx, l, a)
	return v, err
}

// getDated is [get], and also returns the [date] of the reply.
func getDated[T any](ctx context.Context, l *Ledger, a address) (*T, int64, error) {
	out, err := l.Client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &l.Table, Key: a.key(), ConsistentRead: new(true)})
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read %s from the ledger %s: %w", a.sort, l.Table, err)
	}
	v, err := decode[T](out.Item)
	return v, date(out.ResultMetadata), err
}

// date returns the time on DynamoDB's clock at which it made a reply, in Unix seconds, or 0 if the reply has none.
func date(reply middleware.Metadata) int64 {
	if at, ok := awsmiddleware.GetServerTime(reply); ok {
		return at.Unix()
	}
	return 0
}

// DateMargin allows for DynamoDB's hosts disagreeing on the time, where a mistake could lose a write.
const DateMargin = time.Minute

// put writes an item if the condition, made with b, holds.
func put[T any](ctx context.Context, l *Ledger, a address, v T, b *expr.Builder, condition expr.Expr) error {
	item, err := encode(a, v)
	if err != nil {
		return err
	}
	_, err = l.Client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &l.Table, Item: item,
		ConditionExpression: condition.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	})
	if err != nil {
		return fmt.Errorf("write %s to the ledger %s: %w", a.sort, l.Table, err)
	}
	return nil
}
