package mirror

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
)

// Drain reads streams that are disabled to their ends. Nil proves that every change
// in them has been followed up, and no part of a later one. The error may be [ErrLost].
func (m *Mirror) Drain(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for table := range m.readers {
		group.Go(func() error { return m.drain(ctx, table) })
	}
	return group.Wait()
}

// drain ends by checking that each source which it copied is still as the stream left it.
// Otherwise a late transaction has landed since the stream closed, and the mirror may have
// copied half of it: the delete of a record that moves, say, without its put.
func (m *Mirror) drain(ctx context.Context, table string) error {
	var mu sync.Mutex
	t, handle, last := m.table(table), m.handler(table), map[string]stream.Record{}
	key := func(r stream.Record) design.Item {
		if r.New == nil {
			return t.Key(r.Old)
		}
		return t.Key(r.New)
	}
	err := m.readers[table].Drain(ctx, func(ctx context.Context, page []stream.Record) error {
		mu.Lock()
		for _, r := range page {
			if m.Job.Scope.Copies() && m.Job.ByWriter(t, r) {
				last[string(t.AppendKey(nil, key(r)))] = r
			}
		}
		mu.Unlock()
		return handle(ctx, page)
	})
	if err != nil {
		return lost(err)
	}
	for _, r := range last {
		now, err := m.Job.Together(ctx, []spill.Key{{Table: t, Key: key(r)}})
		if err != nil {
			return err
		}
		if !ddb.EqualItems(now[0], r.New) {
			return fmt.Errorf("%w: %s was written after the stream was disabled", ErrLost, m.Job.ItemKey(t, key(r)))
		}
	}
	return nil
}
