package datastep

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/replay"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/rehearsal"
)

// Rehearsal works out what a pending data step would do to the records that a stage holds
// now. It calls the step's function, and writes nothing.
type Rehearsal struct {
	job.Worker
	Stage   design.Stage
	History design.History
	// Step is the data step, and Codec is for the design that the stage will then run under.
	Step  *design.Step
	Codec *codec.Codec

	// Count holds the items and the write units of the design's tables, and Reads their read units.
	Count rehearsal.Count
	Reads map[design.Resource]float64
	// Changed counts records, and LedgerUnits the write units of the list and the earlier values.
	Changed     int64
	LedgerUnits float64
	// Samples holds the first few changes, in order of key.
	Samples []Sample
	// Untried counts the records whose lookups failed, in a stage that has earlier steps still to apply.
	Untried int64

	early bool
	mu    sync.Mutex
}

// Sample is one record before and after the step. Either may be nil.
type Sample struct {
	Key           design.ItemKey
	Before, After design.Item
}

const mostSamples = 5

// Run rehearses the step on a stage whose route is at the step from, under the design now.
func (r *Rehearsal) Run(ctx context.Context, from int, now *codec.Codec) error {
	ctx = engine.WithHost(ctx, &engine.Host{Client: r.Pacer.Client(), Stage: r.Stage})
	r.Reads, r.Count.Writes = map[design.Resource]float64{}, map[design.Resource]float64{}
	r.early = from < r.Step.Number-1
	seeds, err := r.seeds()
	if err != nil {
		return err
	}
	earlier := replay.New(r.History, r.Transforms)
	for _, t := range r.Tables(now) {
		err := r.scan(ctx, t, func(ctx context.Context, item design.Item) {
			form, err := now.Identify(t.Name, item)
			if err != nil || form != form.Entity.Forms[0] || !r.feeds(form.Entity.Entity) {
				return
			}
			record, _ := recordOf(now, form, item)
			if record == nil || form.Entity.Expired(record, time.Now()) {
				return
			}
			// If an earlier step cannot take the record, its own rehearsal says so.
			carried, _ := earlier.Carry(ctx, from, r.Step.Number-1, design.Record{Entity: form.Entity.ID, Item: maps.Clone(record)})
			for _, c := range carried.Records {
				if c.Entity == r.Step.Data.Entity {
					r.try(ctx, design.NewItemKey(r.Stage.TableName(t), t.Key(item)), c.Item, seeds)
				}
			}
		})
		if err != nil {
			return err
		}
	}
	seeds.Range(func(_, s any) bool {
		r.count(s.(Sample), nil)
		return true
	})
	// DynamoDB charges a transaction twice.
	for resource := range r.Count.Writes {
		if resource.Index == "" {
			r.Count.Writes[resource] *= 2
		}
	}
	return nil
}

// feeds reports whether records of an entity may be, or become, those of the step's.
func (r *Rehearsal) feeds(e *design.Entity) bool {
	return !e.Retired && !e.Pending && (e.ID == r.Step.Data.Entity || r.Step.Design.Entity(e.ID) == nil || r.Step.Design.Entity(e.ID).Retired)
}

// Tables returns the tables that the rehearsal scans.
func (r *Rehearsal) Tables(now *codec.Codec) (tables []*design.Table) {
	for i := range now.Design.Entities {
		e := &now.Design.Entities[i]
		if t := now.Design.Table(e.Layout.Table); r.feeds(e) && !slices.Contains(tables, t) {
			tables = append(tables, t)
		}
	}
	return tables
}

// seeds returns a [Sample] for each record of a seed, by the hash of its key.
func (r *Rehearsal) seeds() (*sync.Map, error) {
	e, all := r.Codec.Entity(r.Step.Data.Entity), new(sync.Map)
	for i, text := range r.Step.Data.Records {
		record, err := wire.Unmarshal(text)
		if err == nil {
			record, _, err = r.Transforms.Write(e.Entity, record, nil)
		}
		var key design.Item
		if err == nil {
			key, err = e.Forms[0].Key(record)
		}
		if err != nil {
			return nil, fmt.Errorf("record %d of the seed %q: %w", i+1, r.Step.Data.ID, err)
		}
		all.Store(hash(key), Sample{Key: design.NewItemKey(r.Stage.TableName(e.Forms[0].Table), key), After: record})
	}
	return all, nil
}

