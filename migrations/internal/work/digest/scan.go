package digest

import (
	"context"
	"math/big"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
)

// Scanned says which segments of a table have been added to a digest.
type Scanned struct {
	Segments int `json:"segments"`
	// Done has a bit set for each.
	Done *big.Int `json:"done"`
}

// Scan adds the items that covers accepts, from the segments that are not done, and marks them done
// in s. It adds a segment whole or not at all, so a scan that stops can be resumed from d and s.
func (d *Digest) Scan(ctx context.Context, job bulk.Job, s Scanned, t *design.Table, covers func(design.Item) bool) error {
	job.Segments, job.Cursors, job.Borrows = s.Segments, map[int]bulk.Cursor{}, true
	for segment := range s.Segments {
		job.Cursors[segment] = bulk.Cursor{Done: s.Done.Bit(segment) == 1}
	}
	parts := make([]*Digest, s.Segments)
	job.Page = func(_ context.Context, page *bulk.Page) error {
		if parts[page.Segment] == nil {
			parts[page.Segment] = NewDigest(d.at)
		}
		for _, item := range page.Items {
			if covers(item) {
				parts[page.Segment].Add(t, item)
			}
		}
		return nil
	}
	job.Checkpoint = func(_ context.Context, segment int, c bulk.Cursor) error {
		if !c.Done {
			return nil
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		if part := parts[segment]; part != nil {
			for i, b := range part.buckets {
				d.buckets[i].Items += b.Items
				d.buckets[i].Keyed += b.Keyed
			}
		}
		parts[segment] = nil
		s.Done.SetBit(s.Done, segment, 1)
		return nil
	}
	return bulk.Run(ctx, job)
}

// Blamed scans a table, and returns the keys of the items that covers accepts and [Digest.Blames]
// blames.
func (d *Digest) Blamed(ctx context.Context, job bulk.Job, t *design.Table, covers func(design.Item) bool) (keys []design.ItemKey, err error) {
	var mu sync.Mutex
	job.Page = func(_ context.Context, page *bulk.Page) error {
		for _, item := range page.Items {
			if covers(item) && d.Blames(t, item) {
				mu.Lock()
				keys = append(keys, design.NewItemKey(job.Table, t.Key(item)))
				mu.Unlock()
			}
		}
		return nil
	}
	err = bulk.Run(ctx, job)
	return keys, err
}
