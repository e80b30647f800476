package keyshifttest_test

import (
	"context"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/keyshifttest"
	"github.com/keyshift-dev/keyshift/store"
)

type Product struct {
	SKU      string `dynamodbav:"sku"`
	Price    int    `dynamodbav:"price"`
	Currency string `dynamodbav:"currency"`
	Retired  bool   `dynamodbav:"retired"`
}

type ProductKey struct {
	SKU string `dynamodbav:"sku"`
}

type Currency struct {
	Code  string `dynamodbav:"code"`
	Cents int    `dynamodbav:"cents"`
}

type CurrencyKey struct {
	Code string `dynamodbav:"code"`
}

var (
	Model      = ap.NewModel("shop")
	shopTable  = Model.Table("shop")
	Products   = ap.NewEntity[Product, ProductKey](shopTable, "product")
	Currencies = ap.NewEntity[Currency, CurrencyKey](shopTable, "currency")
)

var AddCurrencies = ap.Seed("currencies", Currencies, Currency{"EUR", 100}, Currency{"JPY", 1})

var DropRetired = ap.Purge("drop-retired", Products, func(_ context.Context, p Product) (bool, error) {
	return p.Retired, nil
})

var InCents = ap.Rewrite("in-cents", Products, func(ctx context.Context, p *Product) error {
	db, err := store.InStep(ctx, Model)
	if err != nil {
		return err
	}
	currency, err := store.Of(db, Currencies).Get(ctx, CurrencyKey{p.Currency})
	p.Price *= currency.Cents
	return err
})

func TestEachKindOfDataStepPasses(t *testing.T) {
	history := testkit.Must(testkit.Folder(testkit.Next(t, Model, design.History{}, ap.NextOptions{})))(t)
	emulatortest.Simulate(t, func(t *testing.T) {
		keyshifttest.DataStepGives(t, AddCurrencies, history, []Currency{{"EUR", 7}}, []Currency{{"EUR", 7}, {"JPY", 1}})
		keyshifttest.DataStepGives(t, DropRetired, history, []Product{{SKU: "a"}, {SKU: "b", Retired: true}}, []Product{{SKU: "a"}})
		keyshifttest.DataStepGives(t, InCents, history,
			[]Product{{SKU: "tea", Price: 3, Currency: "EUR"}},
			[]Product{{SKU: "tea", Price: 300, Currency: "EUR"}})
		wantFailure(t, `lacks {"currency":{"S":"JPY"},"price":{"N":"300"}`, func(t testing.TB) {
			keyshifttest.DataStepGives(t, InCents, history, []Product{{SKU: "tea", Price: 3, Currency: "JPY"}}, []Product{{SKU: "tea", Price: 300, Currency: "JPY"}})
		})
	})
}
