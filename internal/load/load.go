// Package load writes items from files to a stage, under its route, as a store
// would. It streams: memory does not grow with the input.
//
// An item may be a bare record, or be in the layout of any step of the history.
// What cannot be written is a finding, and does not stop the rest.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
)

// Config says where items go.
type Config struct {
	Client     *dynamodb.Client
	Model      string
	History    design.History
	Transforms design.Transforms
	Stage      design.Stage
	// Stages are the others, whose table names a file may have.
	Stages []design.Stage

	// Table and Entity, if set, say what the items are. A table is named as in
	// the history, or as in any stage.
	Table, Entity string

	// WorkDir holds the rejects file, and the keys seen while the load runs.
	WorkDir string
	// Progress, if set, is told how many records are written. Calls do not overlap.
	Progress func(written int64)
	// Waiting, if set, is told why the load waits at its end.
	Waiting func(reason string)
}

// Result is what a load did. Each item that was read is written, a copy or
// refused, unless the load was cut short.
type Result struct {
	Read    int64 `json:"read"`
	Written int64 `json:"written"`
	// Copies counts the items that are another copy of a record in the input.
	Copies  int64 `json:"copies"`
	Refused int64 `json:"refused"`
	// Entities counts the records written, by entity.
	Entities map[string]int64 `json:"entities"`

	// Findings lists the first of the findings, in the order of the input.
	Findings design.Findings `json:"findings"`
	Rejects  Rejects         `json:"rejects"`
}

// Rejects is the file that holds all the findings, and how many they are.
type Rejects struct {
	Count int64  `json:"count"`
	File  string `json:"file,omitempty"`
}

// ErrScope says that Config's Table or Entity names nothing.
var ErrScope = errors.New("nothing to load into")

// Run loads the input. A result beside an error says what was done before it.
// Running it again is harmless: a record replaces the one with its key.
func Run(ctx context.Context, c Config, input iter.Seq2[itemfile.Record, error]) (*Result, error) {
	engine, err := engine.Open(ctx, c.Client, c.Model, c.Stage, engine.Options{Fills: c.Transforms, Patience: 10 * time.Minute, Workers: 4})
	if err != nil {
		return nil, err
	}
	view, err := engine.View(ctx)
	if err != nil {
		return nil, err
	}
	l := &loader{Config: c, engine: engine, tally: newTally(c)}
	if l.catalog, err = newCatalog(c, view.Codec); err != nil {
		return nil, err
	}
	if l.seen, err = newSeen(c.WorkDir); err != nil {
		return nil, fmt.Errorf("keep track of keys: %w", err)
	}
	err = l.run(ctx, input)
	if last := l.unanswered.Load(); err == nil && last != nil {
		err = l.outwait(ctx, last.Add(c.Stage.Waits().Landing))
	}
	result, closeErr := l.tally.close()
	return result, errors.Join(err, closeErr, l.seen.close())
}

type loader struct {
	Config
	engine  *engine.Engine
	catalog *catalog
	seen    *seen
	tally   *tally
	// unanswered is when a request last got no answer.
	unanswered atomic.Pointer[time.Time]
}

// entry is a record on its way to the stage.
type entry struct {
	origin
	entity *entity
	record design.Item
}

// origin is where an item was read.
type origin struct {
	// ordinal is the item's position in the whole input.
	ordinal int64
	place   itemfile.Place
}

func (l *loader) run(ctx context.Context, input iter.Seq2[itemfile.Record, error]) error {
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(maxWriters)
	var next batch
	send := func() {
		full := next
		writers.Go(func() error { return l.write(ctx, full) })
		next = batch{}
	}
	var err error
	for item, fault := range input {
		var e *entry
		if err = ctx.Err(); err == nil {
			e, err = l.admit(item, fault)
		}
		if err != nil {
			break
		}
		if e != nil && next.add(e) {
			send()
		}
	}
	// An interrupt also ends a pipe, which is then not the end of the input.
	if err = cmp.Or(err, ctx.Err()); err == nil {
		send()
	}
	if failed := writers.Wait(); failed != nil {
		return failed
	}
	return err
}

// admit returns the entry to write for an item, or nil if it is refused or a copy.
func (l *loader) admit(item itemfile.Record, fault error) (*entry, error) {
	e := &entry{origin: origin{l.tally.read(), item.Place}}
	if fault != nil {
		l.tally.refuse(e.origin, unreadable(fault))
		return nil, nil
	}
	table, known := l.catalog.scope(item.Table)
	if !known {
		l.tally.refuseAlike(e.origin, foreignTable(item.Table, l.catalog.tableNames()))
		return nil, nil
	}
	delete(item.Item, codec.OwnerAttribute) // It is a reshape's own note, which any write drops.
	r := l.catalog.read(table, item.Item)
	if r.err != nil {
		l.tally.refuse(e.origin, l.refusal(r.entity, item.Item, r.err))
		return nil, nil //nolint:nilerr // The fault is now a finding.
	}
	e.entity, e.record = r.entity, r.record
	e.entity.rename(e.record)
	if err := e.entity.replay(e.record, l.Transforms); err != nil {
		return l.reject(e, err)
	}
	for _, name := range e.entity.update(e.record) {
		l.tally.warnAlike(e.origin, leftOut(e.entity.id, name))
	}
	key := e.entity.key(e.record, l.Transforms)
	if key == nil {
		return e, nil // The write will say what is wrong with it.
	}
	if err := codec.CheckRecord(l.Transforms, e.entity.routed, e.record); err != nil {
		return l.reject(e, err)
	}
	earlier, err := l.seen.add(key, e.record, r.shape, e.place)
	switch {
	case err != nil:
		return nil, fmt.Errorf("keep track of keys: %w", err)
	case earlier == nil:
		return e, nil
	case earlier.equal && !earlier.sameShape:
		l.tally.copy()
	default:
		l.tally.refuse(e.origin, repeated(earlier, l.keys(e.entity, e.record)))
	}
	return nil, nil
}

// reject makes a record's fault a finding, and answers for admit.
func (l *loader) reject(e *entry, fault error) (*entry, error) {
	l.tally.refuse(e.origin, l.refusal(e.entity, e.record, fault))
	return nil, nil
}
