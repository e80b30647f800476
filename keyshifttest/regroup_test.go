package keyshifttest_test

import (
	"testing"
	"testing/fstest"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/keyshifttest"
)

// The recipes of the manual's page on splitting and merging.

type Order struct {
	ID       string `dynamodbav:"id"`
	Customer string `dynamodbav:"customer"`
	Items    []Item `dynamodbav:"items"`
}

type Item struct {
	SKU   string `dynamodbav:"sku"`
	Count int    `dynamodbav:"count"`
}

type Purchase struct {
	ID       string `dynamodbav:"id"`
	Customer string `dynamodbav:"customer"`
}

type Line struct {
	Purchase string `dynamodbav:"purchase"`
	Item
}

type LineKey struct {
	Purchase string `dynamodbav:"purchase"`
	SKU      string `dynamodbav:"sku"`
}

type IDKey struct {
	ID string `dynamodbav:"id"`
}

type orderParts struct {
	Purchase Purchase `keyshift:"purchase"`
	Lines    []Line   `keyshift:"line,id=purchase"`
}

var splitOrder = design.NewParts("split_order",
	func(o Order) (orderParts, error) {
		p := orderParts{Purchase: Purchase{o.ID, o.Customer}}
		for _, item := range o.Items {
			p.Lines = append(p.Lines, Line{o.ID, item})
		}
		return p, nil
	},
	func(p orderParts) (Order, error) {
		o := Order{ID: p.Purchase.ID, Customer: p.Purchase.Customer}
		for _, line := range p.Lines {
			o.Items = append(o.Items, line.Item)
		}
		return o, nil
	})

func twoSteps(t *testing.T, before, after *ap.Model) fstest.MapFS {
	t.Helper()
	return filesOf(t, testkit.Next(t, after, testkit.Next(t, before, nil, ap.NextOptions{}), ap.NextOptions{}))
}

func splitShop() *ap.Model {
	model := ap.NewModel("shop", ap.Split(splitOrder, "order"))
	table := model.Table("shop")
	ap.NewEntity[Purchase, IDKey](table, "purchase")
	ap.NewEntity[Line, LineKey](table, "line")
	return model
}

func TestASplitKeepsTheOldReleasesWrites(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		old := ap.NewModel("shop", ap.Link(splitOrder))
		orders := ap.NewEntity[Order, IDKey](old.Table("shop"), "order")
		model := splitShop()
		history := twoSteps(t, old, model)
		keyshifttest.MigrationKeepsWrites(t, model, history, 2, keyshifttest.Records(orders,
			Order{"a", "ann", []Item{{"pen", 1}, {"ink", 2}}}, Order{"a", "ann", nil}, Order{"b", "bo", []Item{{"pad", 3}}}))
	})
}

func TestASplitFailsAnOldReleaseThatLacksItsFunction(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		old := ap.NewModel("shop")
		traffic := keyshifttest.Records(ap.NewEntity[Order, IDKey](old.Table("shop"), "order"), Order{"a", "ann", nil})
		model := splitShop()
		history := twoSteps(t, old, model)
		wantFailure(t, `by the function "split_order": deploy a release that links it`, func(t testing.TB) { keyshifttest.MigrationKeepsWrites(t, model, history, 2, traffic) })
	})
}

type User struct {
	ID   string `dynamodbav:"id"`
	Name string `dynamodbav:"name"`
}

type Profile struct {
	ID  string `dynamodbav:"id"`
	Bio string `dynamodbav:"bio"`
}

type Account struct {
	User
	Bio *string `dynamodbav:"bio,omitempty"`
}

type accountParts struct {
	User    User     `keyshift:"user"`
	Profile *Profile `keyshift:"profile"`
}

var mergeUser = design.NewParts("merge_user",
	func(a Account) (accountParts, error) {
		p := accountParts{User: a.User}
		if a.Bio != nil {
			p.Profile = &Profile{a.ID, *a.Bio}
		}
		return p, nil
	},
	func(p accountParts) (Account, error) {
		a := Account{User: p.User}
		if p.Profile != nil {
			a.Bio = &p.Profile.Bio
		}
		return a, nil
	})

func TestAMergeKeepsTheOldReleasesWrites(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		old := ap.NewModel("people", ap.Link(mergeUser))
		table := old.Table("people")
		users, profiles := ap.NewEntity[User, IDKey](table, "user"), ap.NewEntity[Profile, IDKey](table, "profile")
		model := ap.NewModel("people", ap.Merge(mergeUser, "account"))
		ap.NewEntity[Account, IDKey](model.Table("people"), "account")
		keyshifttest.MigrationKeepsWrites(t, model, twoSteps(t, old, model), 2,
			keyshifttest.Records(users, User{"a", "Ann"}, User{"a", "Anne"}, User{"b", "Bo"}),
			keyshifttest.Records(profiles, Profile{"a", "reads"}, Profile{"a", ""}))
	})
}
