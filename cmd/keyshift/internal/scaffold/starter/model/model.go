// Package model declares what the application stores, and how it reads it.
// After a change here, run `go tool migrate new NAME`.
package model

import (
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
)

// Order is what a customer bought.
type Order struct {
	Number   int64     `dynamodbav:"number"`
	Customer string    `dynamodbav:"customer"`
	Shop     string    `dynamodbav:"shop"`
	Placed   time.Time `dynamodbav:"placed"`
	Cents    int64     `dynamodbav:"cents"`
}

// OrderKey identifies an order.
type OrderKey struct {
	Number int64 `dynamodbav:"number"`
}

// Customer selects one customer's orders.
type Customer struct {
	Name string `dynamodbav:"customer"`
}

// The declarations. Keys and indexes are derived from them. Counts and rates
// only size the capacity and the estimates of cost.
var (
	Model  = ap.NewModel("starter")
	table  = Model.Table("orders", ap.ShortKeys())
	Orders = ap.NewEntity[Order, OrderKey](table, "order", ap.Count(100_000), ap.GetsPerSecond(20), ap.WritesPerSecond(2))

	CustomerOrders = ap.NewQuery[Customer, time.Time](Orders, "customer_orders", ap.OrderBy("placed"), ap.PerSecond(10))
)
