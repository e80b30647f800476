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

// seen is the set of keys that a load has read. It is a hash table in a sparse file,
// so that memory stays flat. A key whose bucket is full goes to the next level, which
// has four times as many buckets, so the table never has to be rebuilt.
type seen struct {
	file itemfile.Scratch
	// firstLevel is the number of buckets in level 0.
	firstLevel uint64
	// files names the input's files, in order of first use.
	files  []string
	bucket [bucketSlots * slotBytes]byte
	text   []byte
}

const bucketSlots, slotBytes = 16, 48

// slot is one key's entry. Shapes has a bit for each shape that it came in, so
// it is zero only in an empty slot.
type slot struct {
	Key          [16]byte
	Content      uint64
	Shapes, File uint32
	Line, Index  int64
}

// sighting describes the first item that had a key.
type sighting struct {
	place itemfile.Place
	// equal says that it is the same record, and sameShape that the key has
	// come in this shape before.
	equal, sameShape bool
}

func newSeen(dir string) (*seen, error) {
	file, err := itemfile.NewScratch(dir)
	return &seen{file: file, firstLevel: 1 << 12}, err
}

func (s *seen) close() error { return s.file.Close() }

// add records a key, and returns its first sighting if this is not it.
func (s *seen) add(key []byte, record design.Item, shape int, at itemfile.Place) (*sighting, error) {
	if len(s.files) == 0 || s.files[len(s.files)-1] != at.File {
		s.files = append(s.files, at.File)
	}
	s.text = ddb.AppendItem(s.text[:0], record)
	now := slot{
		Key: xxh3.Hash128(key).Bytes(), Content: xxh3.Hash(s.text), Shapes: 1 << (shape % 32),
		File: uint32(len(s.files) - 1), Line: int64(at.Line), Index: int64(at.Index),
	}
	offset, first, err := s.find(now.Key)
	if err != nil {
		return nil, err
	}
	if first.Shapes == 0 {
		return nil, s.put(offset, now)
	}
	earlier := &sighting{
		place: itemfile.Place{File: s.files[first.File], Line: int(first.Line), Index: int(first.Index)},
		equal: first.Content == now.Content, sameShape: first.Shapes&now.Shapes != 0,
	}
	first.Shapes |= now.Shapes
	return earlier, s.put(offset, first)
}

// find returns the key's slot, or the empty one where it belongs.
func (s *seen) find(key [16]byte) (offset int64, found slot, err error) {
	hash := binary.LittleEndian.Uint64(key[:])
	for start, buckets := uint64(0), s.firstLevel; ; start, buckets = start+buckets, 4*buckets {
		offset = int64(start+hash%buckets) * int64(len(s.bucket))
		n, err := s.file.ReadAt(s.bucket[:], offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, found, err
		}
		clear(s.bucket[n:])
		for at := 0; at < len(s.bucket); at += slotBytes {
			switch [16]byte(s.bucket[at:]) {
			case [16]byte{}:
				return offset + int64(at), found, nil
			case key:
				_, err := binary.Decode(s.bucket[at:], binary.LittleEndian, &found)
				return offset + int64(at), found, err
			}
		}
	}
}

func (s *seen) put(offset int64, entry slot) error {
	return binary.Write(io.NewOffsetWriter(s.file, offset), binary.LittleEndian, entry)
}
