package accesspatterns_test

import (
	"log/slog"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

type (
	ticketID struct {
		ID string `dynamodbav:"id"`
	}
	ticket[V any] struct {
		ticketID
		V V `dynamodbav:"v"`
	}
	unitOf[V any] struct {
		V V `dynamodbav:"v"`
	}
	inSeconds struct {
		ticketID
		At time.Time `dynamodbav:"at,unixtime"`
	}
	inMillis struct {
		ticketID
		At time.Time `dynamodbav:"at,unixmilli"`
	}
)

func ticketsOf[T, K any](options ...ap.EntityOption) *ap.Entity[T, K] {
	return ap.NewEntity[T, K](ap.NewModel("desk").Table("tickets"), "ticket", options...)
}

func orderedBy[V any]() *ap.Model {
	return ap.NewQuery[ticketID, V](ticketsOf[ticket[V], ticketID](), "ordered", ap.OrderBy("v")).Model()
}

func pinnedTo[T, K any](index design.Attribute, options ...ap.EntityOption) *ap.Model {
	m := ap.NewModel("desk")
	ap.NewEntity[T, K](m.Table("tickets", ap.Key(ap.S("PK")), ap.GSI("pinned", index)), "ticket", options...)
	return m
}

func fillOf[In, Out any]() ap.EntityOption {
	return ap.Computed(design.NewFill("f", func(In) (out Out, _ error) { return out, nil }))
}

func TestDeclarationsThatWouldLoseValuesAreRefused(t *testing.T) {
	t.Parallel()
	type (
		money struct{ cents int }
		place struct{ City string }
		city  struct {
			City string `dynamodbav:"v.City"`
		}
		seconds struct {
			At time.Time `dynamodbav:"at,unixtime"`
		}
		hash struct {
			ticketID
			Hash string
		}
		hidesHash struct {
			ticketID
			Hash string `json:"-"`
		}
		withCopy struct {
			ticket[place]
			Copy string
		}
	)
	for name, c := range map[string]struct {
		before, model *ap.Model
		code, says    string
	}{
		"an opaque type":           {nil, ticketsOf[ticket[map[string][]*money], ticketID]().Model(), "field-unstorable", "cents"},
		"an interface":             {nil, ticketsOf[ticket[error], ticketID]().Model(), "field-unstorable", "interface"},
		"a function's opaque type": {nil, ticketsOf[ticket[any], ticketID](fillOf[ticketID, unitOf[money]]()).Model(), "field-unstorable", "function f"},
		"a key in another unit":    {nil, ticketsOf[inMillis, seconds]().Model(), "field-type", "unit"},
		"an output in another":     {nil, ticketsOf[inMillis, ticketID](fillOf[ticketID, seconds]()).Model(), "field-type", `"at"`},
		"an expiry in another":     {nil, ticketsOf[inMillis, ticketID](ap.Expiry("at")).Model(), "field-type", "unixtime"},
		"a changed unit":           {ticketsOf[inSeconds, ticketID]().Model(), ticketsOf[inMillis, ticketID]().Model(), "field-type-changed", "unit"},
		"an order of digits":       {nil, orderedBy[*big.Int](), "field-type", "option number"},
		"an order of names":        {nil, orderedBy[slog.Level](), "field-type", "option native"},
		"a stored field, hidden":   {ticketsOf[hash, ticketID]().Model(), ticketsOf[hidesHash, ticketID]().Model(), "field-unstorable", "Hash"},
		"a path as an input":       {nil, ticketsOf[withCopy, ticketID](fillOf[city, struct{ Copy string }]()).Model(), "field-unknown", "v.City"},
		"a path, dropped":          {nil, ticketsOf[ticket[place], ticketID](ap.Dropped("v.City")).Model(), "field-unknown", "v.City"},
		"a path, renamed":          {nil, ticketsOf[withCopy, ticketID](ap.Renamed("v.City", "Copy")).Model(), "field-unknown", "v.City"},
		"a path as an index key":   {nil, pinnedTo[ticket[place], ticketID](ap.S("v.City"), ap.Template("PK", "{id}")), "field-unknown", "v.City"},
		"a path to nothing":        {nil, ap.NewQuery[ap.All, string](ticketsOf[ticket[place], ticketID](), "by_town", ap.OrderBy("v.Town")).Model(), "field-unknown", "v.Town"},
		"only a folded key":        {nil, pinnedTo[ticketID, ticketID](ap.S("G"), ap.Template("PK", "{id:lower}"), ap.KeyOnly("id")), "design-invalid", "no key stores it whole"},
		"an open question":         {nil, ticketsOf[ticketID, ticketID](ap.Undecided("how?")).Model(), "import-undecided", "how?"},
	} {
		var h design.History
		if c.before != nil {
			h = freeze(t, c.before, nil)
		}
		found := c.model.Check(h)
		if !slices.ContainsFunc(found, func(f design.Finding) bool {
			return f.Code == c.code && !f.Warning && strings.Contains(f.String(), c.says)
		}) {
			t.Errorf("%s: want %s that says %q, and got %v", name, c.code, c.says, found)
		}
	}
	_ = money{}.cents
}
