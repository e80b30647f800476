// Package load writes records from files to a stage. It writes as a store does, so it is
// safe beside an application or a migration, and its memory does not grow with the input.
// What cannot be written becomes a finding, and does not stop the rest.
//
// Read load.go first. Each item is matched to an entity (catalog.go, reading.go), given
// that entity's types if the file had none (retype.go), brought to the stage's step
// (prepare.go), checked for a repeated key (seen.go) and written (write.go).
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/replay"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
)

// Config says where items go.
type Config struct {
	Client     *dynamodb.Client
	Model      string
	History    design.History
	Transforms design.Transforms
	Stage      design.Stage
	// Stages are the project's other stages. A file may name a table as one of them does.
	Stages []design.Stage

	// Table and Entity, if set, say what the items are. Records that name another
	// entity, as those of a dump do, are skipped.
	Table, Entity string
	// Mask, if set, changes each record just before it is written. It is called concurrently.
	Mask func(design.Record) (warnings design.Findings, err error)

	// WorkDir holds the rejects file and, while the load runs, the keys seen so far.
	WorkDir string
	// Progress, if set, is told how many records are written. Calls do not overlap.
	Progress func(written int64)
	// Waiting, if set, is told why the load waits after its last write.
	Waiting func(reason string)
}

// Result is what a load did. [migrations.LoadResult] describes the counts.
type Result struct {
	Read, Written, Copies, Skipped, Refused int64
	Entities                                map[string]int64

	// Findings lists the first findings, in the order of the input. RejectsFile holds
	// all of them but the warnings, and Rejects is how many those are.
	Findings    design.Findings
	RejectsFile string
	Rejects     int64
}

// ErrUnknownName says that the history has no table or entity with a name that the user gave.
var ErrUnknownName = errors.New("unknown name")

// Run loads the input. If it fails, the result says what was written before that.
// Running it again is harmless, because a record replaces the one with its key.
func Run(ctx context.Context, c Config, input iter.Seq2[itemfile.Record, error]) (*Result, error) {
	// A dump's records go through rewrites and purges, whose functions may look things up.
	ctx = engine.WithHost(ctx, &engine.Host{Client: c.Client, Stage: c.Stage})
	engine, err := engine.Open(ctx, dynamodb.New(c.Client.Options(), bulk.EncodeBatches), c.Model, c.Stage, engine.Options{Fills: c.Transforms, Patience: 10 * time.Minute, Workers: 4})
	if err != nil {
		return nil, err
	}
	view, err := engine.View(ctx)
	if err != nil {
		return nil, err
	}
	l := &loader{Config: c, engine: engine, route: view.Route, design: view.Codec.Design, replay: replay.New(c.History, c.Transforms), tally: newTally(c)}
	if l.catalog, err = newCatalog(c, view.Codec); err != nil {
		return nil, err
	}
	if l.seen, err = newSeen(c.WorkDir, 4096); err != nil {
		return nil, fmt.Errorf("a load keeps a file of the keys that it has seen, so run it in a folder that may be written: %w", err)
	}
	l.replay.Serves = func(id string) bool {
		// The model marks only the fields of a split's parts, so a record is split before it is masked.
		return l.catalog.byID[id] != nil && l.catalog.byID[id].routed != nil && c.Mask == nil
	}
	if err = l.run(ctx, input); err == nil {
		err = l.retry(ctx)
	}
	if last := l.unanswered.Load(); err == nil && last != nil {
		err = l.outwait(ctx, last.Add(c.Stage.Waits().Landing))
	}
	result, closeErr := l.tally.close()
	return result, errors.Join(err, closeErr, l.seen.close(), l.later.close())
}

type loader struct {
	Config
	engine *engine.Engine
	// route and design are the stage's when the load began.
	design  *design.Design
	route   ledger.Route
	replay  *replay.Replay
	catalog *catalog
	seen    *seen
	tally   *tally
	later   later
	// dumps holds what [CheckDump] said of each dump, by its header.
	dumps sync.Map
	// unanswered is when a request last got no answer.
	unanswered atomic.Pointer[time.Time]
}

const (
	maxWorkers = 64
	// A batch is written in one request.
	maxBatchItems, maxBatchBytes = 25, 256 << 10
	// maxBytesAtWork bounds the items that all the workers hold together.
	maxBytesAtWork = 8 << 20
)

// item is one thing that the input yielded: a record, or the reason that some text gave none.
type item struct {
	itemfile.Record
	fault error
	// ordinal is its position in the whole input.
	ordinal int64
}

// batch is some consecutive items. Its worker may check their keys once turn is closed, and then closes next.
type batch struct {
	items      []item
	bytes      int64
	turn, next chan struct{}
}

// run cuts the input into batches, and hands them to the workers.
func (l *loader) run(ctx context.Context, input iter.Seq2[itemfile.Record, error]) error {
	workers, ctx := errgroup.WithContext(ctx)
	batches, room := make(chan batch), semaphore.NewWeighted(maxBytesAtWork)
	for range maxWorkers {
		workers.Go(func() error {
			for b := range batches {
				if err := l.work(ctx, b); err != nil {
					return err
				}
				room.Release(b.bytes)
			}
			return nil
		})
	}
	b := batch{turn: make(chan struct{}), next: make(chan struct{})}
	close(b.turn)
	send := func() {
		if b.bytes = min(b.bytes, maxBytesAtWork); room.Acquire(ctx, b.bytes) != nil {
			return
		}
		select {
		case batches <- b:
		case <-ctx.Done():
		}
		b = batch{items: make([]item, 0, maxBatchItems), turn: b.next, next: make(chan struct{})}
	}
	for record, fault := range input {
		if ctx.Err() != nil {
			break
		}
		b.items = append(b.items, item{record, fault, l.tally.read()})
		if b.bytes += int64(ddb.ItemSize(record.Item)); len(b.items) == maxBatchItems || b.bytes >= maxBatchBytes {
			send()
		}
	}
	send()
	close(batches)
	// An interrupt also closes a pipe, which must not pass for the end of the input.
	interrupted := ctx.Err()
	return cmp.Or(workers.Wait(), interrupted)
}

// work loads one batch. Workers prepare and write at the same time, but check their keys
// in turn, so that of two items with one key it is always the first that is written.
func (l *loader) work(ctx context.Context, b batch) error {
	items := b.items
	outcomes := make([]outcome, len(items))
	for i := range items {
		outcomes[i] = l.prepare(ctx, &items[i])
	}
	select {
	case <-b.turn:
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	entries := make([]*entry, 0, len(items))
	for i, o := range outcomes {
		l.tally.add(&items[i], o)
		for _, e := range o.entries {
			first, err := l.firstWithKey(e)
			if err != nil {
				return fmt.Errorf("keep track of keys: %w", err)
			}
			if first {
				entries = append(entries, e)
			}
		}
	}
	close(b.next)
	return l.write(ctx, entries)
}

// firstWithKey reports whether no earlier item had the entry's key. If one did, it
// counts the entry as a copy of that record, or refuses it.
func (l *loader) firstWithKey(e *entry) (bool, error) {
	if e.key == nil {
		return true, nil // The write will say what is wrong with the key.
	}
	earlier, err := l.seen.add(e.key, e.record, e.shape, e.from.Place)
	switch {
	case err != nil || earlier == nil:
		return err == nil, err
	case earlier.equal && !earlier.sameShape:
		l.tally.copy()
	default:
		l.tally.refuse(e.from, repeated(earlier, l.keys(e.entity, e.record)))
	}
	return false, nil
}
