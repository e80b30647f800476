package spill

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/zeebo/xxh3"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// entry records that an item is wanted or was found at a key. It is stored as:
//
//	length(2) kind(1) hash of the key(16) digest of the item(16) key [source's key]
//
// A key is its table's number and then its values, each after its type and length.
type entry []byte

const (
	kindAt   = 2
	hashAt   = 3
	digestAt = hashAt + 16
	keysAt   = digestAt + 16
)

// The kinds of entry.
const (
	wanted byte = iota
	found
	flagged
)

// cutEntry splits off the first of a sequence of entries.
func cutEntry(data []byte) (entry, []byte) {
	n := binary.LittleEndian.Uint16(data)
	return data[:n], data[n:]
}

func (e entry) hash() [16]byte   { return [16]byte(e[hashAt:]) }
func (e entry) digest() [16]byte { return [16]byte(e[digestAt:]) }

// section returns the entry's partition at a level of partitioning.
func (e entry) section(level int) int { return int(e[hashAt+level]) % Partitions }

// Key names an item.
type Key struct {
	// Table is one of those given to [Open].
	Table *design.Table
	Key   design.Item
}

// KeyOf returns the key of an item of t.
func KeyOf(t *design.Table, item design.Item) Key { return Key{t, t.Key(item)} }

// Equal reports whether two keys name the same item.
func (k Key) Equal(l Key) bool { return k.Table.Name == l.Table.Name && ddb.EqualItems(k.Key, l.Key) }

// Batch collects the entries of one page of a scan. Items must have keys that DynamoDB accepts.
type Batch struct {
	tables  []design.Table
	data    []byte
	scratch []byte
	err     error
}

// Want records that the target table should hold the item, because it is derived from sourceItem.
// Only the key of sourceItem is used.
func (b *Batch) Want(target *design.Table, item design.Item, source *design.Table, sourceItem design.Item) {
	start := b.begin(wanted, target, item)
	b.appendKey(source, sourceItem)
	b.end(start)
}

// Found records that the table holds the item.
func (b *Batch) Found(table *design.Table, item design.Item) { b.end(b.begin(found, table, item)) }

// Flag records an item that must be read again whatever the join finds, such as one that could not
// be transformed. The join yields it separately from any difference at its key.
func (b *Batch) Flag(table *design.Table, item design.Item) { b.end(b.begin(flagged, table, item)) }

func (b *Batch) begin(kind byte, table *design.Table, item design.Item) (start int) {
	start = len(b.data)
	// kind/flagged is 1 only for a flagged entry, which so never joins the others of its key.
	b.scratch = table.AppendKey(append(append(b.scratch[:0], table.Name...), kind/flagged), item)
	hash := xxh3.Hash128(b.scratch).Bytes()
	var digest xxh3.Uint128
	digest, b.scratch = ddb.Checksum(item, b.scratch)
	sum := digest.Bytes()
	b.data = append(append(append(b.data, 0, 0, kind), hash[:]...), sum[:]...)
	b.appendKey(table, item)
	return start
}

func (b *Batch) end(start int) {
	binary.LittleEndian.PutUint16(b.data[start:], uint16(len(b.data)-start))
}

func (b *Batch) appendKey(table *design.Table, item design.Item) {
	number := 0
	for number < len(b.tables) && b.tables[number].Name != table.Name {
		number++
	}
	if number == len(b.tables) {
		b.err = fmt.Errorf("table %s is not one of those being compared", table.Name)
	}
	b.data = binary.AppendUvarint(b.data, uint64(number))
	b.appendValue(table.Partition.Name, item)
	if table.Sort != nil {
		b.appendValue(table.Sort.Name, item)
	}
}

func (b *Batch) appendValue(name string, item design.Item) {
	start := len(b.data)
	switch v := item[name].(type) {
	case *types.AttributeValueMemberS:
		b.data = appendSized(append(b.data, 'S'), v.Value)
	case *types.AttributeValueMemberN:
		b.data = appendSized(append(b.data, 'N'), v.Value)
	case *types.AttributeValueMemberB:
		b.data = appendSized(append(b.data, 'B'), v.Value)
	}
	if n := len(b.data) - start; n == 0 || n > 2*ddb.MaxPartitionKeySize {
		b.err = fmt.Errorf("an item's %q is not a valid key", name)
	}
}

func appendSized[T string | []byte](dst []byte, v T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(v))), v...)
}

// cutKey decodes the key at the start of data.
func cutKey(data []byte, tables []design.Table) (Key, []byte) {
	number, n := binary.Uvarint(data)
	key, data := Key{&tables[number], design.Item{}}, data[n:]
	for _, attribute := range key.Table.Primary().Keys() {
		size, n := binary.Uvarint(data[1:])
		value := data[1+n:][:size]
		switch data[0] {
		case 'S':
			key.Key[attribute.Name] = &types.AttributeValueMemberS{Value: string(value)}
		case 'N':
			key.Key[attribute.Name] = &types.AttributeValueMemberN{Value: string(value)}
		default:
			key.Key[attribute.Name] = &types.AttributeValueMemberB{Value: slices.Clone(value)}
		}
		data = data[1+n+len(value):]
	}
	return key, data
}
