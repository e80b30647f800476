package watch

import (
	"context"
	"fmt"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
)

// The names of the watch's checkpoints. A position takes about 40 bytes for each shard, so each has
// an item of its own. An old side's position is before every change that is not yet explained. A
// new side's stays where it was marked.
const (
	stateUnit = "#watch"
	oldUnit   = "#watch old "
	newUnit   = "#watch new "
)

type state struct {
	// Since is when the old sides were marked, on DynamoDB's clock.
	Since time.Time `json:"since"`
	// Looked is the last look that has ended.
	Looked Look `json:"looked"`
}

func save[T any](ctx context.Context, w *Watch, unit string, v T) error {
	return ledger.Journal[T]{Ledger: w.Ledger, Version: w.Version, Generation: w.Lease.Taken.Generation}.Save(ctx, unit, w.Lease.Tick(), v)
}

func load[T any](ctx context.Context, w *Watch, unit string) (v T, err error) {
	stored, err := ledger.Journal[T]{Ledger: w.Ledger, Version: w.Version}.Get(ctx, unit)
	if err != nil {
		return v, err
	}
	if stored == nil {
		return v, fmt.Errorf("%w: the ledger %s has lost %q", stream.ErrTrimmed, w.Ledger.Table, unit)
	}
	return *stored, nil
}

// readers returns a reader at each table's stored position.
func (w *Watch) readers(ctx context.Context, unit string, tables []string, options stream.Options) (map[string]*stream.Reader, error) {
	readers := map[string]*stream.Reader{}
	for _, table := range tables {
		from, err := load[stream.Position](ctx, w, unit+table)
		if err != nil {
			return nil, err
		}
		readers[table] = stream.NewReader(w.Streams, from, options)
	}
	return readers, nil
}
