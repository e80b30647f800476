package digest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

func TestDigest(t *testing.T) {
	table := &design.Table{Name: "t", Partition: design.Attribute{Name: "id", Type: design.Number}, Expiry: "until"}
	sealed := time.Unix(1_800_000_000, 0)
	number := func(n int64) types.AttributeValue { return &types.AttributeValueMemberN{Value: fmt.Sprint(n)} }
	item := func(id, v int64) design.Item { return design.Item{"id": number(id), "v": number(v)} }
	expiring := func(id int64, in time.Duration) design.Item {
		return design.Item{"id": number(id), "until": number(sealed.Add(in).Unix())}
	}
	digest := func(items []design.Item) *Digest {
		d := NewDigest(sealed)
		for _, it := range items {
			d.Add(table, it)
		}
		return d
	}
	plain, soon, late := item(1, 1), expiring(2, time.Hour), expiring(3, 1000*time.Hour)
	var rest []design.Item
	for id := range int64(5000) {
		rest = append(rest, item(10+id, 0))
	}
	stored := digest(append([]design.Item{plain, soon, late}, rest...)).Bytes()

	for _, c := range []struct {
		name    string
		after   time.Duration
		items   []design.Item
		changed int
		blamed  []design.Item
	}{
		{"in another order", 0, []design.Item{late, soon, plain}, 0, nil},
		{"updated", 0, []design.Item{item(1, 2), soon, late}, 1, []design.Item{item(1, 2)}},
		{"created", 0, []design.Item{plain, soon, late, item(4, 0)}, 1, []design.Item{item(4, 0)}},
		{"deleted", 0, []design.Item{soon, late}, 1, nil},
		{"expired", 2 * time.Hour, []design.Item{plain, late}, 0, nil},
		{"deleted before it could expire", 2 * time.Hour, []design.Item{plain}, 1, nil},
	} {
		items := slices.Concat(c.items, rest)
		d := digest(items)
		changed, err := d.Subtract(stored, sealed.Add(c.after))
		blamed := slices.DeleteFunc(items, func(it design.Item) bool { return !d.Blames(table, it) })
		if err != nil || changed != c.changed || !slices.EqualFunc(blamed, c.blamed, ddb.EqualItems) {
			t.Errorf("%s: %d changed and %d blamed, %v", c.name, changed, len(blamed), err)
		}
	}
	if _, err := digest(nil).Subtract(stored[1:], sealed); err == nil {
		t.Error("a damaged digest was accepted")
	}
}
