package load

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
)

// seen is the set of keys that a load has read. It is a hash table whose first levels are in
// memory and whose others are in a sparse file, so that memory stays flat. A key whose bucket is
// full goes to the next level, which has four times as many buckets, so the table is never rebuilt.
type seen struct {
	// memory holds the start of the table, and file the rest.
	memory []byte
	file   itemfile.Scratch
	// firstLevel is the number of buckets in level 0.
	firstLevel uint64
	// files names the input's files, in order of first use.
	files  []string
	bucket [bucketBytes]byte
	text   []byte
}

// A slot is one key's entry in a bucket. These are the offsets of its parts, after 16 bytes of the key's hash.
const (
	slotContent = 16 // a hash of the record
	slotShapes  = 24 // a bit for each shape that the key has come in
	slotFile    = 28
	slotLine    = 32
	slotIndex   = 40
	slotBytes   = 48
	bucketBytes = 16 * slotBytes
)

// sighting describes the first item that had a key.
type sighting struct {
	place itemfile.Place
	// equal says that it is the same record, and sameShape that the key has
	// come in this shape before.
	equal, sameShape bool
}

// newSeen keeps two levels in memory. With 4,096 buckets in the first, they take 15 MiB and hold some 300,000 keys.
func newSeen(dir string, firstLevel uint64) (*seen, error) {
	file, err := itemfile.NewScratch(dir)
	return &seen{memory: make([]byte, 5*firstLevel*bucketBytes), file: file, firstLevel: firstLevel}, err
}

func (s *seen) close() error { return s.file.Close() }

// add records a key, and returns its first sighting if this is not it.
func (s *seen) add(key []byte, record design.Item, shape int, at itemfile.Place) (earlier *sighting, err error) {
	if len(s.files) == 0 || s.files[len(s.files)-1] != at.File {
		s.files = append(s.files, at.File)
	}
	var sum xxh3.Uint128
	sum, s.text = ddb.Checksum(record, s.text)
	hash, content, bit := xxh3.Hash128(key).Bytes(), sum.Lo, uint32(1)<<(shape%32)
	slot, offset, err := s.find(hash)
	if err != nil {
		return nil, err
	}
	order := binary.LittleEndian
	shapes := order.Uint32(slot[slotShapes:])
	if shapes == 0 {
		copy(slot, hash[:])
		order.PutUint64(slot[slotContent:], content)
		order.PutUint32(slot[slotFile:], uint32(len(s.files)-1))
		order.PutUint64(slot[slotLine:], uint64(at.Line))
		order.PutUint64(slot[slotIndex:], uint64(at.Index))
	} else {
		earlier = &sighting{
			place: itemfile.Place{File: s.files[order.Uint32(slot[slotFile:])], Line: int(order.Uint64(slot[slotLine:])), Index: int(order.Uint64(slot[slotIndex:]))},
			equal: order.Uint64(slot[slotContent:]) == content, sameShape: shapes&bit != 0,
		}
	}
	if order.PutUint32(slot[slotShapes:], shapes|bit); offset >= int64(len(s.memory)) {
		_, err = s.file.WriteAt(slot, offset)
	}
	return earlier, err
}

// find returns the key's slot, or the empty one where it belongs, and the slot's offset in the table.
func (s *seen) find(key [16]byte) (slot []byte, offset int64, err error) {
	hash := binary.LittleEndian.Uint64(key[:])
	for start, buckets := uint64(0), s.firstLevel; ; start, buckets = start+buckets, 4*buckets {
		offset = int64(start+hash%buckets) * bucketBytes
		bucket := s.bucket[:]
		if offset < int64(len(s.memory)) {
			bucket = s.memory[offset:][:bucketBytes]
		} else if n, err := s.file.ReadAt(bucket, offset); err == nil || errors.Is(err, io.EOF) {
			clear(bucket[n:])
		} else {
			return nil, 0, err
		}
		for at := 0; at < bucketBytes; at += slotBytes {
			if found := [16]byte(bucket[at:]); found == key || found == [16]byte{} {
				return bucket[at:][:slotBytes], offset + int64(at), nil
			}
		}
	}
}
