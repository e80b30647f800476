package load

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"sync"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
)

// later holds refused records, on disk, for one more try at the end of the load. While stores keep both
// sides of a split or a merge in step, a part such as an order's line is refused until its head is there.
type later struct {
	mu   sync.Mutex
	file itemfile.Scratch
	out  *gob.Encoder
}

type postponed struct {
	Entity  string
	Record  []byte
	Place   itemfile.Place
	Ordinal int64
}

func (q *later) add(dir string, e *entry) (err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.out == nil {
		if q.file, err = itemfile.NewScratch(dir); err != nil {
			return err
		}
		q.out = gob.NewEncoder(q.file)
	}
	record, err := wire.Marshal(e.record)
	if err != nil {
		return err
	}
	return q.out.Encode(postponed{e.entity.id, record, e.from.Place, e.from.ordinal})
}

func (q *later) close() error {
	if q.out == nil {
		return nil
	}
	return q.file.Close()
}

// retry writes the postponed records. A second refusal is final.
func (l *loader) retry(ctx context.Context) error {
	if l.later.out == nil {
		return nil
	}
	_, err := l.later.file.Seek(0, io.SeekStart)
	var entries []*entry
	for in := gob.NewDecoder(l.later.file); err == nil; {
		var p postponed
		if err = in.Decode(&p); errors.Is(err, io.EOF) {
			return l.write(ctx, entries)
		} else if err != nil {
			break
		}
		e := &entry{from: &item{Record: itemfile.Record{Place: p.Place}, ordinal: p.Ordinal}, entity: l.catalog.byID[p.Entity], retried: true}
		e.record, err = wire.Unmarshal(p.Record)
		if entries = append(entries, e); err == nil && len(entries) == maxBatchItems {
			err, entries = l.write(ctx, entries), nil
		}
	}
	return err
}
