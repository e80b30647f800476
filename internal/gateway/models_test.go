package gateway_test

import (
	"context"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

type (
	shop struct {
		Shop string `dynamodbav:"shop"`
	}
	orderKey struct {
		shop
		ID string `dynamodbav:"id"`
	}
	city struct {
		City string `dynamodbav:"city"`
	}
	parties struct {
		Buyer  string `dynamodbav:"buyer"`
		Seller string `dynamodbav:"seller"`
	}
	name struct {
		Name string `dynamodbav:"name"`
	}
	size struct {
		Size int `dynamodbav:"size"`
	}
	common struct {
		orderKey
		city
		parties
	}
	order struct {
		common
		name
		size
	}
	renamedOrder struct {
		common
		size
		Title string `dynamodbav:"title"`
	}
	grams struct {
		Grams int `dynamodbav:"grams"`
	}
	filledOrder struct {
		common
		name
		grams
		Search string `dynamodbav:"search"`
	}
	cityKey struct {
		city
		orderKey
	}
	party struct {
		Party string `dynamodbav:"party"`
	}
)

// model returns a model of shops and their orders, which are listed by city.
func model[Order, Key any](table []ap.TableOption, options []ap.EntityOption, more func(*ap.Table, *ap.Entity[Order, Key]), steps ...ap.ModelOption) *ap.Model {
	m := ap.NewModel("shops", steps...)
	t := m.Table("shops", table...)
	ap.NewEntity[shop, shop](t, "shop")
	orders := ap.NewEntity[Order, Key](t, "order", options...)
	ap.NewQuery[city, ap.Unordered](orders, "by_city")
	if more != nil {
		more(t, orders)
	}
	return m
}

// A change is a pair of models. A nil from is that of plain orders.
type change struct {
	from, to *ap.Model
	// mirror says that the stage has foreign writers.
	mirror bool
	// leaves says that stores stop writing the first layout at the cutover.
	leaves bool
	// keeps says that the second layout has copies or kept records, so that a plain table cannot stand for it.
	keeps bool
}

// changes holds one for each kind of step.
func changes() map[string]change {
	type expiring struct {
		order
		Until int64 `dynamodbav:"until"`
	}
	type sizeText struct {
		common
		name
		Text string `dynamodbav:"sizeText"`
	}
	toGrams := design.NewConversion("grams",
		func(s size) (grams, error) { return grams{s.Size * 1000}, nil }, func(g grams) (size, error) { return size{g.Grams / 1000}, nil })
	moved, expiry := []ap.TableOption{ap.Named("shops2")}, []ap.EntityOption{ap.Expiry("until")}
	renamed := model[renamedOrder, orderKey](nil, []ap.EntityOption{ap.Renamed("name", "title")}, nil)
	return map[string]change{
		"new table": {to: model[order, orderKey](moved, nil, nil)},
		"new keys":  {to: model[order, cityKey](nil, nil, nil)},
		"copies": {keeps: true, to: model(nil, nil, func(_ *ap.Table, e *ap.Entity[order, orderKey]) {
			ap.NewQuery[party, ap.Unordered](e, "by_party", ap.AnyOf("party", "buyer", "seller"), ap.OneRequest())
		})},
		"new index":         {to: model(nil, nil, func(_ *ap.Table, e *ap.Entity[order, orderKey]) { ap.NewQuery[name, ap.Unordered](e, "by_name") })},
		"rename":            {to: renamed},
		"fills":             {to: model[filledOrder, orderKey](nil, []ap.EntityOption{ap.Converted(toGrams), ap.Computed(design.Lower("name", "search"))}, nil)},
		"common conversion": {to: model[sizeText, orderKey](nil, []ap.EntityOption{ap.Converted(design.NumberToText[int]("size", "sizeText"))}, nil)},
		"unique":            {keeps: true, to: model[order, orderKey](nil, []ap.EntityOption{ap.UniqueBy("name", "shop", "id")}, nil)},
		"tags and totals":   {keeps: true, from: model[taggedOrder, orderKey](nil, nil, nil), to: model(nil, nil, keepTagsAndTotals)},
		"data step": {to: model(nil, nil, func(_ *ap.Table, e *ap.Entity[order, orderKey]) {
			ap.Rewrite("visit", e, func(context.Context, *size) error { return nil })
		})},

		"expiry, new table": {from: model[expiring, orderKey](nil, expiry, nil), to: model[expiring, orderKey](moved, expiry, nil)},
		"expiry, new keys":  {from: model[expiring, orderKey](nil, expiry, nil), to: model[expiring, cityKey](nil, expiry, nil)},
		"split":             {from: model[wholeOrder, orderKey](nil, nil, nil), to: partsModel(ap.Split(orderParts, "order"))},
		"merge":             {from: partsModel(), to: model[wholeOrder, orderKey](nil, nil, nil, ap.Merge(orderParts, "order"))},
		"mirror, new table": {mirror: true, leaves: true, to: model[order, orderKey](moved, nil, nil)},
		"reshape":           {mirror: true, leaves: true, from: model[wholeOrder, orderKey](nil, nil, nil), to: partsModel(ap.Reshape(reshapeOrder, "order", "purchase", "label"))},
		"mirror, rename":    {mirror: true, to: renamed},
	}
}

type (
	taggedOrder struct {
		order
		Tags []string `dynamodbav:"tags,stringset,omitempty"`
	}
	orderTag struct {
		Tag string `dynamodbav:"tag"`
		orderKey
	}
	cityTotals struct {
		city
		Orders int `dynamodbav:"orders"`
		Sizes  int `dynamodbav:"sizes"`
	}
)

func keepTagsAndTotals(t *ap.Table, e *ap.Entity[taggedOrder, orderKey]) {
	ap.NewEntity[orderTag, orderTag](t, "tag", ap.KeptFrom(e, ap.ForEach("tag", "tags")))
	ap.NewEntity[cityTotals, city](t, "totals", ap.KeptFrom(e, ap.Counting("orders"), ap.Summing("sizes", "size")))
}

// The functions of a split must carry every attribute, so these declare all that programs write.
type (
	purchase struct {
		orderKey
		City  string `dynamodbav:"city,omitempty"`
		Note  any    `dynamodbav:"note,omitempty"`
		Hits  any    `dynamodbav:"hits,omitempty"`
		Lease any    `dynamodbav:"lease,omitempty"`
	}
	label struct {
		orderKey
		name
	}
	wholeOrder struct {
		purchase
		Name string `dynamodbav:"name,omitempty"`
	}
	parts struct {
		Purchase *purchase `keyshift:"purchase"`
		Label    *label    `keyshift:"label"`
	}
)

var orderParts = design.NewParts("order_parts",
	func(o wholeOrder) (p parts, _ error) {
		if o.City != "" {
			p.Purchase = &o.purchase
		}
		if o.Name != "" {
			p.Label = &label{o.orderKey, name{o.Name}}
		}
		return p, nil
	},
	func(p parts) (o wholeOrder, _ error) {
		if p.Purchase != nil {
			o.purchase = *p.Purchase
		}
		if p.Label != nil {
			o.orderKey, o.Name = p.Label.orderKey, p.Label.Name
		}
		return o, nil
	})

var reshapeOrder = design.Reshape("reshape_order", func(o wholeOrder) ([]design.Record, error) {
	return []design.Record{design.Emit("purchase", o.purchase), design.Emit("label", label{o.orderKey, name{o.Name}})}, nil
})

func partsModel(options ...ap.ModelOption) *ap.Model {
	m := ap.NewModel("shops", options...)
	t := m.Table("shops")
	ap.NewEntity[shop, shop](t, "shop")
	ap.NewQuery[city, ap.Unordered](ap.NewEntity[purchase, orderKey](t, "purchase"), "purchases_by_city")
	ap.NewEntity[label, orderKey](t, "label")
	return m
}
