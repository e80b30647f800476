package bulk

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/zeebo/xxh3"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

// write is one queued put or delete. It is kept as the JSON that will be sent, which takes a third
// of the memory of an item and gives the garbage collector nothing to trace.
type write struct {
	page      *Page
	text      []byte // of the item, or of the key to delete
	key       xxh3.Uint128
	partition uint64 // a hash of the partition key
	behind    *write // in its lane
	charges   []pace.Charge
	units     uint16 // roughly
	remove    bool
}

// newWrite encodes a write in scratch, and returns that for reuse.
func newWrite(scratch []byte, table *design.Table, item design.Item, remove bool) (*write, []byte, error) {
	w := &write{remove: remove}
	scratch = ddb.AppendValue(scratch[:0], item[table.Partition.Name])
	w.partition = xxh3.Hash(scratch)
	w.key = xxh3.Hash128(table.AppendKey(scratch[:0], item))
	scratch, err := wire.Append(scratch[:0], item)
	w.text, w.units = slices.Clone(scratch), uint16(ddb.WriteUnits(min(len(scratch), ddb.MaxItemSize)))
	return w, scratch, err
}

func (w *write) memory() int {
	const overhead, charge = 184, 16 // with a lane of its own
	return overhead + cap(w.text) + charge*cap(w.charges)
}

func memoryOf(writes []*write) int {
	bytes := 0
	for _, w := range writes {
		bytes += w.memory()
	}
	return bytes
}

// batchWrite sends writes to one table, and returns those left unprocessed.
func batchWrite(ctx context.Context, client *dynamodb.Client, table Table, writes []*write, options []func(*dynamodb.Options)) ([]*write, error) {
	units := 0
	var charges []pace.Charge
	for _, w := range writes {
		units, charges = units+int(w.units), append(charges, w.charges...)
	}
	b := &encoded{table.Name, writes}
	out, err := client.BatchWriteItem(pace.Expect(ctx, units, charges), b.input(), append(slices.Clip(options), dynamodb.WithAPIOptions(b.install))...)
	if err != nil {
		return nil, err
	}
	var left []*write
	for _, r := range out.UnprocessedItems[table.Name] {
		key := xxh3.Hash128(table.Design.AppendKey(nil, itemOf(r)))
		i := slices.IndexFunc(writes, func(w *write) bool { return w.key == key })
		if i < 0 {
			return writes, nil // Writing all of them again loses none.
		}
		left = append(left, writes[i])
	}
	return left, nil
}
