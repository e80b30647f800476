package formats_test

import (
	"context"
	"errors"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/store"
)

// These are the models of the stopped stages. Every record is of one shop, so that
// each table has one partition, and a scan that was stopped resumes in the same
// order on any server.

type (
	order struct {
		Shop     string `dynamodbav:"shop"`
		ID       string `dynamodbav:"id"`
		Customer string `dynamodbav:"customer"`
		Total    int    `dynamodbav:"total"`
		Note     string `dynamodbav:"note"`
	}
	// memoOrder is an order after its note was renamed and its year was filled.
	memoOrder struct {
		Shop     string `dynamodbav:"shop"`
		ID       string `dynamodbav:"id"`
		Customer string `dynamodbav:"customer"`
		Total    int    `dynamodbav:"total"`
		Note     string `dynamodbav:"memo"`
		Year     string `dynamodbav:"year,omitempty"`
	}
	orderKey struct {
		Shop string `dynamodbav:"shop"`
		ID   string `dynamodbav:"id"`
	}
	customerKey struct {
		Shop     string `dynamodbav:"shop"`
		Customer string `dynamodbav:"customer"`
		ID       string `dynamodbav:"id"`
	}
	noteKey struct {
		Shop string `dynamodbav:"shop"`
		Note string `dynamodbav:"note"`
		ID   string `dynamodbav:"id"`
	}
	ofCustomer struct {
		Customer string `dynamodbav:"customer"`
	}
	ofYear struct {
		Year string `dynamodbav:"year"`
	}
	payment struct {
		Shop  string `dynamodbav:"shop"`
		ID    string `dynamodbav:"id"`
		Total int    `dynamodbav:"total"`
	}
	delivery struct {
		Shop     string `dynamodbav:"shop"`
		ID       string `dynamodbav:"id"`
		Customer string `dynamodbav:"customer"`
		Note     string `dynamodbav:"note"`
	}
)

// storedOrders are those that the released store wrote at step 1. Each item was
// then given the undeclared attribute "legacy".
var storedOrders = []order{
	{"north", "2021-1", "eve", 10, "a"},
	{"north", "2022-2", "dan", 20, "b"},
	{"north", "2023-3", "cy", 30, "c"},
	{"north", "2024-4", "bo", 40, "d"},
	{"north", "2025-5", "al", 50, "e"},
}

var (
	fillYear   = design.NewFill("year", func(k orderKey) (ofYear, error) { return ofYear{k.ID[:4]}, nil })
	splitOrder = design.Reshape("split_order", func(o order) ([]design.Record, error) {
		return []design.Record{
			design.Emit("payment", payment{o.Shop, o.ID, o.Total}),
			design.Emit("delivery", delivery{o.Shop, o.ID, o.Customer, o.Note}),
		}, nil
	})
)

// app is one release of an application that keeps orders.
type app struct {
	*ap.Model
	// total reads the total of the order with the same key fields.
	total       func(context.Context, *store.DB, order) (int, error)
	put, delete func(context.Context, *store.DB, order) error
}

func newApp[T, K any](e *ap.Entity[T, K], record func(order) T, key func(order) K, total func(T) int) app {
	return app{
		Model: e.Model(),
		total: func(ctx context.Context, db *store.DB, o order) (int, error) {
			got, err := store.Of(db, e).Consistent().Get(ctx, key(o))
			return total(got), err
		},
		put:    func(ctx context.Context, db *store.DB, o order) error { return store.Of(db, e).Put(ctx, record(o)) },
		delete: func(ctx context.Context, db *store.DB, o order) error { return store.Of(db, e).Delete(ctx, key(o)) },
	}
}

func ordersTable(options ...ap.ModelOption) *ap.Table {
	return ap.NewModel("shop", options...).Table("orders")
}

func keyedBy[K any](key func(order) K) app {
	return newApp(ap.NewEntity[order, K](ordersTable(), "order"), func(o order) order { return o }, key, func(o order) int { return o.Total })
}

func keyOf(o order) orderKey { return orderKey{o.Shop, o.ID} }

func firstApp() app { return keyedBy(keyOf) }

func movedApp() app {
	return keyedBy(func(o order) customerKey { return customerKey{o.Shop, o.Customer, o.ID} })
}

func movedAgainApp() app {
	return keyedBy(func(o order) noteKey { return noteKey{o.Shop, o.Note, o.ID} })
}

// sharing adds a second entity, so that a new key moves the orders within their table.
func sharing[K any](key func(order) K) app {
	table := ordersTable()
	ap.NewEntity[payment, orderKey](table, "payment")
	return newApp(ap.NewEntity[order, K](table, "order"), func(o order) order { return o }, key, func(o order) int { return o.Total })
}

func movedWithinApp() app {
	return sharing(func(o order) customerKey { return customerKey{o.Shop, o.Customer, o.ID} })
}

func inPlaceApp() app {
	orders := ap.NewEntity[memoOrder, orderKey](ordersTable(), "order", ap.Renamed("note", "memo"), ap.Fill(fillYear))
	ap.NewQuery[ofCustomer, ap.Unordered](orders, "of_customer")
	record := func(o order) memoOrder { return memoOrder{o.Shop, o.ID, o.Customer, o.Total, o.Note, o.ID[:4]} }
	return newApp(orders, record, keyOf, func(o memoOrder) int { return o.Total })
}

func reshapedApp() app {
	table := ordersTable(ap.Reshape(splitOrder, "order", "payment", "delivery"))
	payments := newApp(ap.NewEntity[payment, orderKey](table, "payment"),
		func(o order) payment { return payment{o.Shop, o.ID, o.Total} }, keyOf, func(p payment) int { return p.Total })
	deliveries := newApp(ap.NewEntity[delivery, orderKey](table, "delivery"),
		func(o order) delivery { return delivery{o.Shop, o.ID, o.Customer, o.Note} }, keyOf, nil)
	both := payments
	both.put = func(ctx context.Context, db *store.DB, o order) error {
		return errors.Join(payments.put(ctx, db, o), deliveries.put(ctx, db, o))
	}
	both.delete = func(ctx context.Context, db *store.DB, o order) error {
		return errors.Join(payments.delete(ctx, db, o), deliveries.delete(ctx, db, o))
	}
	return both
}
