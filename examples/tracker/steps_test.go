package tracker_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/tracker"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

func TestAStageInUseGainsAUniqueFieldTagsAndTotals(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		ctx, stage, aws := t.Context(), testkit.LocalStage(t), emulatortest.Config(t)
		runner := testkit.Must(migrations.New(migrations.Config{
			History: testkit.Must(tracker.History())(t), Transforms: tracker.Model.Transforms(), Stage: stage, AWS: aws, WorkDir: t.TempDir(),
		}))(t)
		testkit.Must(runner.Up(ctx, migrations.UpOptions{To: 1}))(t)
		db := testkit.Must(store.Open(ctx, dynamodb.NewFromConfig(aws), tracker.Model, stage))(t)
		for _, issue := range issues() {
			testkit.OK(t, store.Of(db, tracker.Issues).Put(ctx, issue))
		}
		users := store.Of(db, tracker.Users)
		testkit.OK(t, errors.Join(users.Put(ctx, user("acme", "ann", "ann@example.com")), users.Put(ctx, user("acme", "bob", "ANN@example.com"))))

		_, err := runner.Up(ctx, migrations.UpOptions{Released: true})
		found, _ := errors.AsType[design.Findings](err)
		if !slices.ContainsFunc(found, func(f design.Finding) bool { return f.Code == "key-collision" && len(f.Keys) >= 2 }) {
			t.Fatalf("with two users at one address, up gives %v", err)
		}
		testkit.OK(t, users.Put(ctx, user("acme", "bob", "bob@example.com")))
		testkit.Must(runner.Up(ctx, migrations.UpOptions{Released: true}))(t)

		testkit.OK(t, db.Refresh(ctx))
		want(t, "the user", testkit.Must(store.Find(ctx, db, tracker.SignIn, tracker.Email{Org: "acme", Email: "Ann@example.com"}))(t).ID, "ann")
		want(t, "the bugs", len(testkit.Must(store.Query(db, tracker.Tagged, tracker.Tag{Org: "acme", Tag: "bug"}).List(ctx))(t)), 2)
		want(t, "the totals", testkit.Must(store.Of(db, tracker.OpenTotals).Get(ctx, site))(t), tracker.Totals{ProjectKey: site, Open: 3, Points: 15})
	})
}
