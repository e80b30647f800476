package formats_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// The SDK skips an attribute that no field takes. So a step may still finish after
// a stored name was changed, without the proof or the guard that the attribute held.
func TestReleasedLedgerItemsDecodeWhole(t *testing.T) {
	t.Parallel()
	kinds := map[string]func(*testing.T, string){
		"route route":  decodesWhole[ledger.Route],
		"runner lease": decodesWhole[ledger.Runner],
		"runner round": decodesWhole[ledger.Round],
		"workers ":     decodesWhole[ledger.Report],
		"steps ":       decodesWhole[ledger.Applied],
		"seals ":       decodesWhole[ledger.Digest],
	}
	items := map[string]string{} // the key of each distinct item
	for _, snapshots := range stoppedStages(t) {
		for _, s := range snapshots {
			for key, item := range s.each("item released-shop-ledger") {
				items[item] = key
			}
		}
	}
	for prefix, check := range kinds {
		checked := false
		for item, key := range items {
			if strings.HasPrefix(key, prefix) {
				check(t, item)
				checked = true
			}
		}
		if !checked {
			t.Errorf("no snapshot has the item %q", prefix)
		}
	}
}

// decodesWhole checks that an item has the same values after a trip through T.
func decodesWhole[T any](t *testing.T, text string) {
	t.Helper()
	item, err := attributevalue.UnmarshalMapJSON([]byte(text))
	must(t, err)
	var decoded T
	must(t, attributevalue.UnmarshalMap(item, &decoded))
	again, err := attributevalue.MarshalMap(decoded)
	must(t, err)
	for name, stored := range item {
		if name != "pk" && name != "sk" && name != "format" && !ddb.Equal(stored, again[name]) {
			t.Errorf("%T loses or changes %q of %.2000s", decoded, name, text)
		}
	}
}
