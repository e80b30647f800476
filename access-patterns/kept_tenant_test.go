package accesspatterns_test

import (
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
)

func TestAKeptRecordHasItsOwnersTenant(t *testing.T) {
	t.Parallel()
	type orgKey struct {
		Org string `dynamodbav:"org"`
	}
	type saleKey struct {
		orgKey
		ID string `dynamodbav:"id"`
	}
	type sale struct {
		saleKey
		Buyer string `dynamodbav:"buyer"`
	}
	type total struct {
		orgKey
		Sales int64 `dynamodbav:"sales"`
	}
	for from, refused := range map[string]bool{"org": false, "buyer": true} {
		m := ap.NewModel("shop")
		table := m.Table("app", ap.Tenant("org"))
		sales := ap.NewEntity[sale, saleKey](table, "sale")
		ap.NewEntity[total, orgKey](table, "total", ap.KeptFrom(sales, ap.From("org", from), ap.Counting("sales")))
		_, err := m.Next(nil, "first", ap.NextOptions{})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "could change another's records") {
			t.Errorf("from %s: got %v", from, err)
		}
	}
}

func TestAShardedTenantLeavesRoomForCopies(t *testing.T) {
	t.Parallel()
	type (
		key  struct{ Org, ID string }
		user struct{ Org, ID, Email string }
	)
	m := ap.NewModel("app")
	ap.NewEntity[user, key](m.Table("app", ap.Tenant("Org")), "user", ap.KeyShards(2), ap.UniqueBy("Email"))
	wantEqual(t, len(freeze(t, m, nil).Head().Design.Entity("user").Layout.Copies), 2)
}
