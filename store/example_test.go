package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/store"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

type Customer struct {
	ID     string `dynamodbav:"customer"`
	Credit int    `dynamodbav:"credit"`
}

type Order struct {
	Customer string `dynamodbav:"customer"`
	Number   int    `dynamodbav:"number"`
	Total    int    `dynamodbav:"total"`
}

type CustomerKey struct {
	ID string `dynamodbav:"customer"`
}

type OrderKey struct {
	Customer string `dynamodbav:"customer"`
	Number   int    `dynamodbav:"number"`
}

type Account struct {
	Customer Customer
	Orders   []Order
}

var (
	Model          = ap.NewModel("shop")
	table          = Model.Table("shop")
	Customers      = ap.NewEntity[Customer, CustomerKey](table, "customer")
	Orders         = ap.NewEntity[Order, OrderKey](table, "order")
	CustomerOrders = ap.NewQuery[CustomerKey, int](Orders, "customer_orders", ap.OrderBy("number"))
	WholeAccount   = ap.NewCollection[CustomerKey, Account](table, "whole_account")
)

func Example() {
	ctx, client, stage := context.Background(), deployed(), design.Stage{Name: "local"}
	db, err := store.Open(ctx, client, Model, stage)
	if err != nil {
		log.Fatal(err)
	}
	customers := store.Of(db, Customers)
	err = customers.Put(ctx, Customer{ID: "ann", Credit: 50}, store.IfAbsent())
	if err != nil {
		log.Fatal(err)
	}
	ann, err := customers.Get(ctx, CustomerKey{"ann"})
	fmt.Println(ann, err)
	// Output: {ann 50} <nil>
}

func ExampleRecords_Update() {
	ctx, db := shopWith("bo")
	customer, err := store.Of(db, Customers).Update(ctx, CustomerKey{"bo"}, func(c *Customer) error {
		c.Credit *= 2
		return nil
	})
	fmt.Println(customer, err)
	// Output: {bo 200} <nil>
}

func ExampleRecords_Upsert() {
	ctx, db := shopWith("ida")
	customer, err := store.Of(db, Customers).Upsert(ctx, CustomerKey{"jo"}, func(c *Customer) error {
		c.Credit += 5
		return nil
	})
	fmt.Println(customer, err)
	// Output: {jo 5} <nil>
}

func ExampleRecords_Add() {
	ctx, db := shopWith("kit")
	err := store.Of(db, Customers).Add(ctx, CustomerKey{"kit"}, "credit", -120, store.AtLeast("credit", 120))
	fmt.Println(errors.Is(err, store.ErrConditionFailed))
	// Output: true
}

func ExampleRecords_Scan() {
	ctx, db := shopWith("lee")
	orders, err := store.Of(db, Orders).Scan().Filter(store.Equal("customer", "lee")).List(ctx)
	fmt.Println(len(orders), err)
	// Output: 4 <nil>
}

func ExampleDB_WriteBatch() {
	ctx, db := shopWith("max")
	err := db.WriteBatch(ctx,
		store.Put(Orders, Order{"max", 5, 50}),
		store.Put(Orders, Order{"max", 1, 99}, store.IfAbsent()))
	if batch, ok := errors.AsType[*store.BatchError](err); ok {
		fmt.Println(batch.Errs)
	}
	// Output: [<nil> put order{customer="max" number=1}: the condition does not hold]
}

func ExampleQuery() {
	ctx, db := shopWith("cy")
	recent := store.Query(db, CustomerOrders, CustomerKey{"cy"}).From(2).Desc()
	page, err := recent.Page(ctx, 2, "")
	fmt.Println(page.Items, err)
	page, err = recent.Page(ctx, 2, page.Next)
	fmt.Println(page.Items, err)
	// Output:
	// [{cy 4 40} {cy 3 30}] <nil>
	// [{cy 2 20}] <nil>
}

