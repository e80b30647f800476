package load

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/internal/replay"
)

// The parts of a merge may be anywhere in a dump. They wait on disk until its end, in heaps that each
// have all the parts of their wholes. Only one heap at a time is in memory.
const heaps = 128

// carried goes on with what the steps have made of an item.
func (l *loader) carried(it *item, c replay.Carried) outcome {
	o := l.finish(it, 0, c.Records, c.Warnings)
	if o.refusal != nil || c.Waiting == nil {
		return o
	}
	for _, p := range c.Waiting {
		sum := fnv.New32a()
		sum.Write([]byte(p.Whole))
		l.later.add(l.WorkDir, 1+p.Step*heaps+int(sum.Sum32()%heaps), it, p)
	}
	o.entries = append([]*entry{}, o.entries...) // The item is not skipped.
	return o
}

// merge joins the parts of one heap, and writes the wholes.
func (l *loader) merge(ctx context.Context, heap *spool) error {
	parts, origins := map[string][]replay.Part{}, map[string][]*item{}
	err := heap.each(func(it *item, p replay.Part) error {
		parts[p.Whole], origins[p.Whole] = append(parts[p.Whole], p), append(origins[p.Whole], it)
		return nil
	})
	var entries []*entry
	for _, whole := range slices.Sorted(maps.Keys(parts)) {
		first, items := parts[whole][0], origins[whole]
		var o outcome
		if c, err := l.replay.Join(ctx, l.route.Step, parts[whole]); err != nil {
			o = refused(l.refusalBeforeMask(first.Entity, nil, err))
		} else {
			o = l.carried(items[0], c)
		}
		for _, it := range items {
			l.tally.add(it, o)
		}
		for _, e := range o.entries {
			if isFirst, err := l.firstWithKey(e); err != nil {
				return fmt.Errorf("keep track of keys: %w", err)
			} else if isFirst {
				entries = append(entries, e)
			}
		}
	}
	if err != nil {
		return err
	}
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(maxWorkers)
	for batch := range slices.Chunk(entries, maxBatchItems) {
		writers.Go(func() error { return l.write(ctx, batch) })
	}
	return writers.Wait()
}
