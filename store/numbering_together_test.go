package store_test

import (
	"testing"

	"github.com/keyshift-dev/keyshift/store"
)

func TestOneTransactionNumbersSeveralRecordsOfACounter(t *testing.T) {
	t.Parallel()
	e := newInvoices[invoiceNumber](true)
	db := newRig(t, derive(t, e.Model())).open(e.Model())
	a, b := invoice{org: acme, ID: "a"}, invoice{org: acme, ID: "b"}
	ok(t, db.Transact(t.Context(), store.Save(e, &a), store.Save(e, &b)))
	same(t, []int{a.Number, b.Number}, []int{1, 2})
	is(t, db.Transact(t.Context(), store.Put(e, a), store.Put(e, a)), store.ErrInvalid, "same record")
}

func TestAPutThatKeepsItsNumberLeavesNoGap(t *testing.T) {
	t.Parallel()
	e := newInvoices[visitKey](true)
	db := newRig(t, derive(t, e.Model())).open(e.Model())
	a, b, c := invoice{org: acme, ID: "a"}, invoice{org: acme, ID: "b"}, invoice{org: acme, ID: "c"}
	ok(t, store.Of(db, e).Put(t.Context(), a))
	ok(t, db.Transact(t.Context(), store.Save(e, &a), store.Save(e, &b)))
	ok(t, store.Of(db, e).Save(t.Context(), &c))
	same(t, []int{a.Number, b.Number, c.Number}, []int{1, 2, 3})
}

func TestARecordThatMovesToAnotherCounterGetsItsNextNumber(t *testing.T) {
	t.Parallel()
	type byID struct {
		ID string `dynamodbav:"id"`
	}
	e, ctx, other := newInvoices[byID](true), t.Context(), org{"other"}
	db := newRig(t, derive(t, e.Model())).open(e.Model())
	invoices := store.Of(db, e)
	for _, id := range "abcdef" {
		ok(t, invoices.Put(ctx, invoice{org: acme, ID: string(id)}))
	}
	for _, id := range "xy" {
		ok(t, invoices.Put(ctx, invoice{org: other, ID: string(id)}))
	}
	same(t, must(invoices.Patch(ctx, byID{"a"}, store.Set("org", "other")))(t).Number, 3)
	b, c, z := invoice{other, "b", 2}, invoice{org: other, ID: "c"}, invoice{org: other, ID: "z"}
	ok(t, db.Transact(ctx, store.Save(e, &b), store.Save(e, &c), store.Save(e, &z)))
	ok(t, invoices.Put(ctx, invoice{other, "d", 20}))
	must(invoices.Update(ctx, byID{"e"}, func(i *invoice) error { i.org = other; return nil }))(t)
	all := must(invoices.GetAll(ctx, byID{"z"}, byID{"b"}, byID{"c"}, byID{"d"}, byID{"e"}, byID{"f"}))(t)
	same(t, pluck(all, func(i invoice) int { return i.Number }), []int{4, 5, 6, 20, 21, 6})
	same(t, []int{z.Number, b.Number, c.Number}, []int{4, 5, 6})
}

func TestARecordWhoseNumberIsInItsKeyMovesToTheNextNumber(t *testing.T) {
	t.Parallel()
	e, ctx, other := newInvoices[invoiceNumber](true), t.Context(), org{"other"}
	invoices := store.Of(newRig(t, derive(t, e.Model())).open(e.Model()), e)
	ok(t, invoices.Put(ctx, invoice{org: acme, ID: "a"}))
	ok(t, invoices.Put(ctx, invoice{org: other, ID: "b"}))
	must(invoices.Patch(ctx, invoiceNumber{acme, 1}, store.Set("org", "other")))(t)
	all := must(invoices.GetAll(ctx, invoiceNumber{acme, 1}, invoiceNumber{other, 1}, invoiceNumber{other, 2}))(t)
	same(t, pluck(all, func(i invoice) string { return i.ID }), []string{"b", "a"})
}
