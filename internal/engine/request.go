package engine

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
)

// writeItem sends an action that writes as a request of its own. It returns the new item of a patch that asks for it.
func (a *attempt) writeItem(ctx context.Context, d *delivery, act *action) (design.Item, error) {
	table, condition, names, values := a.tableName(act.table), act.condition.Text(), act.builder.Names, act.builder.Values
	switch {
	case act.put != nil:
		out, err := a.client.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: table, Item: act.put, ReturnConsumedCapacity: a.meter.ask(),
			ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		}, d.option)
		if err == nil {
			a.meter.wrote(out.ConsumedCapacity)
		}
		return nil, err
	case act.remove:
		out, err := a.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: table, Key: act.key, ReturnConsumedCapacity: a.meter.ask(),
			ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		}, d.option)
		if err == nil {
			a.meter.wrote(out.ConsumedCapacity)
		}
		return nil, err
	}
	var show types.ReturnValue
	if act.readFree != nil && act.readFree.Returns {
		show = types.ReturnValueAllNew
	}
	out, err := a.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: table, Key: act.key, UpdateExpression: act.update.Text(), ReturnValues: show, ReturnConsumedCapacity: a.meter.ask(),
		ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
	}, d.option)
	if err != nil {
		return nil, err
	}
	a.meter.wrote(out.ConsumedCapacity)
	return out.Attributes, nil
}

func (a *attempt) transactWrite(ctx context.Context, token string, actions []*action, options ...func(*dynamodb.Options)) error {
	in := &dynamodb.TransactWriteItemsInput{ClientRequestToken: &token, ReturnConsumedCapacity: a.meter.ask()}
	for _, act := range actions {
		in.TransactItems = append(in.TransactItems, a.transactItem(act))
	}
	out, err := a.client.TransactWriteItems(ctx, in, options...)
	if err == nil {
		eachTable(out.ConsumedCapacity, a.meter.wrote)
	}
	return err
}

func (a *attempt) transactItem(act *action) types.TransactWriteItem {
	table, condition, names, values := a.tableName(act.table), act.condition.Text(), act.builder.Names, act.builder.Values
	if act.physical != "" {
		table = &act.physical
	}
	// The item at a key that was not read comes back if its condition fails, for the next plan.
	var show types.ReturnValuesOnConditionCheckFailure
	if act.claim != nil && act.claim.readers == nil {
		show = types.ReturnValuesOnConditionCheckFailureAllOld
	}
	switch {
	case act.put != nil:
		return types.TransactWriteItem{Put: &types.Put{
			TableName: table, Item: act.put, ReturnValuesOnConditionCheckFailure: show,
			ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		}}
	case act.remove:
		return types.TransactWriteItem{Delete: &types.Delete{
			TableName: table, Key: act.key, ReturnValuesOnConditionCheckFailure: show,
			ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		}}
	case act.writes():
		return types.TransactWriteItem{Update: &types.Update{
			TableName: table, Key: act.key, UpdateExpression: act.update.Text(), ReturnValuesOnConditionCheckFailure: show,
			ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		}}
	}
	return types.TransactWriteItem{ConditionCheck: &types.ConditionCheck{
		TableName: table, Key: act.key, ReturnValuesOnConditionCheckFailure: show,
		ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
	}}
}
