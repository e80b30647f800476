package rehearsal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// Rehearsal is a chain of steps, each of which starts where the last one ends.
type Rehearsal struct {
	// Job brings the worker and the tables' physical names.
	Job   *job.Job
	Steps []*Step

	mu sync.Mutex // guards the steps' counts
}

// Tables returns the tables to read. A step may scan a table that does not exist yet, so these are
// the tables that hold the same entities now.
func (r *Rehearsal) Tables() []*design.Table {
	concerned := map[string]bool{}
	for _, s := range r.Steps {
		before, after := s.scans()
		for _, t := range slices.Concat(before, after) {
			for _, f := range s.codec().Forms(t.Name) {
				concerned[f.Entity.ID] = true
			}
		}
	}
	var tables []*design.Table
	now := r.Steps[0].Before
	for i := range now.Design.Tables {
		t := &now.Design.Tables[i]
		if slices.ContainsFunc(now.Forms(t.Name), func(f *codec.Form) bool { return concerned[f.Entity.ID] && !f.Dormant && !f.Entity.Pending }) {
			tables = append(tables, t)
		}
	}
	return tables
}

// Run fills in each step's count, and reports its findings.
func (r *Rehearsal) Run(ctx context.Context) (err error) {
	var all []design.Table
	for _, s := range r.Steps {
		for _, t := range s.codec().Design.Tables {
			if !slices.ContainsFunc(all, func(u design.Table) bool { return u.Name == t.Name }) {
				all = append(all, t)
			}
		}
	}
	files, err := spill.Open(ctx, r.Job.Spill, "spill/"+rand.Text(), all)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, files.Remove(context.WithoutCancel(ctx))) }()
	var scans []string
	for _, t := range r.Tables() {
		scans = append(scans, t.Name)
		err := files.Scan(ctx, t.Name, bulk.Job{Pacer: r.Job.Pacer, Table: r.Job.Physical(t), Stop: r.Job.Stop}, func(item design.Item, b *spill.Batch) error {
			r.record(t, item, b)
			return nil
		})
		if err != nil {
			return err
		}
	}
	for partition := range spill.Partitions {
		for m, err := range files.Suspects(ctx, partition, scans...) {
			if err == nil && len(m.Sources) > 1 {
				err = r.confirm(pace.Until(ctx, r.Job.Stop), m)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Rehearsal) record(t *design.Table, item design.Item, b *spill.Batch) {
	r.Job.Counts.Read.Add(1)
	refused := false
	walk(r.Steps, t, item, func(step int, v visit, err error) {
		for _, want := range v.wants {
			b.Want(want.Form.Table, want.Item, t, item)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		s := r.Steps[step]
		if bad, ok := errors.AsType[*design.ItemError](err); !ok {
			s.Count.add(s, v)
		} else if !refused {
			refused = true
			s.Count.Rejects++
			r.report(s, bad.Finding(r.Job.ItemKey(t, item)))
		}
	})
}

func (r *Rehearsal) report(s *Step, f design.Finding) {
	f.Message = fmt.Sprintf("in step %d, %s", s.Number, f.Message)
	r.Job.Report(f)
}

// confirm reports a collision if the sources that seemed to want one key still
// do, when read in one transaction.
func (r *Rehearsal) confirm(ctx context.Context, m spill.Suspect) error {
	claimers := make([][]design.ItemKey, len(r.Steps))
	for keys := range slices.Chunk(m.Sources, job.MaxTogether) {
		items, err := r.Job.Together(ctx, keys)
		if err != nil {
			return err
		}
		for i, item := range items {
			if item == nil {
				continue
			}
			walk(r.Steps, keys[i].Table, item, func(step int, v visit, _ error) {
				if slices.ContainsFunc(v.wants, func(p codec.Placed) bool {
					return m.Target.Equal(spill.KeyOf(p.Form.Table, p.Item))
				}) {
					claimers[step] = append(claimers[step], r.Job.ItemKey(keys[i].Table, item))
				}
			})
		}
	}
	for step, sources := range claimers {
		if len(sources) > 1 {
			r.Steps[step].Count.Collisions++
			r.report(r.Steps[step], job.Collision(r.Job.ItemKey(m.Target.Table, m.Target.Key), sources))
		}
	}
	return nil
}
