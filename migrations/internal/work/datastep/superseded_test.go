package datastep_test

import (
	"context"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

func TestARewriteAfterASupersededStepIsAppliedOnceInEveryStage(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := bare(t, ap.NewModel("shop"))
		e := ap.NewEntity[ticket, idKey](w.model.Table("shop"), "ticket")
		w.freeze(ap.NextOptions{})
		ahead, behind := w.config.Stage, testkit.LocalStage(t)
		for _, w.config.Stage = range []design.Stage{behind, ahead} {
			w.mustUp()
			db := testkit.Must(store.Open(t.Context(), w.client, w.model, w.config.Stage))(t)
			testkit.OK(t, store.Of(db, e).Put(t.Context(), ticket{"a", "ann", time.Now().Unix()}))
		}
		ap.NewQuery[struct {
			Owner string `dynamodbav:"owner"`
		}, struct{}](e, "by_owner")
		ap.Rewrite("mark", e, func(_ context.Context, k *ticket) error {
			k.Owner += "!"
			return nil
		})
		w.freeze(ap.NextOptions{})
		w.mustUp()
		w.freeze(ap.NextOptions{Supersedes: 2})
		for _, w.config.Stage = range []design.Stage{behind, ahead} {
			testkit.Must(w.runner().Plan(t.Context(), migrations.PlanOptions{Rehearse: true}))(t)
			if w.mustUp(); w.ticket().Owner != "ann!" {
				t.Errorf("the owner is %q in stage %s", w.ticket().Owner, w.config.Stage.Name)
			}
		}
	})
}
