package datastep

import (
	"context"
	"maps"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/replay"
)

// seeds is the records that a run is to put.
type seeds struct {
	writes []engine.Write
	// byKey finds a write by its entity's ID and the hash of its key.
	byKey map[string]int
}

var absent = engine.Condition{Operator: engine.Not, Parts: []engine.Condition{{Operator: engine.Exists}}}

// SeedFrom gives the run the records of some seed steps, which end with the run's own or are all of those
// before it. It takes each through the later steps, so that a new stage gets what a stage that applied them all would have.
//
// A later step's function may look up the records of another seed. So while some records get
// through and others do not, it puts the former and tries the latter again.
func (r *Run) SeedFrom(ctx context.Context, h design.History, steps []*design.Step) error {
	ctx, later := engine.WithHost(ctx, r.host), replay.New(h, r.Transforms)
	r.Change, r.seeds = steps[0].Data, seeds{byKey: map[string]int{}}
	from := 0
	if steps[0].Number == r.open.Step {
		from = r.open.Step - 1
	}
	for {
		groups, err := later.Seeds(ctx, from, r.open.Step)
		known := len(r.seeds.writes)
		for _, group := range groups {
			r.addSeeds(ctx, group)
		}
		if err == nil || len(r.seeds.writes) == known || replay.Unlinked(err) {
			return err
		}
		for _, w := range r.seeds.writes[known:] {
			_, _ = r.engine.Write(ctx, w) // Its visit tries again, and reports a failure.
		}
	}
}

// addSeeds adds the records that the later steps make of one.
func (r *Run) addSeeds(ctx context.Context, records []design.Record) {
	known := len(r.seeds.writes)
	for _, record := range records {
		r.addSeed(record)
	}
	// Until a split's contract step its parts may need each other, and a chunk has only one entity.
	if parts := r.seeds.writes[known:]; len(parts) > 1 && r.codec.Design.Regrouping(parts[0].Entity.ID()) != nil {
		_, _ = r.engine.Transact(ctx, parts) // Their visits try again, and report a failure.
	}
}

// addSeed adds a record unless an earlier one has its key. It is new, whatever version it was declared with.
func (r *Run) addSeed(record design.Record) {
	w := engine.Write{Entity: r.entities[record.Entity], Kind: engine.Put, Item: maps.Clone(record.Item), If: absent}
	delete(w.Item, r.codec.Entity(record.Entity).Version)
	id := record.Entity + hash(r.engine.Key(w))
	if _, taken := r.seeds.byKey[id]; !taken {
		r.seeds.byKey[id], r.seeds.writes = len(r.seeds.writes), append(r.seeds.writes, w)
	}
}

// seedWrite returns the write for a listed key. If a later step's function no longer lets that
// record through, the write changes nothing.
func (r *Run) seedWrite(entity string, key design.Item) engine.Write {
	if i, ok := r.seeds.byKey[entity+hash(key)]; ok {
		return r.seeds.writes[i]
	}
	return engine.Write{Entity: r.entities[entity], Kind: engine.Check, Item: key}
}

// listSeeds lists the records that the ledger's list lacks so far.
func (r *Run) listSeeds(ctx context.Context) error {
	var last *chunk
	listed := map[string]bool{}
	for c, err := range r.chunks(ctx, 0, nil) {
		if err != nil || c.Last {
			return err
		}
		for _, e := range c.Entries {
			listed[c.Entity+hash(e.Key)] = true
		}
		last = c
	}
	l := r.listerAfter(0, last)
	for _, w := range r.seeds.writes {
		if key := r.engine.Key(w); !listed[w.Entity.ID()+hash(key)] {
			if err := l.add(ctx, w.Entity.ID(), entry{Key: key}, ddb.ItemSize(w.Item)); err != nil {
				return err
			}
		}
	}
	l.next.Last = true
	return l.flush(ctx)
}
