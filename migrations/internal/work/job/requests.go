package job

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// update changes an item in place, on condition that the attributes which the change was worked out
// from are as they were read, absent ones included. If they are not, a store has written the item
// since, and has made the change itself.
func (j *Job) update(ctx context.Context, t *design.Table, item design.Item, u *scope.Update) error {
	was, now := make(design.Item, len(u.Attributes)), make(design.Item, len(u.Attributes))
	for _, name := range u.Attributes {
		if v := u.Want[name]; v != nil {
			now[name] = v
		} else {
			was[name] = item[name]
		}
	}
	var b expr.Builder
	return j.updateIf(pace.ExpectItem(ctx, u.Want), t, item, &b, b.Update(was, now), codec.AsRead(&b, t, item, u.Inputs))
}

// strip removes attributes from an item that is still of this form.
func (j *Job) strip(ctx context.Context, f *codec.Form, item design.Item, names []string) error {
	was := make(design.Item, len(names))
	for _, name := range names {
		was[name] = item[name]
	}
	var b expr.Builder
	return j.updateIf(pace.ExpectItem(ctx, item), f.Table, item, &b, b.Update(was, nil), codec.Owned(&b, f.Table, f.Identity()))
}

func (j *Job) updateIf(ctx context.Context, t *design.Table, item design.Item, b *expr.Builder, update, condition expr.Expr) error {
	_, err := j.Pacer.Client().UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: new(j.Physical(t)), Key: t.Key(item), UpdateExpression: update.Text(),
		ConditionExpression: condition.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	}, j.options...)
	return j.wrote(t, item, err)
}

// drop deletes an item that is still of this form.
func (j *Job) drop(ctx context.Context, f *codec.Form, item design.Item) error {
	var b expr.Builder
	condition := codec.Owned(&b, f.Table, f.Identity())
	_, err := j.Pacer.Client().DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName: new(j.Physical(f.Table)), Key: f.Table.Key(item),
		ConditionExpression: condition.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	}, j.options...)
	return j.wrote(f.Table, item, err)
}

// wrote handles the outcome of a write. It counts a success, ignores a failed condition, and turns
// DynamoDB's refusal of the item into a [*design.ItemError].
func (j *Job) wrote(t *design.Table, item design.Item, err error) error {
	if err == nil {
		j.Counts.Written.Add(1)
		return nil
	}
	if ddb.Classify(err) == ddb.ConditionFailed {
		return nil
	}
	if e, ok := errors.AsType[smithy.APIError](err); ok && ddb.Invalid(e) {
		return &design.ItemError{Code: "item-refused", Message: "DynamoDB refuses the item's new form: " + e.ErrorMessage(), Fix: "correct or delete the item"}
	}
	return fmt.Errorf("write %s: %w", j.ItemKey(t, item), err)
}

// badItem returns the error if it is about one item, and nil if it should end the job.
func badItem(err error) *design.ItemError {
	bad, _ := errors.AsType[*design.ItemError](err)
	return bad
}

// get reads one item consistently.
func (j *Job) get(ctx context.Context, k spill.Key) (design.Item, error) {
	out, err := j.Pacer.Client().GetItem(ctx, &dynamodb.GetItemInput{TableName: new(j.Physical(k.Table)), Key: k.Key, ConsistentRead: new(true)}, j.options...)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", j.ItemKey(k.Table, k.Key), err)
	}
	return out.Item, nil
}

// oneByOne reads items with a plain request each. Unlike a transaction, that cannot conflict with
// another writer's.
func (j *Job) oneByOne(ctx context.Context, keys []spill.Key) (items []design.Item, err error) {
	items = make([]design.Item, len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		items[i], err = j.get(ctx, keys[i])
	}
	return items, err
}

// MaxTogether is how many items of the largest size one transaction can read.
const MaxTogether = 10

// Together reads distinct items in one transaction, so as they all were at one moment. A missing
// item is nil.
func (j *Job) Together(ctx context.Context, keys []spill.Key) ([]design.Item, error) {
	gets := make([]types.TransactGetItem, len(keys))
	for i, k := range keys {
		gets[i].Get = &types.Get{TableName: new(j.Physical(k.Table)), Key: k.Key}
	}
	out, err := j.Pacer.Client().TransactGetItems(ctx, &dynamodb.TransactGetItemsInput{TransactItems: gets}, j.options...)
	if err != nil {
		return nil, fmt.Errorf("read %s in a transaction: %w", j.ItemKey(keys[0].Table, keys[0].Key), err)
	}
	items := make([]design.Item, len(keys))
	for i, response := range out.Responses {
		if len(response.Item) > 0 {
			items[i] = response.Item
		}
	}
	return items, nil
}

func keyOf(p codec.Placed) spill.Key { return spill.KeyOf(p.Form.Table, p.Item) }
