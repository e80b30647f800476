// Package shop is an online shop in one table: 9 entities and 16 access
// patterns, three of them reads by key. No key or index is named, and two
// overloaded GSIs serve them all.
//
// The patterns are those of "An Online Shop" in AWS's
// amazon-dynamodb-design-patterns.
package shop

import (
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
)

// Model holds the declarations.
var Model = ap.NewModel("shop")

var table = Model.Table("shop")

// The entities. An order is written with its lines, and a shipment with what it
// holds, in one transaction.
var (
	Customers = ap.NewEntity[Customer, CustomerKey](table, "customer", ap.Sensitive("name", "email"),
		ap.Count(3_000_000), ap.WritesPerSecond(1), ap.GetsPerSecond(200))
	Products   = ap.NewEntity[Product, ProductKey](table, "product", ap.Count(200_000), ap.ItemSize(3000), ap.WritesPerSecond(0.5), ap.GetsPerSecond(900), ap.PeakGets(3))
	Warehouses = ap.NewEntity[Warehouse, WarehouseKey](table, "warehouse", ap.Count(12), ap.WritesPerSecond(0.001), ap.GetsPerSecond(10))
	Stocks     = ap.NewEntity[Stock, StockKey](table, "stock", ap.Count(1_000_000), ap.Distinct("warehouseId", 12), ap.UpdatesPerSecond(40, "quantity"), ap.PeakWrites(5))
	Orders     = ap.NewEntity[Order, OrderKey](table, "order", ap.Count(40_000_000), ap.WritesPerSecond(8), ap.PeakWrites(5), ap.Transactional())
	Lines      = ap.NewEntity[Line, LineKey](table, "line", ap.Count(120_000_000), ap.WritesPerSecond(24), ap.PeakWrites(5), ap.Transactional(), ap.Hottest("productId", 0.2))
	Invoices   = ap.NewEntity[Invoice, OrderKey](table, "invoice", ap.Count(40_000_000), ap.WritesPerSecond(8), ap.UpdatesPerSecond(8, "payments"), ap.PeakWrites(5))
	Shipments  = ap.NewEntity[Shipment, ShipmentKey](table, "shipment", ap.Count(50_000_000), ap.WritesPerSecond(10), ap.Transactional(), ap.Distinct("warehouseId", 12))
	Packs      = ap.NewEntity[Packed, PackedKey](table, "packed", ap.Count(120_000_000), ap.WritesPerSecond(24), ap.Transactional())
)

// The access patterns of an order.
var (
	WholeOrder     = ap.NewCollection[OrderKey, OrderPage](table, "whole_order", ap.PerSecond(60), ap.Returns(9))
	OrderLines     = ap.NewQuery[OrderKey, ap.Unordered](Lines, "order_lines", ap.PerSecond(30), ap.Returns(3))
	OrderInvoice   = ap.NewLookup[OrderKey](Invoices, "order_invoice", ap.PerSecond(10))
	OrderShipments = ap.NewQuery[OrderKey, ap.Unordered](Shipments, "order_shipments", ap.PerSecond(40), ap.Returns(1))
)

// The access patterns of products and warehouses.
var (
	ProductStock       = ap.NewQuery[ProductKey, ap.Unordered](Stocks, "product_stock", ap.PerSecond(400), ap.Peak(3), ap.Returns(5))
	ProductOrders      = ap.NewQuery[ProductKey, time.Time](Lines, "product_orders", ap.OrderBy("placedAt"), ap.PerSecond(2), ap.Returns(200))
	WarehouseStock     = ap.NewQuery[WarehouseKey, ap.Unordered](Stocks, "warehouse_stock", ap.PerSecond(1), ap.Returns(1000))
	WarehouseShipments = ap.NewQuery[WarehouseKey, time.Time](Shipments, "warehouse_shipments", ap.OrderBy("shippedAt"), ap.PerSecond(5), ap.Returns(100))
	WholeShipment      = ap.NewCollection[ShipmentNumber, Parcel](table, "whole_shipment", ap.PerSecond(25), ap.Returns(4))
)

// The access patterns of invoices and customers.
var (
	InvoiceByNumber  = ap.NewLookup[InvoiceNumber](Invoices, "invoice_by_number", ap.PerSecond(10))
	InvoicePayments  = ap.NewView[Paid, InvoiceNumber, ap.Unordered](Invoices, "invoice_payments", ap.PerSecond(5), ap.Returns(1))
	CustomerInvoices = ap.NewQuery[CustomerKey, time.Time](Invoices, "customer_invoices", ap.OrderBy("issuedAt"), ap.PerSecond(20), ap.Returns(12))
	CustomerLines    = ap.NewQuery[CustomerKey, time.Time](Lines, "customer_lines", ap.OrderBy("placedAt"), ap.PerSecond(50), ap.Returns(30))
)
