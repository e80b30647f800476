package gateway_test

import (
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestAnExistingTableWithManagedWritersNeedsNoMirror(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		type note struct {
			ID string `dynamodbav:"id"`
		}
		first, second := ap.NewModel("notes"), ap.NewModel("notes")
		ap.NewEntity[note, note](first.Table("notes", ap.Existing(), ap.Key(ap.S("id"))), "note")
		ap.NewEntity[note, note](second.Table("notes", ap.Named("notes2")), "note")
		h := testkit.Next(t, second, testkit.Next(t, first, nil, ap.NextOptions{}), ap.NextOptions{})
		for _, managed := range []bool{false, true} {
			stage := testkit.LocalStage(t)
			stage.ManagedWriters = managed
			r := testkit.Must(migrations.New(migrations.Config{History: h, Stage: stage, AWS: emulatortest.Config(t), WorkDir: t.TempDir()}))(t)
			testkit.Must(r.Up(t.Context(), migrations.UpOptions{To: 1}))(t)
			if result, err := r.Up(t.Context(), migrations.UpOptions{}); (result.Steps[0].Kind == migrations.KindMirror) == managed || (err == nil) != managed {
				t.Errorf("with ManagedWriters %v, the step is a %s: %v", managed, result.Steps[0].Kind, err)
			}
		}
	})
}
