package design

import (
	"slices"
)

// A migration takes a stage from the routed design that it runs under to the
// frozen design of the next step, through these routed designs:
//
//	Prepare -> WriteBoth <-> Cutover        a step that adds
//	Contract -> the frozen design itself    a step that removes
//
// None of the functions changes its arguments.

// Prepare returns from, knowing the tables of to and recognising its items.
// Stores read and write as before while a migration fills the new layouts.
func Prepare(from, to *Design) *Design {
	d, to := from.Clone(), to.Clone()
	d.Tables = allTables(to, d)
	for _, next := range to.Entities {
		if e := d.Entity(next.ID); e == nil {
			next.Pending = true
			d.Entities = append(d.Entities, next)
		} else {
			e.rest(next.Layout)
		}
	}
	return d
}

// WriteBoth returns the design under which stores write all that to needs, and
// read and serve only what from did. An entity that moves must have no shadow
// in from: see [Release].
func WriteBoth(from, to *Design) *Design {
	d := advance(from, to, func(e, was *Entity) {
		e.Retired = was.Retired
		for i := range e.Fields {
			f := &e.Fields[i]
			f.Pending = f.Alias != "" && was.Field(f.Name) == nil
		}
		e.markNewConversions(was)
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

func markPending(c, was *Copy) {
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
func Cutover(from, to *Design) *Design {
	return advance(from, to, func(e, was *Entity) {
		// The old side of a split or merge is served until the contract step.
		e.Retired = e.Retired && to.Regrouping(e.ID) == nil
		if e.Layout.Generation != was.Layout.Generation {
			e.Shadow = &was.Layout
		}
	})
}

// Contract returns the design under which stores write only what to needs, and
// still recognise what from left behind, until a migration has removed it.
func Contract(from, to *Design) *Design {
	return advance(from, to, func(e, was *Entity) {
		e.Shadow = nil
		for _, l := range was.layouts() {
			e.rest(*l)
		}
	})
}

// Release returns d with the shadows of these entities no longer written.
func Release(d *Design, entities ...string) *Design {
	d = d.Clone()
	for _, id := range entities {
		if e := d.Entity(id); e != nil && e.Shadow != nil {
			shadow := *e.Shadow
			e.Shadow = nil
			e.rest(shadow)
		}
	}
	return d
}

// Moved returns the IDs of the entities whose primary key differs in to.
func Moved(from, to *Design) []string {
	var ids []string
	for _, e := range to.Entities {
		if was := from.Entity(e.ID); was != nil && was.Layout.Generation != e.Layout.Generation {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

// advance returns to, with what from still writes or recognises carried over
// and each entity that both have adjusted. An entity that to lacks is retired.
func advance(from, to *Design, adjust func(e, was *Entity)) *Design {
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
		for _, l := range was.layouts() {
			l.Rename(e)
		}
		e.Shadow = was.Shadow
		adjust(e, was)
		// A superseding step may lack copies that from has written.
		for _, l := range append(was.Dormant, was.Layout) {
			e.rest(l)
		}
	}
	return d
}

// allTables returns the tables and indexes of a, then those that only b has.
func allTables(a, b *Design) []Table {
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

// rest makes dormant those copies of l that the entity does not yet recognise.
func (e *Entity) rest(l Layout) {
	l.Pending = false
	l.Copies = slices.DeleteFunc(slices.Clone(l.Copies), func(c Copy) bool {
		return slices.ContainsFunc(e.layouts(), func(known *Layout) bool {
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
