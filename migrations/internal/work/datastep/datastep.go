// Package datastep does the work of a rewrite, a purge or a seed, and undoes it.
//
// A run first lists the keys of the records in the ledger, in chunks, and changes nothing.
// It then visits each chunk. One transaction changes the chunk's records, stores their earlier
// values, and marks their keys as done. So a key is visited exactly once, whatever is killed,
// lost or late, and nothing that the application writes can erase that mark. A record that is
// moved to another key is followed by the notes that stores leave.
//
// Read this file first, then chunk.go, list.go, visit.go and moves.go.
package datastep

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// The kinds of [job.Part] that a run gives to workers. Their units are segments of the list.
const (
	listPart    job.PartKind = "list"
	applyPart   job.PartKind = "apply"
	restorePart job.PartKind = "restore"
)

// Run is one attempt at a data step in a stage, from its beginning to its end or its abort.
// It lasts through any number of commands and workers.
type Run struct {
	job.Worker
	// Crew, if set, does the work on items in other processes.
	Crew job.Crew
	// Change is the step's. It may be nil for an undo, which needs only the ledger.
	Change *design.DataChange

	shelf
	open   ledger.Migration
	host   *engine.Host
	engine *engine.Engine
	codec  *codec.Codec
	seeds  seeds
	// marks lists the attributes that a run of the kind [marking] sets.
	marks []string
	// moved says that the run has seen that there are notes of moves.
	moved atomic.Bool
	// entities holds each entity as the engine needs it, by ID.
	entities map[string]*engine.Entity
}

// Open returns the run of the stage's open step.
func Open(ctx context.Context, w job.Worker, stage design.Stage, model string) (*Run, error) {
	client := w.Pacer.Client()
	e, err := engine.Open(ctx, client, model, stage, engine.Options{Fills: w.Transforms})
	if err != nil {
		return nil, err
	}
	view, err := e.View(ctx)
	if err != nil {
		return nil, err
	}
	if view.Open == nil || view.Open.Began == 0 {
		return nil, ledger.ErrRouteChanged
	}
	r := &Run{
		Worker: w, shelf: shelf{client, stage.LedgerName(model), view.Open.Began}, open: *view.Open,
		host: &engine.Host{Client: client, Stage: stage}, engine: e, codec: view.Codec, entities: map[string]*engine.Entity{},
	}
	for i := range r.codec.Design.Entities {
		entity := &r.codec.Design.Entities[i]
		if r.entities[entity.ID] = engine.Declare(entity); codec.IsCounter(entity) && r.open.Kind == string(design.Purge) {
			r.entities[entity.ID] = engine.DeclareKept(entity)
		}
	}
	return r, nil
}

// Tables returns the physical name of the table that the run lists, if it lists one.
func (r *Run) Tables(ctx context.Context) ([]string, error) {
	if r.Change != nil && r.Change.Kind != design.Seed {
		return []string{r.open.Tables[r.codec.Entity(r.Change.Entity).Layout.Table]}, nil
	}
	h, err := r.header(ctx)
	if h == nil || h.Table == "" {
		return nil, err
	}
	return []string{h.Table}, nil
}

// Do runs or resumes a part of the run, in a worker.
func (r *Run) Do(ctx context.Context, part job.Part) (job.Did, error) {
	h, err := r.header(ctx)
	if err != nil || h == nil {
		return job.Did{}, cmp.Or(err, ledger.ErrRouteChanged)
	}
	err = part.Isolate(ctx, h.Table, func(segments []int) error { return r.do(ctx, h, part, segments) })
	return job.Did{Progress: r.Counts.Read.Load() > 0}, err
}

func (r *Run) do(ctx context.Context, h *header, part job.Part, segments []int) error {
	ctx = engine.WithHost(ctx, r.host)
	if part.Kind == listPart {
		return r.list(ctx, h, segments)
	}
	return r.visitAll(ctx, h, round{undo: part.Kind == restorePart, name: part.Join}, segments)
}

// finish does a part for the segments that left returns, here or by the crew.
func (r *Run) finish(ctx context.Context, h *header, part job.Part, left func() ([]int, error)) error {
	if r.Crew != nil && h.Kind != design.Seed {
		_, err := r.Crew.Finish(ctx, r.Counts, part, h.Table, left)
		return err
	}
	return r.do(ctx, h, part, h.segments())
}

// checkOpen keeps a process that has stalled from working on a run that has ended since.
func (r *Run) checkOpen(ctx context.Context) error {
	view, err := r.engine.View(ctx)
	switch {
	case err != nil:
		return err
	case view.Open == nil || view.Open.Began != r.open.Began || view.Open.Phase != r.open.Phase:
		return ledger.ErrRouteChanged
	case bulk.Closed(r.Stop):
		return bulk.ErrStopped
	}
	return nil
}
