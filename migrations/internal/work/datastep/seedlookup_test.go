package datastep_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

func TestANewStageGetsASeedWhoseRewriteLooksUpAnotherSeed(t *testing.T) {
	type person struct {
		ID   string `dynamodbav:"id"`
		Name string `dynamodbav:"name"`
	}
	emulatortest.Simulate(t, func(t *testing.T) {
		w := bare(t, ap.NewModel("shop"))
		table := w.model.Table("shop")
		e, people := ap.NewEntity[ticket, idKey](table, "ticket"), ap.NewEntity[person, idKey](table, "person")
		ap.Seed("tickets", e, ticket{ID: "a", Owner: "p1"})
		ap.Seed("people", people, person{"p1", "ann"})
		ap.Rewrite("names", e, func(ctx context.Context, k *ticket) error {
			db, err := store.InStep(ctx, w.model)
			if err != nil {
				return err
			}
			p, err := store.Of(db, people).Consistent().Get(ctx, idKey{k.Owner})
			k.Owner = p.Name
			return err
		})
		w.freeze(ap.NextOptions{})
		w.mustUp()
		db := testkit.Must(store.Open(t.Context(), w.client, w.model, w.config.Stage))(t)
		if got := testkit.Must(store.Of(db, e).Consistent().Get(t.Context(), idKey{"a"}))(t); got.Owner != "ann" {
			t.Errorf("got %v", got)
		}
	})
}

func TestARehearsalDoesNotRefuseALookupOfAPendingSeed(t *testing.T) {
	var model *ap.Model
	declare := func(e products) {
		ap.Seed("rate", e, nth(9))
		ap.Rewrite("priced", e, func(ctx context.Context, p *product) error {
			if p.Name == nth(0).Name {
				return errors.New("not this one")
			}
			db, err := store.InStep(ctx, model)
			if err == nil {
				_, err = store.Of(db, e).Consistent().Get(ctx, nth(9).key())
			}
			return err
		})
	}
	simulate(t, 3, declare, func(w *world) {
		model = w.model
		for step, want := range []string{"rehearsal-early transform-failed", "transform-failed"} {
			testkit.Must(w.runner().Up(w.Context(), migrations.UpOptions{To: step + 1}))(w)
			plan, _ := w.runner().Plan(w.Context(), migrations.PlanOptions{Rehearse: true})
			var codes []string
			for _, f := range plan.Findings {
				codes = append(codes, f.Code)
			}
			if slices.Sort(codes); strings.Join(codes, " ") != want {
				w.Errorf("at step %d: %v", step+1, plan.Findings)
			}
		}
	})
}
