package dump_test

import (
	"context"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

func TestARewriteThatLooksThingsUpRunsInALoadAndACopy(t *testing.T) {
	type priced struct {
		id
		Price int `dynamodbav:"price"`
	}
	emulatortest.Simulate(t, func(t *testing.T) {
		first, second := ap.NewModel("shop"), ap.NewModel("shop")
		ap.NewEntity[priced, id](first.Table("products"), "product")
		ap.NewEntity[priced, id](first.Table("currencies"), "currency")
		products := ap.NewEntity[priced, id](second.Table("products"), "product")
		currencies := ap.NewEntity[priced, id](second.Table("currencies"), "currency")
		ap.Seed("currencies", currencies, priced{id{"EUR"}, 100})
		ap.Rewrite("in-cents", products, func(ctx context.Context, p *priced) error {
			db, err := store.InStep(ctx, second)
			if err != nil {
				return err
			}
			currency, err := store.Of(db, currencies).Get(ctx, id{"EUR"})
			p.Price *= currency.Price
			return err
		})
		h := freeze(t, first, second, second)
		source := newStage(t, h, second, 1).with(`{"keyshift:entity":"product","id":"tea","price":3}`)

		loaded, copied := newStage(t, h, second, 3).with(source.dump("")), newStage(t, h, second, 3)
		testkit.Must(copied.Copy(t.Context(), source.Runner, migrations.CopyOptions{Overwrite: true}))(t)
		for _, target := range []*stage{loaded, copied} {
			if got := target.dump(migrations.DumpJSONLines, "product"); !strings.Contains(got, `"price":300`) {
				t.Errorf("got %s", got)
			}
		}
	})
}
