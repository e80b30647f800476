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
