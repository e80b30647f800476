package schema

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
)

// Create makes the table on demand under a physical name, unless one of that
// name exists, and waits until it is active.
func Create(ctx context.Context, client *dynamodb.Client, name string, t *design.Table) error {
	out, err := client.CreateTable(ctx, createInput(name, t))
	if _, exists := errors.AsType[*types.ResourceInUseException](err); err != nil && !exists {
		return fmt.Errorf("create table %s: %w", name, err)
	}
	if err == nil && out.TableDescription.TableStatus == types.TableStatusActive {
		return nil
	}
	waiter := dynamodb.NewTableExistsWaiter(client, func(o *dynamodb.TableExistsWaiterOptions) { o.MinDelay = time.Second })
	if err := waiter.Wait(ctx, &dynamodb.DescribeTableInput{TableName: &name}, 5*time.Minute); err != nil {
		return fmt.Errorf("wait for table %s: %w", name, err)
	}
	return nil
}

func createInput(name string, t *design.Table) *dynamodb.CreateTableInput {
	in := &dynamodb.CreateTableInput{
		TableName: &name, BillingMode: types.BillingModePayPerRequest,
		KeySchema: keySchema(t.Primary()), AttributeDefinitions: definitions(t.KeyAttributes()),
	}
	if !t.NoStream {
		in.StreamSpecification = &types.StreamSpecification{StreamEnabled: new(true), StreamViewType: types.StreamViewTypeNewAndOldImages}
	}
	for i := range t.Indexes {
		if x := &t.Indexes[i]; x.Local {
			in.LocalSecondaryIndexes = append(in.LocalSecondaryIndexes,
				types.LocalSecondaryIndex{IndexName: &x.Name, KeySchema: keySchema(x), Projection: projection(x)})
		} else {
			in.GlobalSecondaryIndexes = append(in.GlobalSecondaryIndexes,
				types.GlobalSecondaryIndex{IndexName: &x.Name, KeySchema: keySchema(x), Projection: projection(x)})
		}
	}
	return in
}

func definitions(attributes []design.Attribute) []types.AttributeDefinition {
	all := make([]types.AttributeDefinition, len(attributes))
	for i, a := range attributes {
		all[i] = types.AttributeDefinition{AttributeName: &a.Name, AttributeType: types.ScalarAttributeType(a.Type)}
	}
	return all
}

func keySchema(x *design.Index) []types.KeySchemaElement {
	var keys []types.KeySchemaElement
	for _, a := range x.Partition {
		keys = append(keys, types.KeySchemaElement{AttributeName: &a.Name, KeyType: types.KeyTypeHash})
	}
	for _, a := range x.Sort {
		keys = append(keys, types.KeySchemaElement{AttributeName: &a.Name, KeyType: types.KeyTypeRange})
	}
	return keys
}

func projection(x *design.Index) *types.Projection {
	return &types.Projection{ProjectionType: types.ProjectionType(x.Projection), NonKeyAttributes: x.Include}
}
