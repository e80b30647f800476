package accesspatterns_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

// A store reads by the step before for a while after each change of route, so that index must still be written.
func TestAStageAnswersAtEveryStepOfARepack(t *testing.T) {
	e := newFlights()
	m := e.Model()
	all := ap.NewQuery[byAirline, none](e, "all")
	h := freeze(t, m, nil)
	ap.NewQuery[struct{ From string }, none](e, "departures")
	h = freeze(t, m, h)
	ap.NewQuery[struct{ From, To string }, none](e, "routes")
	h = freeze(t, m, h)
	grown := len(h)
	h = tidy(t, m, testkit.Next(t, m, h, ap.NextOptions{Repack: true}))
	for n := grown + 1; n <= len(h); n++ {
		for _, p := range m.Patterns() {
			read := h.Step(n - 1).Design.Serve(p.Query).Legs[0].Index.Name
			if h.Step(n).Design.Entity("flight").Layout.Copies[0].Path(read) == nil {
				t.Errorf("step %d stops writing %s, which %s reads until then", n, read, p.ID)
			}
		}
	}
	emulatortest.Simulate(t, func(t *testing.T) {
		ctx, stage, aws := t.Context(), testkit.LocalStage(t), emulatortest.Config(t)
		client := dynamodb.NewFromConfig(aws)
		runner := testkit.Must(migrations.New(migrations.Config{History: h, Transforms: m.Transforms(), Stage: stage, AWS: aws, WorkDir: t.TempDir()}))(t)
		for n := grown; n <= len(h); n++ {
			testkit.Must(runner.Up(ctx, migrations.UpOptions{To: n}))(t)
			db := testkit.Must(store.Open(ctx, client, m, stage))(t)
			testkit.OK(t, store.Of(db, e).Put(ctx, flight{ID: fmt.Sprint(n), Airline: "a", From: "b", To: "c"}))
			wantEqual(t, len(testkit.Must(store.Query(db, all, byAirline{"a"}).List(ctx))(t)), n-grown+1)
		}
		name := stage.TableName(&design.Table{Name: "flights"})
		wantEqual(t, len(testkit.Must(client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &name}))(t).Table.GlobalSecondaryIndexes), 2)
	})
}
