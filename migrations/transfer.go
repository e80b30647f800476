package migrations

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/load"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

// The phases in the events of [Runner.Load], [Runner.Copy] and [Runner.Dump].
const (
	PhaseLoad Phase = "load"
	PhaseDump Phase = "dump"
)

// ErrUnknownName says that an option names a table or an entity which does not exist.
var ErrUnknownName = load.ErrUnknownName

// LoadOptions says what [Runner.Load] reads.
type LoadOptions struct {
	// Paths lists files and folders. The path "-" stands for Input.
	Paths []string
	// Input is read in place of the path "-", or by itself if there are no Paths.
	Input io.Reader
	// Table and Entity, if set, say what the items are. Records that name another
	// entity, as those of a dump do, are skipped.
	Table, Entity string
	// Stages lists the project's other stages, whose names for a table a file may use.
	Stages []design.Stage
	Limits Limits
}

// LoadResult is what a load did. Unless it was cut short, every item that it read is written,
// a copy, skipped or refused.
type LoadResult struct {
	Stage string `json:"stage"`
	Read  int64  `json:"read"`
	// Written counts records. A reshape may make several of one item.
	Written int64 `json:"written"`
	// Copies counts the items that are another copy of a record in the input.
	Copies int64 `json:"copies"`
	// Skipped counts the records of other entities than the one asked for, and those
	// of a dump that a later step purges or retires.
	Skipped int64 `json:"skipped"`
	Refused int64 `json:"refused"`
	// Entities counts the records written, by entity.
	Entities map[string]int64 `json:"entities"`
	Seconds  float64          `json:"seconds"`

	// Findings lists the first findings, in the order of the input.
	Findings design.Findings `json:"findings"`
	Rejects  Rejects         `json:"rejects"`
}

// Load writes records from files: dumps, DynamoDB JSON, S3 exports, plain JSON and CSV, gzipped
// or not. It writes as a store does, so it takes no lease and is safe during a migration. A
// record replaces the one with its key, so loading the same input again is harmless.
//
// Plain JSON and CSV get their types from the entity. The records of a dump go through the
// steps between the dump's and the stage's, rewrites, purges and reshapes included.
//
// What cannot be written does not stop the rest. The error is then [design.Findings].
func (r *Runner) Load(ctx context.Context, o LoadOptions) (*LoadResult, error) {
	if len(o.Paths) == 0 {
		o.Paths = []string{"-"}
	}
	if o.Input == nil && slices.Contains(o.Paths, "-") {
		return nil, errors.New("there is nothing to load: set Paths or Input")
	}
	t, err := r.transfer(ctx, o.Limits)
	if err != nil {
		return nil, err
	}
	files := itemfile.Options{Columns: load.Columns(t.History, t.Transforms)}
	return t.load(ctx, load.Config{Stages: o.Stages, Table: o.Table, Entity: o.Entity}, func(yield func(itemfile.Record, error) bool) {
		for _, path := range o.Paths {
			items := files.Read(path)
			if path == "-" {
				items = files.ReadStream("stdin", o.Input)
			}
			for item, err := range items {
				if !yield(item, err) {
					return
				}
			}
		}
	})
}

// transfer is one stage's side of a load, a dump or a copy.
type transfer struct {
	Config
	ledger *ledger.Ledger
	pacer  *pace.Pacer
	began  time.Time
}

// transfer checks that the stage is the one that the history and the settings describe.
func (r *Runner) transfer(ctx context.Context, l Limits) (*transfer, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	if err := r.CheckLoad(ctx); err != nil {
		return nil, err
	}
	t := &transfer{Config: r.config, ledger: r.setup.Ledger, pacer: pace.New(dynamodb.NewFromConfig(r.config.AWS)), began: time.Now()}
	t.pacer.SetCaps(pace.Caps{WCU: l.MaxWCU, RCU: l.MaxRCU})
	return t, nil
}

// report tells Config.Events of progress, once the work has gone on long enough to have a rate.
func (t *transfer) report(phase Phase, done int64, waiting string) {
	if seconds := time.Since(t.began).Seconds(); t.Events != nil && (seconds > 1 || waiting != "") {
		t.Events(Event{Phase: phase, Done: done, Rate: float64(done) / max(seconds, 1), Waiting: cmp.Or(waiting, t.pacer.Waiting())})
	}
}

// load completes c with the stage's settings, and loads the input.
func (t *transfer) load(ctx context.Context, c load.Config, input iter.Seq2[itemfile.Record, error]) (*LoadResult, error) {
	c.Client, c.Model, c.History, c.Transforms = t.pacer.Client(), t.History.Head().Design.Model, t.History, t.Transforms
	c.Stage, c.WorkDir = t.Stage, t.WorkDir
	c.Progress = func(written int64) { t.report(PhaseLoad, written, "") }
	c.Waiting = func(reason string) { t.report(PhaseLoad, 0, reason) }
	done, err := load.Run(ctx, c, input)
	if done == nil {
		return nil, err
	}
	return &LoadResult{
		Stage: t.Stage.Name, Read: done.Read, Written: done.Written, Copies: done.Copies, Skipped: done.Skipped, Refused: done.Refused,
		Entities: done.Entities, Seconds: time.Since(t.began).Seconds(),
		Findings: done.Findings, Rejects: Rejects{Count: done.Rejects, File: done.RejectsFile},
	}, cmp.Or(err, done.Findings.Err())
}
