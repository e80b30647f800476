package formats_test

import (
	"fmt"
	"slices"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/store"
)

// In records.txtar, commit 35952a4 froze newRecordsModel, put each sample through
// its store, and read the first page of two queries.
func releasedRecords(t *testing.T) snapshot { return readSnapshots(t, "format1/records.txtar")[0] }

func TestReleasedFieldTypesNeedNoNewStep(t *testing.T) {
	t.Parallel()
	needsNoStep(t, newRecordsModel().Model, releasedRecords(t).history(t))
}

func TestReleasedItemsReadAsTheyWereWritten(t *testing.T) {
	t.Parallel()
	m := newRecordsModel()
	db := restore(t, releasedRecords(t)).open(t, m.Model)
	for _, s := range m.samples {
		t.Run(s.entity, func(t *testing.T) { s.get(t, db) })
	}
	t.Run("by a field with a text marshaler", func(t *testing.T) {
		got, err := store.Query(db, m.byColour, ofColour{marshalled.Colour}).List(t.Context())
		must(t, err)
		same(t, []marshalers{marshalled}, got)
	})
}

// A record that got other keys would be stored twice, or be missed by a query.
func TestReleasedRecordsKeepTheirKeysWhenPutAgain(t *testing.T) {
	t.Parallel()
	m, st := newRecordsModel(), restore(t, releasedRecords(t))
	keys := func() (all []string) {
		for table, names := range map[string][]string{
			"values": {"pk", "sk", "gsi1pk", "gsi1sk"}, "pinned": {"PK", "SK", "GSI1PK", "GSI1SK"}, "natural": {"sensor", "sk"},
		} {
			for _, item := range st.scan(t, table) {
				key := []any{table}
				for _, name := range names {
					key = append(key, item[name])
				}
				all = append(all, fmt.Sprint(key))
			}
		}
		slices.Sort(all)
		return all
	}
	before, db := keys(), st.open(t, m.Model)
	for _, s := range m.samples {
		t.Run(s.entity, func(t *testing.T) {
			s.put(t, db)
			s.get(t, db)
		})
	}
	same(t, before, keys())
}

// A cursor's checksum covers the stage, the pattern, the parameters and the bounds,
// so only a whole query can show that an old cursor is still accepted.
func TestReleasedCursorsGoOn(t *testing.T) {
	t.Parallel()
	m, st := newRecordsModel(), restore(t, releasedRecords(t))
	db := st.open(t, m.Model)

	page, err := store.Query(db, m.byTime, ofSensor{"Roof Top"}).From(noon).Page(t.Context(), 10, st.entries["cursor by_time"])
	must(t, err)
	same(t, readings[1:], page.Items)

	page, err = store.Query(db, m.sharded, ap.All{}).Desc().Page(t.Context(), 10, st.entries["cursor by_serial"])
	must(t, err)
	same(t, []reading{readings[1], readings[0]}, page.Items)
}
