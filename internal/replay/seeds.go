package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// Unlinked reports whether an error says that the program lacks a step's function.
func Unlinked(err error) bool {
	fault, ok := errors.AsType[*design.ItemError](err)
	return ok && fault.Code == codeUnlinked
}

// Seeds returns what the steps up to and including to make of the records of the seeds after the
// step from, earliest first. Each group came of one record, or of one merge. If some records cannot
// be carried, it returns the others with the error.
//
// If from is 0 and the program lacks a function, it starts at a later step's [design.Seeded] instead.
func (r *Replay) Seeds(ctx context.Context, from, to int) ([][]design.Record, error) {
	groups, err := r.seeds(ctx, from, to, nil)
	for number := 1; from == 0 && number <= to && Unlinked(err); number++ {
		if seeded := r.history.Step(number).Seeded; seeded != nil && r.history.SupersededBy(number, to) == nil {
			groups, err = r.seeds(ctx, number, to, seeded.Groups)
		}
	}
	return groups, err
}

// seeds is [Replay.Seeds] for a stage that had the frozen records at the step from.
func (r *Replay) seeds(ctx context.Context, from, to int, frozen [][]design.SeededRecord) (groups [][]design.Record, failure error) {
	var waiting []Part
	fail := func(what string, err error) {
		if err != nil && (failure == nil || Unlinked(err)) {
			failure = fmt.Errorf("%s: %w", what, err)
		}
	}
	carry := func(what string, from int, records ...design.SeededRecord) {
		var c Carried
		for _, one := range records {
			item, err := wire.Unmarshal(one.Item)
			if err == nil {
				err = r.carry(ctx, &c, from, from+1, to, design.Record{Entity: one.Entity, Item: item})
			}
			if fail(what, err); err != nil {
				return
			}
		}
		groups, waiting = append(groups, c.Records), append(waiting, c.Waiting...)
	}
	for _, group := range frozen {
		carry("a seeded record of "+group[0].Entity, from, group...)
	}
	for _, step := range r.history[from:to] {
		if c := step.Data; c != nil && c.Kind == design.Seed && r.history.SupersededBy(step.Number, to) == nil {
			for i, text := range c.Records {
				carry(fmt.Sprintf("record %d of the seed %q", i+1, c.ID), step.Number, design.SeededRecord{Entity: c.Entity, Item: text})
			}
		}
	}
	// A record that has failed may be a part of any whole. A whole comes before the seeds of its own entity.
	var merged [][]design.Record
	for len(waiting) > 0 && failure == nil {
		first := slices.MinFunc(waiting, func(a, b Part) int { return cmp.Compare(a.Step, b.Step) })
		var parts []Part
		waiting = slices.DeleteFunc(waiting, func(p Part) bool {
			ours := p.Step == first.Step && p.Whole == first.Whole
			if ours && !slices.ContainsFunc(parts, func(q Part) bool { return r.samePart(p, q) }) {
				parts = append(parts, p)
			}
			return ours
		})
		c, err := r.Join(ctx, to, parts)
		if fail("the seeded records of "+first.Entity, err); err == nil {
			merged, waiting = append(merged, c.Records), append(waiting, c.Waiting...)
		}
	}
	return slices.DeleteFunc(append(merged, groups...), func(g []design.Record) bool { return g == nil }), failure
}

// samePart reports whether two parts of one whole have the same key, as when two seeds hold it.
func (r *Replay) samePart(p, q Part) bool {
	g, _ := r.group(r.history.Step(p.Step), p.Entity) // It has made the parts wait.
	a, _ := g.Identity(p.Record)
	b, _ := g.Identity(q.Record)
	return a == b
}

// Freeze returns groups of seeded records as a step holds them.
func Freeze(groups [][]design.Record) (*design.Seeded, error) {
	seeded := new(design.Seeded)
	for _, group := range groups {
		var frozen []design.SeededRecord
		for _, record := range group {
			text, err := wire.Marshal(record.Item)
			if err != nil {
				return nil, err
			}
			frozen = append(frozen, design.SeededRecord{Entity: record.Entity, Item: json.RawMessage(text)})
		}
		seeded.Groups = append(seeded.Groups, frozen)
	}
	return seeded, nil
}
