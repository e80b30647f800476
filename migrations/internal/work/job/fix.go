package job

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/internal/slots"
)

// maxCompared keeps a condition within DynamoDB's 4 KB.
const maxCompared = 90

// fix makes a key right in one transaction, which holds only if what it rests
// on is as it was read. It reports whether it did.
//
// If not, the key is read again. A store that changed the source has usually put
// the key right with it, so a hot item takes no second write, and cannot starve
// the pass. But no store removes what another record left behind.
func (h *hints) fix(ctx context.Context, s *slot) (done bool, err error) {
	leftover := s.holder != nil && (len(s.claims) == 0 || !sameKey(s.owner, s.claims[0].key))
	var actions []types.TransactWriteItem
	if len(s.claims) > 0 {
		actions = h.writing(s, s.claims[0], leftover)
	} else {
		actions = append(actions, h.deleting(s))
	}
	if leftover && !sameKey(s.owner, s.key) {
		var b expr.Builder
		e := s.holder.Form.Entity
		asRead := slots.KeyInputsAsRead(&b, e, s.ownerItem)
		if e.Expiry != "" && s.ownerItem != nil {
			asRead = expr.And(asRead, b.Is(e.Expiry, s.ownerItem[e.Expiry]))
		}
		actions = append(actions, h.check(s.owner, &b, asRead))
	}
	_, err = h.Pacer.Client().TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: actions}, h.options...)
	for i := range actions {
		if ledger.ActionFailed(err, i) {
			return false, nil
		}
	}
	return true, h.wrote(s.key.Table, s.key.Key, err)
}

// writing returns the write of a claim's item, then the check of its source.
//
// No condition can say that the source has gained no attribute. But the store
// that added one wrote this key too. So an empty key must still be empty, and an
// item of the same record is patched, which keeps what it has gained.
func (h *hints) writing(s *slot, c claim, leftover bool) []types.TransactWriteItem {
	const maxPatched = maxCompared / 3
	var wrong []string
	if s.item != nil {
		wrong = h.Scope.Differences(c.want, s.item)
	}
	patch := s.item != nil && !leftover && len(wrong) <= maxPatched
	wrong = wrong[:min(len(wrong), maxPatched)]

	var target, source expr.Builder
	asRead := slots.AsRead(&target, s.key.Table, s.item, wrong)
	if s.holder != nil {
		asRead = expr.And(asRead, s.holder.StillHeld(&target))
	}
	var write types.TransactWriteItem
	if table := new(h.Physical(s.key.Table)); patch {
		update := target.Update(s.item, c.want.Item)
		write.Update = &types.Update{
			TableName: table, Key: s.key.Key, UpdateExpression: update.Text(),
			ConditionExpression: asRead.Text(), ExpressionAttributeNames: target.Names, ExpressionAttributeValues: target.Values,
		}
	} else {
		write.Put = &types.Put{
			TableName: table, Item: c.want.Item,
			ConditionExpression: asRead.Text(), ExpressionAttributeNames: target.Names, ExpressionAttributeValues: target.Values,
		}
	}
	return []types.TransactWriteItem{write, h.check(c.key, &source, slots.AsRead(&source, c.key.Table, c.item, compared(c, wrong)))}
}

// compared returns the attributes in which a source must be as read, the most
// telling first.
func compared(c claim, wrong []string) []string {
	var names []string
	add := func(more ...string) {
		for _, name := range more {
			if len(names) < maxCompared && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	add(slots.KeyInputs(c.form)...)
	add(wrong...)
	add(slices.Sorted(maps.Keys(c.item))...)
	for _, field := range c.form.Entity.Fields {
		add(field.Attribute())
	}
	return names
}

func (h *hints) deleting(s *slot) types.TransactWriteItem {
	var b expr.Builder
	held := s.holder.StillHeld(&b)
	return types.TransactWriteItem{Delete: &types.Delete{
		TableName: new(h.Physical(s.key.Table)), Key: s.key.Key,
		ConditionExpression: held.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	}}
}

func (j *Job) check(k spill.Key, b *expr.Builder, condition expr.Expr) types.TransactWriteItem {
	return types.TransactWriteItem{ConditionCheck: &types.ConditionCheck{
		TableName: new(j.Physical(k.Table)), Key: k.Key,
		ConditionExpression: condition.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	}}
}
