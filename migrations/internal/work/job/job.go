// Package job does a migration's work on items. Read job.go first. There are three kinds of work:
//
//   - a [Scan] scans and writes as it goes: the bulk copy, a backfill or a cleanup (scan.go);
//   - a [Comparison] compares the two sides (compare.go), reads each suspected difference again
//     (recheck.go, keystate.go), and reports or repairs it (findings.go, repair.go);
//   - [Job.RepairMirror] repairs one key of a mirror (mirror.go, mirrorbatch.go).
//
// The suspects of a split or a merge are followed up in regroup.go.
//
// A job is made from the ledger alone, and divides into segments and partitions that other
// processes can take (crew.go, worker.go). It never changes the route. Package scope says what each
// item should become.
package job

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Worker is what a process needs to work on a job.
type Worker struct {
	Pacer      *pace.Pacer
	Transforms design.Transforms
	// Spill holds the working files of comparisons.
	Spill spill.Storage
	// Stop, once closed, ends the work at its next checkpoint, with [bulk.ErrStopped].
	Stop <-chan struct{}
	// Report is called for each finding, concurrently. It may be called twice for the same one.
	Report func(design.Finding)
	Counts *Counts
	// MayDelete lets a repair delete a large part of one side.
	MayDelete bool
}

// Counts is a worker's progress, in items.
type Counts struct {
	// Read and Written count this run's items. Resumed counts those that earlier runs read.
	Read, Resumed, Written atomic.Int64
	// Rejected says that a scan has met an item that it cannot handle.
	Rejected atomic.Bool
	// Restarted says that the comparison under way began again, because an earlier run's files are
	// lost.
	Restarted atomic.Bool
}

// Job is the work that one version of the route calls for.
type Job struct {
	Worker
	// Scope is nil for a job that cleans up.
	Scope *scope.Scope
	// Divert, if set, follows up a comparison's suspects instead of the job. A mirror sets it.
	Divert func(context.Context, spill.Suspect) (Tally, error)
	// Saw, if set, is called for each item that a comparison scans, concurrently.
	Saw func(*codec.Form, design.Item)
	// Check, if set, is a further test of each item that needs no update. Its error is a
	// [*design.ItemError].
	Check func(*codec.Form, design.Item) error
	// Crew, if set, has other processes do the scan or the comparison.
	Crew Crew
	// Fence holds back the job's requests once the route has changed. It is nil for a job that only reads.
	Fence *ledger.Fence

	cleanup *scope.Cleanup
	engine  *engine.Engine // repairs splits and merges; nil for a job that only reads
	open    ledger.Migration
	name    string                      // unique to the job
	folder  string                      // shared by the jobs of one stage, of which only the last matters
	journal *ledger.Journal[checkpoint] // nil for a job that only reads
	options []func(*dynamodb.Options)   // fail each request once the route has changed
}

// Load returns the job of the migration that is open. The caller says which version of the route it
// expects, and which generation of the runner's lease it works for. If the route has moved on, the
// error is [ledger.ErrRouteChanged], and if that lease has ended, [ledger.ErrLeaseLost].
//
// The job's requests fail with [ledger.ErrRouteChanged] too, if the route changes later.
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
		Fence:   follower.Fence(view),
	}
	j.options = append(j.options, j.Fence.Option)
	if j.open.Phase == ledger.CopyBoth {
		j.open.Phase, j.journal.Version = ledger.Copy, j.open.CopyVersion
	}
	j.engine = engine.New(w.Pacer.Client(), l, design.Stage{Tables: j.open.Tables}, engine.Options{Fills: w.Transforms})
	base, err := l.Design(ctx, j.open.Base)
	if err != nil {
		return nil, err
	}
	target, err := l.Design(ctx, j.open.Target)
	if err != nil {
		return nil, err
	}
	w.Pacer.SetExclusive(j.exclusiveTables(base, target)...)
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

// exclusiveTables returns the step's new tables, if stores do not write them yet.
func (j *Job) exclusiveTables(base, target *design.Design) (names []string) {
	if j.open.Back || j.open.CutOver || j.open.WroteBoth && j.open.Kind != ledger.MirrorKind {
		return nil
	}
	for _, t := range target.Tables {
		if base.Table(t.Name) == nil {
			names = append(names, j.Physical(&t))
		}
	}
	return names
}

// Reading returns a job that only compares: it writes no item and no checkpoint. tables gives the
// tables' physical names, and name is a folder for its working files.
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

// bulkJob describes a scan of some segments of a table, or of all of them if only is nil.
func (j *Job) bulkJob(t *design.Table, segments int, only []int) bulk.Job {
	return bulk.Job{Pacer: j.Pacer, Table: j.Physical(t), Segments: segments, Only: only, Options: j.options, Stop: j.Stop}
}
