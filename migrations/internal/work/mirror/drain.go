package mirror

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
)

// Drain reads disabled streams to their ends. If it returns nil, the mirror has every change in
// them, and no part of a later change. The error may be [ErrLost].
func (m *Mirror) Drain(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for table := range m.readers {
		group.Go(func() error { return m.drain(ctx, table) })
	}
	return group.Wait()
}

// drain reads one stream to its end, and then checks that each source that it copied is still as
// the stream last showed it. If one is not, a transaction has landed since the stream was disabled.
// The mirror may have copied half of it: for a record that moves, the delete but not the put.
func (m *Mirror) drain(ctx context.Context, table string) error {
	var mu sync.Mutex
	t, handle, last := m.table(table), m.handler(table), map[string]stream.Record{}
	err := m.readers[table].Drain(ctx, func(ctx context.Context, page []stream.Record) error {
		mu.Lock()
		for _, r := range page {
			if m.Job.Scope.Copies() && m.Job.ByWriter(t, r) {
				last[string(t.AppendKey(nil, r.Keys))] = r
			}
		}
		mu.Unlock()
		return handle(ctx, page)
	})
	if err != nil {
		return lost(err)
	}
	for _, r := range last {
		now, err := m.Job.Together(ctx, []spill.Key{{Table: t, Key: r.Keys}})
		if err != nil {
			return err
		}
		if !ddb.EqualItems(now[0], r.New) {
			return fmt.Errorf("%w: %s was written after the stream was disabled", ErrLost, m.Job.ItemKey(t, r.Keys))
		}
	}
	return nil
}
