package store_test

import (
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/store"
)

type (
	invoice struct {
		org
		ID     string `dynamodbav:"id"`
		Number int    `dynamodbav:"number"`
	}
	invoiceNumber struct {
		org
		Number int `dynamodbav:"number"`
	}
	lastInvoice struct {
		org
		Last int `dynamodbav:"last"`
	}
)

// newInvoices declares invoices with keys of type K.
func newInvoices[K any](numbered bool) *ap.Entity[invoice, K] {
	table := ap.NewModel("billing").Table("billing")
	invoices := ap.NewEntity[invoice, K](table, "invoice")
	if numbered {
		ap.NewEntity[lastInvoice, org](table, "counter", ap.KeptFrom(invoices, ap.Numbering("last", "number")))
	}
	return invoices
}

func TestOnlyAReleaseThatExpectsANumberWaitsForTheNumbering(t *testing.T) {
	t.Parallel()
	old, next, ctx := newInvoices[visitKey](false), newInvoices[visitKey](true), t.Context()
	from, to, _ := evolve(t, old.Model(), next.Model())
	waiting := to.Clone()
	waiting.Entity("counter").Keep.State = design.KeepWaiting
	r := newRig(t, to)
	oldDB, nextDB := r.open(old.Model()), r.open(next.Model())
	for id, d := range map[string]*design.Design{"before": from, "during": waiting} {
		r.serve(d, oldDB, nextDB)
		is(t, store.Of(nextDB, next).Put(ctx, invoice{org: acme, ID: id}), store.ErrNotLive)
		ok(t, store.Of(oldDB, old).Put(ctx, invoice{org: acme, ID: id}))
		must(store.Of(oldDB, old).Upsert(ctx, visitKey{acme, id + "2"}, func(*invoice) error { return nil }))(t)
	}
	r.serve(to, nextDB)
	first := invoice{org: acme, ID: "after"}
	ok(t, store.Of(nextDB, next).Save(ctx, &first))
	same(t, first.Number, 1)
	is(t, failure(store.Of(nextDB, next).Upsert(ctx, visitKey{acme, "new"}, func(*invoice) error { return nil })), store.ErrInvalid)
}
