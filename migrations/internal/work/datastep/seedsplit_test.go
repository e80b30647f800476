package datastep_test

import (
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/store"
)

func TestANewStageGetsASeedThatIsSplitIntoPartsWhichNeedEachOther(t *testing.T) {
	type holder struct {
		ID    string `dynamodbav:"id"`
		Owner string `dynamodbav:"owner"`
	}
	type term struct {
		ID      string `dynamodbav:"id"`
		Expires int64  `dynamodbav:"expires"`
	}
	type parts struct {
		Holder holder `keyshift:"holder"`
		Term   term   `keyshift:"term"`
	}
	split := design.NewParts("split",
		func(k ticket) (parts, error) { return parts{holder{k.ID, k.Owner}, term{k.ID, k.Expires}}, nil },
		func(p parts) (ticket, error) { return ticket{p.Holder.ID, p.Holder.Owner, p.Term.Expires}, nil })
	emulatortest.Simulate(t, func(t *testing.T) {
		w := bare(t, ap.NewModel("shop"))
		ap.Seed("first", ap.NewEntity[ticket, idKey](w.model.Table("shop"), "ticket"), ticket{"a", "ann", 7})
		w.freeze(ap.NextOptions{})
		w.model = ap.NewModel("shop", ap.Split(split, "ticket"))
		table := w.model.Table("shop")
		ap.NewEntity[holder, idKey](table, "holder")
		terms := ap.NewEntity[term, idKey](table, "term")
		w.freeze(ap.NextOptions{})
		w.mustUp()
		db := testkit.Must(store.Open(t.Context(), w.client, w.model, w.config.Stage))(t)
		if got := testkit.Must(store.Of(db, terms).Consistent().Get(t.Context(), idKey{"a"}))(t); got.Expires != 7 {
			t.Errorf("got %v", got)
		}
	})
}
