package digest

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	"github.com/keyshift-dev/keyshift/design"
)

// Commit 35952a4 summed items.jsonl into digest.gz, which is compressed only to
// keep it small. A ledger keeps such a digest for as long as the old table exists.
func TestUnchangedItemsMatchADigestOfFormat1(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	zipped, err := os.ReadFile("testdata/format1/digest.gz")
	must(err)
	unzip, err := gzip.NewReader(bytes.NewReader(zipped))
	must(err)
	stored, err := io.ReadAll(unzip)
	must(err)
	lines, err := os.ReadFile("testdata/format1/items.jsonl")
	must(err)

	table := &design.Table{
		Name: "old", Expiry: "until",
		Partition: design.Attribute{Name: "id", Type: design.Number}, Sort: &design.Attribute{Name: "part", Type: design.String},
	}
	taken := time.Unix(1_800_000_000, 0)
	digest := NewDigest(taken)
	for line := range bytes.Lines(lines) {
		item, err := attributevalue.UnmarshalMapJSON(line)
		must(err)
		digest.Add(table, item)
	}
	if !bytes.Equal(digest.Bytes(), stored) {
		t.Error("the same items now have another digest")
	}
	if changed, err := digest.Subtract(stored, taken); changed != 0 || err != nil {
		t.Errorf("%d items seem to have changed, and the error is %v", changed, err)
	}
}