func ExampleResults_All() {
	ctx, db := shopWith("di")
	for order, err := range store.Query(db, CustomerOrders, CustomerKey{"di"}).Filter(store.Greater("total", 30)).All(ctx) {
		fmt.Println(order, err)
	}
	// Output: {di 4 40} <nil>
}

func ExampleLoad() {
	ctx, db := shopWith("ed")
	account, err := store.Load(ctx, db, WholeAccount, CustomerKey{"ed"})
	fmt.Println(account.Customer, len(account.Orders), err)
	// Output: {ed 100} 4 <nil>
}

func ExampleDB_Transact() {
	ctx, db := shopWith("flo")
	err := db.Transact(ctx,
		store.Put(Orders, Order{"flo", 5, 120}, store.IfAbsent()),
		store.Add(Customers, CustomerKey{"flo"}, "credit", -120, store.AtLeast("credit", 120)))
	if failed, ok := errors.AsType[*store.TransactionError](err); ok {
		fmt.Println(&failed.Ops[failed.Failed])
	}
	// Output: add customer{customer="flo"}: the condition does not hold
}

func ExampleDB_Snapshot() {
	ctx, db := shopWith("gil")
	customer, order := store.Get(Customers, CustomerKey{"gil"}), store.Get(Orders, OrderKey{"gil", 9})
	err := db.Snapshot(ctx, customer, order)
	fmt.Println(customer.Record, order.Found, err)
	// Output: {gil 100} false <nil>
}

func ExampleTransactInPages() {
	ctx, db := shopWith("hal")
	done, err := store.TransactInPages(ctx, db, []int{1, 2, 3, 4}, store.Paging[int]{
		MaxItems: 3,
		Element:  func(n int) []store.Op { return []store.Op{store.Delete(Orders, OrderKey{"hal", n})} },
		Page: func(page []int) []store.Op {
			return []store.Op{store.Add(Customers, CustomerKey{"hal"}, "credit", int64(len(page)))}
		},
	})
	fmt.Println(done, err)
	// Output: 4 <nil>
}

func TestThrowawayStore(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t, Model)
	is(t, failure(store.Of(db, Customers).Get(t.Context(), CustomerKey{"ann"})), store.ErrNotFound)
}

// deployed does what `migrate up --stage local` would, on an emulator in this process.
var deployed = sync.OnceValue(func() *dynamodb.Client {
	ctx := context.Background()
	d, err := Model.Design(nil)
	fatal(err)
	l := &ledger.Ledger{Client: dynamodb.NewFromConfig(emulator.InProcess(emulator.New(emulator.Options{}).Service())), Table: "shop-ledger"}
	fatal(errors.Join(schema.Create(ctx, l.Client, l.Table, design.LedgerTable("shop")), schema.Create(ctx, l.Client, "shop", &d.Tables[0])))
	checksum, err := l.PutDesign(ctx, d)
	fatal(err)
	fatal(failure(l.SetRoute(ctx, ledger.Route{Lease: design.Stage{}.Waits().RouteLease, Directions: ledger.Directions{Design: checksum}})))
	return l.Client
})

// shopWith returns a store that has a customer with four orders.
func shopWith(id string) (context.Context, *store.DB) {
	ctx := context.Background()
	db, err := store.Open(ctx, deployed(), Model, design.Stage{Name: "local"})
	fatal(err)
	ops := []store.Op{store.Put(Customers, Customer{id, 100})}
	for n := 1; n <= 4; n++ {
		ops = append(ops, store.Put(Orders, Order{id, n, 10 * n}))
	}
	fatal(db.WriteBatch(ctx, ops...))
	return ctx, db
}

func fatal(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleRecords_Patch() {
	ctx, db := shopWith("pat")
	customer, err := store.Of(db, Customers).Patch(ctx, CustomerKey{"pat"}, store.Increment("credit", -5), store.If(store.AtLeast("credit", 5)))
	fmt.Println(customer.ID, err)
	// Output: pat <nil>
}
