// Package job does the work on items that a stage's route calls for: a [Sweep],
// which writes as it scans, or a [Pass], which compares and may repair.
//
// A job is made from the ledger alone, and divides into segments and partitions
// that separate processes can take. It never changes the route.
package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Worker is what a process brings to a job.
type Worker struct {
	Pacer      *pace.Pacer
	Transforms design.Transforms
	// Spill holds the working files of passes.
	Spill spill.Storage
	// Stop, once closed, ends the work at its next checkpoint, with [bulk.ErrStopped].
	Stop <-chan struct{}
	// Report is told of findings, concurrently. It may be told of one twice.
	Report func(design.Finding)
	Counts *Counts
	// MayDelete lets a repair delete much of a side.
	MayDelete bool
}

// Counts is a worker's progress, in items.
type Counts struct {
	// Resumed is what earlier runs read.
	Read, Resumed, Written atomic.Int64
	// Restarted says that the pass under way began again because an earlier run's files are lost.
	Restarted atomic.Bool
}

// Tally is what some work came across, in this run and earlier ones.
type Tally struct {
	// Changed counts the items that were not as they should be, and Rejects those
	// that nothing could be done for.
	Changed int64 `json:"changed,omitempty"`
	Rejects int64 `json:"rejects,omitempty"`
}

func (t *Tally) add(u Tally) { t.Changed, t.Rejects = t.Changed+u.Changed, t.Rejects+u.Rejects }

// checkpoint is the state of a segment or a partition or, without a cursor, the
// number of segments that a table was given.
type checkpoint struct {
	Segments int         `json:"segments,omitempty"`
	Cursor   bulk.Cursor `json:"cursor,omitzero"`
	Tally
	Joined joined `json:"joined,omitzero"`
	Begun  bool   `json:"begun,omitempty"`
}

// Job is the work of one version of a route.
type Job struct {
	Worker
	// Scope is nil for a job that cleans up.
	Scope *scope.Scope
	// Divert, if set, follows up the mismatches of a pass in its place.
	Divert func(context.Context, spill.Mismatch) (Tally, error)
	// Saw, if set, is told of each item that a pass scans, concurrently.
	Saw func(*codec.Form, design.Item)
	// Check, if set, is a further test of each item that a pass finds right. Its error is a [*codec.ItemError].
	Check func(*codec.Form, design.Item) error
	// Crew, if set, does the sweep or the pass in place of this process.
	Crew Crew

	cleanup *scope.Cleanup
	open    ledger.Migration
	name    string // unique to the job
	folder  string // shared by the jobs of one stage, of which only the last matters
	journal *ledger.Journal[checkpoint]
	options []func(*dynamodb.Options)
}

// Load returns the job of the route's open migration, for a worker of the lease
// with this generation. If the route's version is not the one given, the error
// is [ledger.ErrRouteChanged], as it is for any request once stores are given
// other directions. If that lease has ended, it is [ledger.ErrLeaseLost].
func Load(ctx context.Context, l *ledger.Ledger, version, generation int64, w Worker) (*Job, error) {
	follower := l.Follow()
	view, err := follower.View(ctx)
	if err != nil {
		return nil, err
	}
	if view.Version != version || view.Open == nil {
		return nil, ledger.ErrRouteChanged
	}
	if runner, err := l.Runner(ctx); err != nil {
		return nil, err
	} else if runner.Generation != generation || runner.Token == "" {
		return nil, ledger.ErrLeaseLost
	}
	j := &Job{
		Worker: w, open: *view.Open, folder: "spill/" + l.Table, name: fmt.Sprintf("%d-%s", version, view.Nonce),
		journal: &ledger.Journal[checkpoint]{Ledger: l, Version: version, Generation: generation},
		options: []func(*dynamodb.Options){follower.Fence(view).Option},
	}
	base, err := l.Design(ctx, j.open.Base)
	if err != nil {
		return nil, err
	}
	target, err := l.Design(ctx, j.open.Target)
	if err != nil {
		return nil, err
	}
	switch j.open.Phase {
	case ledger.Release:
		ids := scope.Reopened(base, target)
		j.Scope, err = scope.Whole(base, w.Transforms, func(e *codec.EntityCodec) bool { return slices.Contains(ids, e.ID) })
	case ledger.Audit:
		j.Scope, err = scope.Contracting(base, target, w.Transforms)
	case ledger.Cleanup:
		j.cleanup, err = scope.AfterContract(base, target)
	case ledger.Undo:
		j.cleanup, err = scope.AfterAbort(base, target, j.open.WroteBoth, j.open.Reshapes...)
		if err == nil {
			j.cleanup.Transforms = w.Transforms
		}
	default:
		of := scope.Adding
		if j.open.Back {
			of = scope.Back
		}
		j.Scope, err = of(base, target, w.Transforms, j.open.Reshapes...)
	}
	return j, err
}

// Reading returns a job that records nothing in the ledger, and whose pass only
// compares. Tables gives physical names.
func Reading(s *scope.Scope, tables map[string]string, name string, w Worker) *Job {
	return &Job{Worker: w, Scope: s, open: ledger.Migration{Tables: tables}, folder: "spill/" + name, name: "pass"}
}

// Tables returns the physical names of the tables that the job scans.
func (j *Job) Tables() []string {
	var names []string
	for _, t := range j.tables() {
		names = append(names, j.Physical(t))
	}
	return names
}

func (j *Job) tables() []*design.Table {
	switch j.open.Phase {
	case ledger.Cleanup, ledger.Undo:
		return j.cleanup.Tables()
	case ledger.Check:
		return j.Scope.Tables(j.Scope.Checked)
	case ledger.Copy:
		return j.Scope.Tables(j.Scope.Feeds)
	case ledger.Backfill:
		return j.Scope.Tables(j.Scope.Rewritten)
	default:
		return j.Scope.Tables(j.Scope.Compared)
	}
}

// Physical returns the name of a table in the stage.
func (j *Job) Physical(t *design.Table) string { return j.open.Tables[t.Name] }

// ItemKey names an item in a finding.
func (j *Job) ItemKey(t *design.Table, item design.Item) design.ItemKey {
	return design.NewItemKey(j.Physical(t), t.Key(item))
}

// scan returns a scan of some segments of a table, or of all if only is nil.
func (j *Job) scan(t *design.Table, segments int, only []int) bulk.Job {
	return bulk.Job{Pacer: j.Pacer, Table: j.Physical(t), Segments: segments, Only: only, Options: j.options, Stop: j.Stop}
}

// checkpoints returns the job's checkpoints by unit.
func (j *Job) checkpoints(ctx context.Context) (map[string]checkpoint, error) {
	if j.journal == nil {
		return nil, nil
	}
	return j.journal.Load(ctx)
}

// Segments returns the number of segments of the job's table at this index of
// [Job.Tables]. The first call records it, so it must precede any other worker's.
func (j *Job) Segments(ctx context.Context, table int) (int, error) {
	t := j.tables()[table]
	saved, err := j.checkpoints(ctx)
	if n := saved[t.Name].Segments; err != nil || n > 0 {
		return n, err
	}
	n, err := bulk.Segments(pace.Until(ctx, j.Stop), j.Pacer, j.Physical(t), j.options...)
	if err != nil || j.journal == nil {
		return n, stopped(err)
	}
	return n, j.journal.Save(ctx, t.Name, 0, checkpoint{Segments: n})
}

// stopped gives one error for both ways in which work ends at a stop.
func stopped(err error) error {
	if errors.Is(err, pace.ErrGaveUp) {
		return bulk.ErrStopped
	}
	return err
}
