package store_test

import (
	"testing"
	"time"

	"github.com/keyshift-dev/keyshift/store"
)

func TestAnExcludedBoundIsCountedInItsOwnBucket(t *testing.T) {
	t.Parallel()
	m, r, db := openVisits(t)
	q := store.Query(db, m.byDay, acme).After(firstDay).Before(firstDay.Add(2 * time.Hour))
	const days, bounds = 2, 2
	same(t, len(r.requests(func() { same(t, must(q.Count(t.Context()))(t), 1) })), days+bounds)
}
