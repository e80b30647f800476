package replay_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/replay"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

type (
	id struct {
		ID string `dynamodbav:"id"`
	}
	good struct {
		id
		Price int `dynamodbav:"price"`
	}
	priced struct {
		id
		Cents int `dynamodbav:"cents"`
	}
)

func TestARecordGoesThroughEachLaterStepOnce(t *testing.T) {
	t.Parallel()
	split := design.Reshape("split", func(g good) ([]design.Record, error) {
		return []design.Record{design.Emit("label", g.id), design.Emit("priced", priced{g.id, g.Price})}, nil
	})
	first, second := ap.NewModel("shop"), ap.NewModel("shop", ap.Reshape(split, "good", "label", "priced"), ap.Retire("note"))
	table := first.Table("shop")
	ap.NewEntity[good, id](table, "good")
	ap.NewEntity[id, id](table, "note")
	table = second.Table("shop")
	ap.NewEntity[id, id](table, "label")
	ap.NewEntity[priced, id](table, "priced")

	// Step 2 purges what is free, step 3 multiplies prices by 100, and step 4 splits.
	h, functions := testkit.Next(t, first, nil, ap.NextOptions{}), second.Transforms()
	for _, kind := range []design.DataKind{design.Purge, design.Rewrite} {
		data := &design.DataChange{Kind: kind, ID: string(kind), Entity: "good"}
		h = testkit.Must(h.Append(design.Step{Name: data.ID, Design: h.Head().Design, Data: data}))(t)
		revise := func(_ context.Context, record design.Item) (design.Item, error) {
			switch price := record["price"].(*types.AttributeValueMemberN).Value; {
			case price == "-1":
				return nil, errors.New("negative")
			case kind == design.Rewrite:
				record = maps.Clone(record)
				record["price"] = &types.AttributeValueMemberN{Value: price + "00"}
			case price == "0":
				return nil, nil
			}
			return record, nil
		}
		functions = append(functions, design.NewReviser(data.ID, func(*design.DataChange, *design.Entity) (design.Revision, error) { return revise, nil }))
	}
	h = testkit.Next(t, second, h, ap.NextOptions{})

	for _, c := range []struct {
		functions     design.Transforms
		from, to      int
		entity, price string
		want          string
	}{
		{functions, 1, 4, "good", "5", `label{"id":{"S":"a"}} priced{"cents":{"N":"500"},"id":{"S":"a"}}`},
		{functions, 3, 4, "good", "5", `priced{"cents":{"N":"5"}`},
		{functions, 2, 3, "good", "5", `good{"id":{"S":"a"},"price":{"N":"500"}}`},
		{functions, 1, 4, "good", "0", "0 records"},
		{functions, 1, 4, "good", "-1", "negative"},
		{functions, 1, 4, "note", "1", "0 records: entity-not-live"},
		{nil, 1, 2, "good", "5", `the purge "purge", and this program does not declare it`},
		{nil, 3, 4, "good", "5", "does not link it"},
	} {
		item := design.Item{"id": &types.AttributeValueMemberS{Value: "a"}, "price": &types.AttributeValueMemberN{Value: c.price}}
		carried, err := replay.New(h, c.functions).Carry(t.Context(), c.from, c.to, design.Record{Entity: c.entity, Item: item})
		records, warnings := carried.Records, carried.Warnings
		parts := []string{fmt.Sprintf("%v, %d records: %v", err, len(records), warnings)}
		for _, r := range records {
			parts = append(parts, r.Entity+string(testkit.Must(wire.Marshal(r.Item))(t)))
		}
		if got := strings.Join(parts, " "); !strings.Contains(got, c.want) || c.price == "0" && err != nil {
			t.Errorf("from %d to %d, a %s of %s gives %s", c.from, c.to, c.entity, c.price, got)
		}
	}
}
