package codec

import (
	"cmp"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// A migration takes a stage from the routed design that it runs under to the
// frozen design of the next step, through these routed designs:
//
//	Prepare -> WriteBoth <-> Cutover        a step that adds
//	Contract -> the frozen design itself    a step that removes
//
// None of the functions changes its arguments.

// Prepare returns from, with the tables of to added and its items recognised. Stores read
// and write as before, while a migration fills the new layouts.
func Prepare(from, to *design.Design) *design.Design {
	d, to := from.Clone(), to.Clone()
	d.Tables = allTables(to, d)
	for _, next := range to.Entities {
		if e := d.Entity(next.ID); e == nil {
			next.Pending = true
			d.Entities = append(d.Entities, next)
		} else {
			makeDormant(e, next.Layout)
		}
	}
	return d
}

// WriteBoth returns the design under which stores write everything that to needs, but
// still read as they did under from. An entity that moves must have no shadow in from: see
// [Release].
func WriteBoth(from, to *design.Design) *design.Design {
	d := advance(from, to, func(e, was *design.Entity) {
		e.Retired = was.Retired
		for i := range e.Fields {
			f := &e.Fields[i]
			f.Pending = f.Alias != "" && was.Field(f.Name) == nil
		}
		markNewConversions(e, was)
		if e.Layout.Generation != was.Layout.Generation {
			next := e.Layout
			next.Pending = true
			e.Layout, e.Shadow = was.Layout, &next
			return
		}
		for i := range e.Layout.Copies {
			markPending(&e.Layout.Copies[i], was.Layout.Copy(e.Layout.Copies[i].ID))
		}
	})
	for i := range d.Entities {
		was := from.Entity(d.Entities[i].ID)
		d.Entities[i].Pending = was == nil || was.Pending
	}
	return d
}

func markPending(c, was *design.Copy) {
	if c.Pending = was == nil; c.Pending {
		return
	}
	for i := range c.Paths {
		p := &c.Paths[i]
		old := was.Path(p.Index)
		p.Pending = old == nil || !old.Same(p)
	}
}

// Cutover returns the design under which stores read and serve to, and still
// write what from needs, so that going back to [WriteBoth] is instant.
func Cutover(from, to *design.Design) *design.Design {
	return advance(from, to, func(e, was *design.Entity) {
		// The old side of a split or merge is served until the contract step.
		e.Retired = e.Retired && to.Regrouping(e.ID) == nil
		if e.Layout.Generation != was.Layout.Generation {
			e.Shadow = &was.Layout
		}
	})
}

// Contract returns the design under which stores write only what to needs, and
// still recognise what from left behind, until a migration has removed it.
func Contract(from, to *design.Design) *design.Design {
	d := advance(from, to, func(e, was *design.Entity) {
		e.Shadow = nil
		for _, l := range was.Layouts() {
			makeDormant(e, *l)
		}
	})
	for i := range d.Entities {
		if e := &d.Entities[i]; to.Entity(e.ID) == nil {
			e.Keep = nil
		}
	}
	return d
}

// Release returns d with the shadows of these entities no longer written.
func Release(d *design.Design, entities ...string) *design.Design {
	d = d.Clone()
	for _, id := range entities {
		if e := d.Entity(id); e != nil && e.Shadow != nil {
			shadow := *e.Shadow
			e.Shadow = nil
			makeDormant(e, shadow)
		}
	}
	return d
}

// Moved returns the IDs of the entities whose primary key differs in to.
func Moved(from, to *design.Design) []string {
	var ids []string
	for _, e := range to.Entities {
		if was := from.Entity(e.ID); was != nil && was.Layout.Generation != e.Layout.Generation {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

// advance returns a copy of to that also has whatever from still writes or recognises. It
// calls adjust for each entity that both have, and retires those that to lacks.
func advance(from, to *design.Design, adjust func(e, was *design.Entity)) *design.Design {
	d, from := to.Clone(), from.Clone()
	d.Tables = allTables(d, from)
	for i := range from.Entities {
		was := &from.Entities[i]
		e := d.Entity(was.ID)
		if e == nil {
			was.Retired = true
			d.Entities = append(d.Entities, *was)
			continue
		}
		for _, l := range was.Layouts() {
			l.Rename(e)
		}
		e.Shadow = was.Shadow
		adjust(e, was)
		// A superseding step may lack copies that from has written.
		for _, l := range append(was.Dormant, was.Layout) {
			makeDormant(e, l)
		}
	}
	return d
}

// allTables returns the tables and indexes of a, then those that only b has.
func allTables(a, b *design.Design) []design.Table {
	for _, t := range b.Tables {
		own := a.Table(t.Name)
		if own == nil {
			a.Tables = append(a.Tables, t)
			continue
		}
		for _, x := range t.Indexes {
			if own.Index(x.Name) == nil {
				own.Indexes = append(own.Indexes, x)
			}
		}
	}
	return a.Tables
}

// makeDormant makes dormant those copies of l that the entity does not yet recognise.
func makeDormant(e *design.Entity, l design.Layout) {
	l.Pending = false
	l.Copies = slices.DeleteFunc(slices.Clone(l.Copies), func(c design.Copy) bool {
		return slices.ContainsFunc(e.Layouts(), func(known *design.Layout) bool {
			return known.Generation == l.Generation && known.Copy(c.ID) != nil
		})
	})
	for i := range l.Copies {
		c := &l.Copies[i]
		c.Paths, c.Pending = c.Paths[:1], false
	}
	if len(l.Copies) > 0 {
		e.Dormant = append(e.Dormant, l)
	}
}

// Mirrored returns the design under which stores run while a mirror fills the
// layouts and copies of to. They write the attributes that it adds in place, as
// under [WriteBoth], and recognise its new items without writing them.
func Mirrored(from, to *design.Design) *design.Design {
	d := Release(WriteBoth(from, to), Moved(from, to)...)
	for i := range d.Entities {
		e := &d.Entities[i]
		all := e.Layout
		e.Layout.Copies = slices.DeleteFunc(slices.Clone(all.Copies), func(c design.Copy) bool { return c.Pending })
		makeDormant(e, all)
	}
	return d
}

// Switched returns the design under which stores run after a mirror's switch:
// that of [Cutover], with the layouts that the step left no longer written.
func Switched(from, to *design.Design) *design.Design {
	return Release(Cutover(from, to), Moved(from, to)...)
}

// Applied returns the design that stores follow once a stage has cut over to this step,
// which must exist: the step's own, with the old layout of each move since the last
// contract step. It is for estimates. A stage's real design is in its ledger.
func Applied(h design.History, number int) *design.Design {
	var open *design.Design
	for n := 2; n <= number; n++ {
		before, step := &h.Step(n-1).Design, h.Step(n)
		switch {
		case step.Contract:
			open = nil
		case len(Moved(before, &step.Design)) > 0:
			open = Cutover(Cutover(cmp.Or(open, before), before), &step.Design)
		}
	}
	if open == nil {
		return &h.Step(number).Design
	}
	return Cutover(open, &h.Step(number).Design)
}

// markNewConversions keeps the old fields as the truth of each conversion that
// the entity lacked before, since a backfill has yet to make the new ones.
func markNewConversions(e, was *design.Entity) {
	for i := range e.Fills {
		f := &e.Fills[i]
		f.Pending = f.Kind == design.Converted && !slices.ContainsFunc(was.Fills, f.Is)
	}
}
