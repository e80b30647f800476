package spill

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"time"

	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
)

// format numbers the layout of objects, and the hashes in them.
const format = 1

// ErrDamaged says that the working files cannot be used, so the comparison must begin again.
var ErrDamaged = errors.New("the verification's working files are damaged, or from another version of Keyshift")

// An object is a header in JSON and then a section of entries for each
// partition. Its name gives the format, the time, and the header's length and checksum.
const nameLayout = "v%d-%d-%d-%x-%s"

type header struct {
	Tables   []string            `json:"tables,omitempty"`
	Marks    []mark              `json:"marks,omitempty"`
	Sections [Partitions]section `json:"sections"`
}

type section struct {
	End uint32 `json:"end"` // after the header
	Sum uint32 `json:"sum"`
}

// mark says that an object holds the entries of some pages of a segment.
type mark struct {
	Scan     string      `json:"scan"`
	Segments int         `json:"segments"`
	Segment  int         `json:"segment"`
	From     int64       `json:"from"` // the number of pages before them
	To       bulk.Cursor `json:"to"`
}

// object is a stored object's table of contents.
type object struct {
	name     string
	start    int64 // of the sections
	sections [Partitions]section
}

// extent is where one section is.
type extent struct {
	name   string
	offset int64
	size   int
	sum    uint32
}

func (o *object) extent(partition int) extent {
	s, from := o.sections[partition], uint32(0)
	if partition > 0 {
		from = o.sections[partition-1].End
	}
	return extent{o.name, o.start + int64(from), int(s.End - from), s.Sum}
}

func (x extent) read(ctx context.Context, s Storage) ([]byte, error) {
	data, err := ReadRange(ctx, s, x.name, x.offset, x.size)
	if err == nil && crc32.ChecksumIEEE(data) != x.sum {
		return nil, fmt.Errorf("read %s: %w", x.name, ErrDamaged)
	}
	return data, err
}

func readHeader(ctx context.Context, s Storage, name string) (*object, *header, error) {
	x, version, id := extent{name: name}, 0, ""
	if _, err := fmt.Sscanf(path.Base(name), nameLayout, &version, new(int64), &x.size, &x.sum, &id); err != nil || version != format || x.size < 0 {
		return nil, nil, fmt.Errorf("read %s: %w", name, ErrDamaged)
	}
	text, err := x.read(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	var h header
	if err := json.Unmarshal(text, &h); err != nil {
		return nil, nil, fmt.Errorf("read %s: %w: %w", name, ErrDamaged, err)
	}
	return &object{name, int64(x.size), h.Sections}, &h, nil
}

// buffer sorts entries into the sections of the next object.
type buffer struct {
	level    int
	sections [Partitions][]byte
	size     int
}

func (b *buffer) add(entries []byte) {
	b.size += len(entries)
	for len(entries) > 0 {
		var e entry
		e, entries = cutEntry(entries)
		s := &b.sections[e.section(b.level)]
		if len(*s)+len(e) > cap(*s) { // In small steps, as append would leave a third unused.
			*s = append(make([]byte, 0, len(*s)+len(e)+max(len(*s)/8, min(len(*s), 16<<10))), *s...)
		}
		*s = append(*s, e...)
	}
}

// flush writes the entries as a new object in a folder, and empties the buffer.
func (b *buffer) flush(ctx context.Context, s Storage, folder string, h header) (*object, error) {
	end := 0
	for i, data := range b.sections {
		end += len(data)
		h.Sections[i] = section{uint32(end), crc32.ChecksumIEEE(data)}
	}
	text, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	data := append(make([]byte, 0, len(text)+end), text...)
	for i, entries := range b.sections {
		data, b.sections[i] = append(data, entries...), entries[:0]
		if cap(entries) > 4*end/Partitions {
			b.sections[i] = nil // One key with very many entries must not pin memory.
		}
	}
	b.size = 0
	name := path.Join(folder, fmt.Sprintf(nameLayout, format, time.Now().UnixMicro(), len(text), crc32.ChecksumIEEE(text), rand.Text()))
	if err := s.Put(ctx, name, data); err != nil {
		return nil, fmt.Errorf("write %s: %w", name, err)
	}
	return &object{name, int64(len(text)), h.Sections}, nil
}
