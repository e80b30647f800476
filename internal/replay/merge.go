package replay

import (
	"context"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// Part is a record that has come to a merge, and waits there for the other parts of its whole.
type Part struct {
	design.Record
	// From is the step that it began at, and Step the one that it waits at.
	From, Step int
	// Whole is equal for the parts of one whole.
	Whole string
}

// group returns the split or merge that an entity is in at a step, with its functions.
func (r *Replay) group(step *design.Step, entity string) (*codec.Group, error) {
	compiled, err := r.codecs[step]()
	if err != nil {
		return nil, err
	}
	g := codec.NewGroup(compiled, entity, r.functions)
	if !g.Linked() {
		_, newer := g.Sides()
		return nil, notLinked(g.Name, entity, newer)
	}
	return g, nil
}

// keepsOldSide reports whether a record of the old side of a split or a merge can pass a step as it is.
func (r *Replay) keepsOldSide(step *design.Step, g *design.Regrouping, entity string) bool {
	return r.Serves != nil && r.Serves(entity) && (step.Data == nil || step.Design.Regrouping(step.Data.Entity) != g)
}

// regroup splits a record, and carries its parts on from the same step. Or it leaves the record to wait for a merge.
func (r *Replay) regroup(ctx context.Context, c *Carried, from, number, to int, record design.Record) error {
	g, err := r.group(r.history.Step(number), record.Entity)
	if err != nil {
		return err
	}
	if g.Merge {
		whole, err := g.Identity(design.Record{Entity: g.Whole, Item: g.WholeKey(record)})
		c.Waiting = append(c.Waiting, Part{record, from, number, whole})
		return err
	}
	parts, err := g.Split(record.Item)
	if err != nil {
		return err
	}
	return r.carry(ctx, c, from, number, to, parts.Records()...)
}

// Join merges all the parts of one whole, and carries that on up to and including the step to.
func (r *Replay) Join(ctx context.Context, to int, parts []Part) (c Carried, _ error) {
	first := parts[0]
	g, err := r.group(r.history.Step(first.Step), first.Entity)
	if err != nil {
		return c, err
	}
	var records []design.Record
	for _, p := range parts {
		records = append(records, p.Record)
	}
	all, err := g.Collect(records)
	if err != nil {
		return c, err
	}
	whole, err := g.Join(all)
	if err == nil {
		err = r.carry(ctx, &c, first.From, first.Step, to, design.Record{Entity: g.Whole, Item: whole})
	}
	return c, err
}