func (r *Rehearsal) scan(ctx context.Context, t *design.Table, see func(context.Context, design.Item)) (err error) {
	scan := bulk.Job{Pacer: r.Pacer, Table: r.Stage.TableName(t), Stop: r.Stop, Progress: &r.Counts.Read}
	if scan.Segments, err = bulk.Segments(ctx, r.Pacer, scan.Table); err != nil {
		return err
	}
	scan.Page = func(ctx context.Context, page *bulk.Page) error {
		return page.Each(ctx, page.Items, func(ctx context.Context, item design.Item) error {
			see(ctx, item)
			if r.Step.Data.Kind != design.Seed {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.Reads[design.Resource{Table: r.Codec.Entity(r.Step.Data.Entity).Layout.Table}] += float64(ddb.ItemSize(item)) / 4096
			}
			return nil
		})
	}
	return bulk.Run(ctx, scan)
}

// try applies the step to a record. For a seed, it strikes off the record with that key.
func (r *Rehearsal) try(ctx context.Context, key design.ItemKey, record design.Item, seeds *sync.Map) {
	e := r.Codec.Entity(r.Step.Data.Entity)
	s := Sample{Key: key}
	var err error
	s.Before, _, err = r.Transforms.Fill(e.Entity, record)
	switch {
	case r.Step.Data.Kind == design.Seed:
		key, _ := e.Forms[0].Key(s.Before)
		if _, exists := seeds.LoadAndDelete(hash(key)); !exists {
			return
		}
		s.After = s.Before
	case err == nil:
		if s.After, err = revise(ctx, r.Transforms, r.Step.Data, e, s.Before); s.After != nil {
			s.After, _, err = r.Transforms.Write(e.Entity, s.After, s.Before)
		} else if err != nil && r.early && r.needsStage(ctx, e, s.Before, err) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.Untried++
			return
		}
	}
	r.count(s, err)
}

// needsStage reports whether the function looked something up before it failed on a record: with no stage
// to look in, it then fails otherwise. An earlier step may yet add what it looked for.
func (r *Rehearsal) needsStage(ctx context.Context, e *codec.EntityCodec, record design.Item, failure error) bool {
	_, err := revise(engine.WithHost(ctx, nil), r.Transforms, r.Step.Data, e, record)
	return err == nil || err.Error() != failure.Error()
}

// count adds a record to the totals, or reports the error that the step would meet.
func (r *Rehearsal) count(s Sample, err error) {
	c := r.Step.Data
	e, same := r.Codec.Entity(c.Entity), ddb.EqualItems(s.Before, s.After)
	var was, now []codec.Placed
	if err == nil && !same && s.Before != nil {
		was, _ = e.Encode(s.Before) // The step may be what mends the record.
	}
	if err == nil && !same && s.After != nil {
		if now, err = e.Encode(s.After); err == nil {
			err = e.CheckChange(s.After, s.Before)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Count.Records++; c.Kind != design.Purge || !same {
		r.Reads[design.Resource{Table: e.Layout.Table}] += float64(ddb.ReadUnits(ddb.ItemSize(s.Before)))
		r.LedgerUnits += float64(listUnits) / chunkRecords
	}
	if err != nil {
		p := problemOf(err)
		r.Count.Rejects++
		r.Report(design.Finding{Code: p.Code, Message: about(c.Kind, c.ID, c.Entity, p.Message), Fix: p.Fix, Keys: []design.ItemKey{s.Key}})
		return
	}
	if same {
		return
	}
	r.Changed++
	r.LedgerUnits += earlierUnits * float64(ddb.ItemSize(difference(s.Before, s.After).Values)+32) / 1024
	for _, old := range was {
		if at := slices.IndexFunc(now, old.SameKey); at >= 0 {
			r.Count.Write(old.Form.Table, old.Item, now[at].Item)
			now = slices.Delete(now, at, at+1)
		} else {
			r.Count.Write(old.Form.Table, old.Item, nil)
			r.Count.Deleted++
		}
	}
	for _, p := range now {
		r.Count.Write(p.Form.Table, nil, p.Item)
	}
	r.Samples = append(r.Samples, s)
	slices.SortFunc(r.Samples, func(a, b Sample) int { return strings.Compare(a.Key.String(), b.Key.String()) })
	r.Samples = r.Samples[:min(len(r.Samples), mostSamples)]
}

// A chunk is put, rewritten in a transaction, and in the end deleted. Each kilobyte of earlier
// values is put in a transaction, and deleted.
const listUnits, earlierUnits = 1 + 2 + 1, 2 + 1
