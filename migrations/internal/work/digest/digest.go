// Package digest keeps a checksum of the items that stores no longer write, such as the old side of
// a move. A later scan that gives another checksum shows that something still writes them, and can
// usually name the items. Read digest.go first.
package digest

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/zeebo/xxh3"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

const (
	keyBuckets    = 1024
	expiryBuckets = 64
)

// Digest is a checksum of items, which may be added in any order. It is stored, so its hashes are
// part of the ledger's format.
//
// Items are summed in buckets, by key. An item with a time to live is summed by how long it had
// left instead, in powers of two seconds. Its bucket is ignored once DynamoDB may have deleted any
// item in it.
type Digest struct {
	at time.Time

	mu      sync.Mutex
	buckets [keyBuckets + expiryBuckets]bucket
}

// bucket holds two sums: of its items' hashes, and of each of those times the hash of its key. If
// only one item changes, the ratio of the two sums' changes is the hash of that item's key.
type bucket struct{ Items, Keyed uint64 }

// NewDigest returns an empty digest. Times to live are counted from at, so only digests with the
// same time can be compared.
func NewDigest(at time.Time) *Digest { return &Digest{at: at} }

// place returns an item's bucket, and the hash of its key.
func (d *Digest) place(t *design.Table, item design.Item) (index int, key uint64) {
	key = xxh3.Hash(t.AppendKey([]byte(t.Name), item))
	if n, ok := item[t.Expiry].(*types.AttributeValueMemberN); ok {
		at, err := strconv.ParseFloat(n.Value, 64)
		if err == nil && at > float64(d.at.AddDate(-5, 0, 0).Unix()) { // DynamoDB ignores an earlier time.
			return keyBuckets + bits.Len64(uint64(min(max(at-float64(d.at.Unix()), 0), 1<<60))), key
		}
	}
	return int(key % keyBuckets), key
}

// Add counts an item. It is safe for concurrent use.
func (d *Digest) Add(t *design.Table, item design.Item) {
	index, key := d.place(t, item)
	hash := xxh3.Hash(ddb.AppendItem([]byte(t.Name), item))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.buckets[index].Items += hash
	d.buckets[index].Keyed += hash * key
}

// Bytes returns the digest as it is stored.
func (d *Digest) Bytes() []byte {
	stored, _ := binary.Append(nil, binary.BigEndian, d.buckets[:]) // Their size is fixed.
	return stored
}

// Restore returns a digest from what [Digest.Bytes] gave.
func Restore(at time.Time, stored []byte) (*Digest, error) {
	d := NewDigest(at)
	if n, err := binary.Decode(stored, binary.BigEndian, d.buckets[:]); err != nil || n != len(stored) {
		return nil, errors.New("the ledger's digest of the old items is damaged")
	}
	return d, nil
}

// Subtract takes a stored digest from d, which leaves what has changed since. It returns the number
// of buckets that differ: at least that many items have changed.
func (d *Digest) Subtract(stored []byte, now time.Time) (changed int, err error) {
	const clocksDiffer = 5 * time.Minute
	before, err := Restore(d.at, stored)
	if err != nil {
		return 0, err
	}
	was := &before.buckets
	expired := keyBuckets + bits.Len64(uint64(max(0, now.Add(clocksDiffer).Sub(d.at).Seconds())))
	for i := range d.buckets {
		b := &d.buckets[i]
		if b.Items, b.Keyed = b.Items-was[i].Items, b.Keyed-was[i].Keyed; keyBuckets <= i && i <= expired {
			*b = bucket{}
		}
		if *b != (bucket{}) {
			changed++
		}
	}
	return changed, nil
}

// Blames reports, after [Digest.Subtract], whether an item is the only one of its
// bucket to have changed.
func (d *Digest) Blames(t *design.Table, item design.Item) bool {
	index, key := d.place(t, item)
	b := d.buckets[index]
	return b.Items != 0 && b.Keyed == b.Items*key
}
