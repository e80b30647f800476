package job

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
)

// maxCompared keeps a condition within DynamoDB's 4 KB.
const maxCompared = 90

// repairKey makes a key right, in one transaction that succeeds only if the items that it was
// worked out from are still as they were read. It reports whether it succeeded.
//
// If not, the caller reads the key again. A store that changed the source has usually made the key
// right in the same write, so a hot item needs no second attempt and cannot hold up the comparison.
// But an item that another record left behind does need one, because no store removes it.
func (j *Job) repairKey(ctx context.Context, s *keyState) (done bool, err error) {
	leftover := s.holder != nil && (len(s.claims) == 0 || !s.heldBy(s.claims[0]))
	var actions []types.TransactWriteItem
	if len(s.claims) > 0 {
		actions = j.writing(s, s.claims[0], leftover)
	} else {
		var b expr.Builder
		actions = append(actions, j.deleteIf(s.key, &b, s.holder.StillHeld(&b)))
	}
	// The record that left its item behind must not have come back for the key.
	if leftover && !s.owner.Equal(s.key) {
		var b expr.Builder
		e := s.holder.Form.Entity
		asRead := codec.KeyInputsAsRead(&b, e, s.ownerItem)
		if e.Expiry != "" && s.ownerItem != nil {
			asRead = expr.And(asRead, b.Is(e.Expiry, s.ownerItem[e.Expiry]))
		}
		actions = append(actions, j.checkIf(s.owner, &b, asRead))
	}
	_, err = j.Pacer.Client().TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: actions}, j.options...)
	for i := range actions {
		if ledger.ActionFailed(err, i) {
			return false, nil
		}
	}
	return true, j.wrote(s.key.Table, s.key.Key, err)
}

// writing returns two actions: the write of a claim's item, and the check that its source is as
// read.
//
// A condition cannot test that the source has gained no attribute. But a store that added one also
// wrote this key. So if the key was empty it must still be empty, and if it held the same record's
// item, that is updated rather than replaced, which keeps whatever it has gained.
func (j *Job) writing(s *keyState, c claim, leftover bool) []types.TransactWriteItem {
	const maxPatched = maxCompared / 3
	var wrong []string
	if s.item != nil {
		wrong = j.Scope.Differences(c.want, s.item)
	}
	patch := s.item != nil && !leftover && len(wrong) <= maxPatched
	wrong = wrong[:min(len(wrong), maxPatched)]

	var target, source expr.Builder
	asRead := codec.AsRead(&target, s.key.Table, s.item, wrong)
	if s.holder != nil {
		asRead = expr.And(asRead, s.holder.StillHeld(&target))
	}
	var write types.TransactWriteItem
	if patch {
		update := target.Update(s.item, c.want.Item)
		write.Update = &types.Update{
			TableName: new(j.Physical(s.key.Table)), Key: s.key.Key, UpdateExpression: update.Text(),
			ConditionExpression: asRead.Text(), ExpressionAttributeNames: target.Names, ExpressionAttributeValues: target.Values,
		}
	} else {
		write = j.putIf(s.key.Table, c.want.Item, &target, asRead)
	}
	return []types.TransactWriteItem{write, j.checkIf(c.key, &source, codec.AsRead(&source, c.key.Table, c.item, compared(c, wrong)))}
}

// compared returns the attributes in which a source must be as read. A condition has room for only
// so many, so those that matter most come first.
func compared(c claim, wrong []string) []string {
	var names []string
	add := func(more ...string) {
		for _, name := range more {
			if len(names) < maxCompared && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	add(codec.KeyInputs(c.form)...)
	add(wrong...)
	add(slices.Sorted(maps.Keys(c.item))...)
	for _, field := range c.form.Entity.Fields {
		add(field.Attribute())
	}
	return names
}

func (j *Job) putIf(t *design.Table, item design.Item, b *expr.Builder, condition expr.Expr) types.TransactWriteItem {
	return types.TransactWriteItem{Put: &types.Put{
		TableName: new(j.Physical(t)), Item: item,
		ConditionExpression: condition.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	}}
}

func (j *Job) deleteIf(k spill.Key, b *expr.Builder, condition expr.Expr) types.TransactWriteItem {
	return types.TransactWriteItem{Delete: &types.Delete{
		TableName: new(j.Physical(k.Table)), Key: k.Key,
		ConditionExpression: condition.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	}}
}

func (j *Job) checkIf(k spill.Key, b *expr.Builder, condition expr.Expr) types.TransactWriteItem {
	return types.TransactWriteItem{ConditionCheck: &types.ConditionCheck{
		TableName: new(j.Physical(k.Table)), Key: k.Key,
		ConditionExpression: condition.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	}}
}
