package load

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/replay"
)

// later holds records on disk until the end of the input, in spools that are then taken in order.
type later struct {
	mu     sync.Mutex
	spools map[int]*spool
	// failure is the first error of any spool.
	failure error
}

// lastSpool holds refused records for one more try. While stores keep both sides of a split or a merge
// in step, a part such as an order's line is refused until its head is there. The others are [heaps].
const lastSpool = math.MaxInt

type spool struct {
	file itemfile.Scratch
	out  *gob.Encoder
}

type postponed struct {
	Entity, Whole string
	Record        []byte
	From, Step    int
	Place         itemfile.Place
	Ordinal       int64
}

func (q *later) add(dir string, number int, it *item, p replay.Part) {
	record, err := wire.Marshal(p.Item)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.spools == nil {
		q.spools = map[int]*spool{}
	}
	if err == nil && q.spools[number] == nil {
		var file itemfile.Scratch
		if file, err = itemfile.NewScratch(dir); err == nil {
			q.spools[number] = &spool{file, gob.NewEncoder(file)}
		}
	}
	if err == nil {
		err = q.spools[number].out.Encode(postponed{p.Entity, p.Whole, record, p.From, p.Step, it.Place, it.ordinal})
	}
	q.failure = cmp.Or(q.failure, err)
}

// postpone keeps a refused entry for one more try.
func (l *loader) postpone(e *entry) {
	l.later.add(l.WorkDir, lastSpool, e.from, replay.Part{Record: design.Record{Entity: e.entity.id, Item: e.record}})
}

func (s *spool) each(take func(*item, replay.Part) error) error {
	_, err := s.file.Seek(0, io.SeekStart)
	for in := gob.NewDecoder(s.file); err == nil; {
		var p postponed
		if err = in.Decode(&p); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			break
		}
		part := replay.Part{Record: design.Record{Entity: p.Entity}, From: p.From, Step: p.Step, Whole: p.Whole}
		if part.Item, err = wire.Unmarshal(p.Record); err == nil {
			err = take(&item{Record: itemfile.Record{Place: p.Place}, ordinal: p.Ordinal}, part)
		}
	}
	return err
}

func (q *later) close() (err error) {
	for _, s := range q.spools {
		err = errors.Join(err, s.file.Close())
	}
	return err
}

// retry writes the postponed records. Taking one spool may add to later ones.
func (l *loader) retry(ctx context.Context) (err error) {
	for q := &l.later; err == nil && (len(q.spools) > 0 || q.failure != nil); {
		if q.failure != nil {
			return fmt.Errorf("keep records for the end of the load: %w", q.failure)
		}
		number := slices.Min(slices.Collect(maps.Keys(q.spools)))
		s := q.spools[number]
		if delete(q.spools, number); number == lastSpool {
			err = l.writeAgain(ctx, s)
		} else {
			err = l.merge(ctx, s)
		}
		err = errors.Join(err, s.file.Close())
	}
	return err
}

// writeAgain writes records that were refused. A second refusal is final.
func (l *loader) writeAgain(ctx context.Context, s *spool) error {
	var entries []*entry
	err := s.each(func(it *item, p replay.Part) (err error) {
		if entries = append(entries, &entry{from: it, entity: l.catalog.byID[p.Entity], record: p.Item, retried: true}); len(entries) == maxBatchItems {
			err, entries = l.write(ctx, entries), nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return l.write(ctx, entries)
}
