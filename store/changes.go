package store

import (
	"context"
	"fmt"
	"reflect"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	streams "github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// Change is what happened to one record. A record whose key changes is removed
// in one change and created in another.
type Change[T any] struct {
	// Old is nil if the record was created, and New if it was removed.
	Old, New *T
	// Expired says that DynamoDB removed the record because its time had passed.
	Expired bool
}

// Decode turns a record of a table's stream into a change of the feed's entity.
// The table is its physical name. For Lambda's events, see package lambdafeed.
//
// It returns nil for another entity, a secondary copy, any write of a migration's,
// and any rewrite that left the fields of T as they were. A record is judged by
// the design that was in force at its ApproximateCreationDateTime, so a consumer
// may lag behind a migration. While an entity moves to a new table, the old
// table's stream reports its changes until the contract step, and the new one's
// from the cutover.
func Decode[T any](ctx context.Context, db *DB, feed *ap.Feed[T], table string, record streams.Record) (*Change[T], error) {
	p, err := registered(db, db.patterns, feed)
	if err != nil {
		return nil, err
	}
	if record.Dynamodb == nil || record.Dynamodb.StreamViewType != streams.StreamViewTypeNewAndOldImages {
		return nil, fmt.Errorf("%w: a feed needs a stream of new and old images", ErrInvalid)
	}
	var images [2]design.Item
	for i, image := range []map[string]streams.AttributeValue{record.Dynamodb.OldImage, record.Dynamodb.NewImage} {
		if images[i], err = attributevalue.FromDynamoDBStreamsMap(image); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	e := p.members[0]
	found, err := db.engine.Changes(ctx, e.Entity, engine.StreamRecord{
		Table: table, At: aws.ToTime(record.Dynamodb.ApproximateCreationDateTime), Old: images[0], New: images[1],
	})
	if found == nil {
		return nil, err
	}
	if found.Old != nil && db.checkTenant(e, found.Old) != nil || found.New != nil && db.checkTenant(e, found.New) != nil {
		return nil, nil //nolint:nilerr // Another tenant's change is no error.
	}
	c := &Change[T]{Expired: record.UserIdentity != nil && aws.ToString(record.UserIdentity.PrincipalId) == "dynamodb.amazonaws.com"}
	if c.Old, err = decodeIfAny[T](e, found.Old); err != nil {
		return nil, err
	}
	if c.New, err = decodeIfAny[T](e, found.New); err != nil {
		return nil, err
	}
	return c, nil
}

func decodeIfAny[T any](e *entity, record design.Item) (*T, error) {
	if record == nil {
		return nil, nil
	}
	v := new(T)
	return v, e.read(reflect.ValueOf(v).Elem(), record)
}
