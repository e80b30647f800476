package store_test

import (
	"slices"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/store"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

func TestASentinelKeepsAValueUnique(t *testing.T) {
	t.Parallel()
	type loginKey struct {
		ID string `dynamodbav:"id"`
	}
	type login struct {
		loginKey
		Email string `dynamodbav:"email,omitempty"`
	}
	type claim struct {
		Claim string `dynamodbav:"claim"`
	}
	m := ap.NewModel("logins")
	table := m.Table("logins")
	e := ap.NewEntity[login, loginKey](table, "login", ap.Sentinel("unique", ap.Template("claim", "email#{email}")))
	claims := ap.NewEntity[claim, claim](table, "unique")
	db, ctx := storetest.Open(t, m), t.Context()
	logins := store.Of(db, e)
	held := func(want ...string) {
		t.Helper()
		got := pluck(must(store.Of(db, claims).Consistent().Scan().List(ctx))(t), func(c claim) string { return c.Claim })
		same(t, slices.Sorted(slices.Values(got)), want)
	}
	ann, bo := loginKey{"ann"}, loginKey{"bo"}

	ok(t, db.WriteBatch(ctx, store.Put(e, login{ann, "a@x"}), store.Put(e, login{bo, ""})))
	ok(t, logins.Put(ctx, login{ann, "a@x"}))
	is(t, logins.Put(ctx, login{bo, "a@x"}), store.ErrTaken, `"email" of login is unique`)
	is(t, db.Transact(ctx, store.Put(e, login{ann, "c@x"}), store.Put(e, login{bo, "c@x"})), store.ErrTaken)
	held("email#a@x")

	must(logins.Update(ctx, ann, func(l *login) error { l.Email = "b@x"; return nil }))(t)
	ok(t, logins.Put(ctx, login{bo, "a@x"}))
	held("email#a@x", "email#b@x")
	ok(t, logins.Delete(ctx, ann))
	ok(t, logins.Put(ctx, login{bo, ""}))
	held()
}
