package main

import (
	"context"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// A contender is a program that is measured as a child process.
type contender struct {
	name    string
	program string // The Go package to build.
	enters  func(scenario) bool
	// prepare creates the empty source table, and whatever else the program expects to find. It is not timed.
	prepare   func(context.Context, *trial) (layout, error)
	arguments func(*trial) []string
	exit      int // The code that it must exit with.
	// rehearse, if set, predicts the run's capacity units. after, if set, adds to a measurement from the program's output.
	rehearse func(context.Context, *trial) (float64, error)
	after    func(context.Context, *trial, *measurement) error
}

// A layout says where a contender reads and writes.
type layout struct {
	source, target string // The same, except for a move.
	index          string // The target's index, which must end with one entry for each event.
	indexKey       string // In place: the attribute that is made of sport and country.
}

func contenders() []contender {
	example, project := path.Dir(module)+"/cmd/migrate", module+"/project"
	moved := layout{source: "EVENT", target: "EVENT_ALTERNATE", index: "City-Index"}
	same := layout{source: "EVENT", target: "EVENT", index: "City-Index"}
	return []contender{
		migration(move, moved, example),
		migration(move, moved, project, "quick"),
		follower(moved, example),
		migration(inPlace, layout{source: "EVENT", target: "EVENT", index: "Sport-Index", indexKey: "gsi1pk"}, project, "in-place"),
		migration(rewrite, same, project, "rewrite"),
		migration(purge, same, project, "purge"),
		transfer(same, example),
		peer("script", move, dump),
		peer("loop", move, load),
		peer("conditional", inPlace, rewrite, purge),
	}
}

func peer(name string, tasks ...task) contender {
	enters := func(s scenario) bool { return slices.Contains(tasks, s.Task) && !s.alone }
	return contender{
		name: name, program: module + "/peers", enters: enters, prepare: createPeerTables,
		arguments: func(t *trial) []string {
			return []string{"-endpoint", t.url, "-source", t.source, "-target", t.target, "-file", t.programs.input(), name + "/" + string(t.Task)}
		},
	}
}

func createPeerTables(ctx context.Context, t *trial) (layout, error) {
	l := layout{source: "EVENT", target: "EVENT", index: "City-Index"}
	indexes := []types.GlobalSecondaryIndex{index("AwayTeam-Index", "awayTeam", "eventDate"), index("City-Index", "city", "eventDate")}
	if t.Task == inPlace {
		l.index, l.indexKey = "Sport-Index", "sportCountry"
		indexes = append(indexes, index(l.index, l.indexKey, "eventDate"))
	}
	if t.Task == move {
		l.target = "EVENT_ALTERNATE"
		if err := createTable(ctx, t.client, l.target, "team", index(l.index, "city", "cityDate")); err != nil {
			return l, err
		}
	}
	return l, createTable(ctx, t.client, l.source, "homeTeam", indexes...)
}

// createTable makes a table sorted by eventDate. Every partition key is a string, and every sort key a number.
func createTable(ctx context.Context, client *dynamodb.Client, name, partition string, indexes ...types.GlobalSecondaryIndex) error {
	input := &dynamodb.CreateTableInput{
		TableName: &name, KeySchema: keySchema(partition, "eventDate"), GlobalSecondaryIndexes: indexes, BillingMode: types.BillingModePayPerRequest,
	}
	kinds := map[string]types.ScalarAttributeType{partition: "S", "eventDate": "N"}
	for _, x := range indexes {
		kinds[*x.KeySchema[0].AttributeName], kinds[*x.KeySchema[1].AttributeName] = "S", "N"
	}
	for attribute, kind := range kinds {
		input.AttributeDefinitions = append(input.AttributeDefinitions, types.AttributeDefinition{AttributeName: &attribute, AttributeType: kind})
	}
	_, err := client.CreateTable(ctx, input)
	return err
}

func index(name, partition, sort string) types.GlobalSecondaryIndex {
	return types.GlobalSecondaryIndex{
		IndexName: aws.String(name), KeySchema: keySchema(partition, sort), Projection: &types.Projection{ProjectionType: types.ProjectionTypeAll},
	}
}

func keySchema(partition, sort string) []types.KeySchemaElement {
	return []types.KeySchemaElement{{AttributeName: &partition, KeyType: types.KeyTypeHash}, {AttributeName: &sort, KeyType: types.KeyTypeRange}}
}
