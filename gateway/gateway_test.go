package gateway_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/gateway"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestAPlainClientOfTheOldTableWritesTheNewOneToo(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		ctx, config, stage := t.Context(), emulatortest.Config(t), testkit.LocalStage(t)
		runner := testkit.Must(migrations.New(migrations.Config{History: testkit.Must(sports.History())(t), Stage: stage, AWS: config, WorkDir: t.TempDir()}))(t)
		for step := 1; step <= 2; step++ {
			testkit.Must(runner.Up(ctx, migrations.UpOptions{To: step}))(t)
		}

		g, err := gateway.Open(ctx, gateway.Config{AWS: config, Model: "sports", Stage: stage, Speaks: 1})
		if err != nil {
			t.Fatal(err)
		}
		client := dynamodb.NewFromConfig(config, g.Option)

		event := testkit.Must(attributevalue.MarshalMap(sports.Event{Home: "Chile", Away: "Peru", Date: 1, City: "Santiago"}))(t)
		testkit.Must(client.PutItem(ctx, &dynamodb.PutItemInput{TableName: new(stage.Prefix + "EVENT"), Item: event}))(t)
		if copies := testkit.Items(t, emulatortest.Client(t), stage.Prefix+"EVENT_ALTERNATE"); len(copies) != 2 {
			t.Errorf("the new table has %d items", len(copies))
		}
		testkit.OK(t, g.Check(ctx))
	})
}
