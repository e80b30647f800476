package derive

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// mergeFills brings an entity's declared fills into the design.
func (r *run) mergeFills(d *decl.Entity, e *design.Entity) {
	declared := r.declaredFills(d, e)
	e.Replaced = slices.DeleteFunc(e.Replaced, func(name string) bool { return e.Field(name) != nil })
	e.Fills = slices.DeleteFunc(e.Fills, func(f design.Fill) bool {
		ends := !slices.ContainsFunc(declared, f.Is) && givesWay(d, e, f)
		if ends && f.Kind == design.Computed {
			r.admitEnd(d, e, f)
		}
		return ends
	})
	for _, f := range declared {
		r.mergeFill(d, e, f)
	}
	// Frozen defaults stay first, since a later one may read their outputs.
	age := func(f design.Fill) int {
		if r.past.fill(e.ID, f) != nil {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(e.Fills, func(a, b design.Fill) int { return cmp.Compare(age(a), age(b)) })
	ordered := e.OrderFills()
	for i, f := range e.Fills {
		clashes := func(g design.Fill) bool {
			return (f.Kind != design.Default || g.Kind != design.Default) && e.Overlap(f.Written(), g.Written())
		}
		if !ordered || slices.ContainsFunc(e.Fills[:i], clashes) {
			r.fault(&d.Site, "contract-first", fmt.Sprintf("has functions that clash with a frozen one over %q", f.Written()),
				"leave out the new function, stop declaring the frozen one, and run `new NAME --contract` first")
			return
		}
		r.followOptional(e, f)
	}
}

// declaredFills returns an entity's fills. One of Keyshift's own functions keeps
// the name that it was frozen under, although a rename has changed its arguments.
func (r *run) declaredFills(d *decl.Entity, e *design.Entity) []design.Fill {
	declared := slices.Clone(d.Fills)
	for i, f := range declared {
		for _, frozen := range e.Fills {
			if f.Common.Function != "" && f.Common == frozen.Common && f.Kind == frozen.Kind &&
				e.Overlap(f.Outputs, frozen.Outputs) && (f.Inputs == nil || e.Overlap(f.Inputs, frozen.Inputs)) {
				declared[i] = frozen
			}
		}
	}
	return declared
}

// givesWay reports whether a frozen fill that is no longer declared must end at
// once, because it would overwrite what the program now sets. Any other stays
// until a contract step, for the previous release.
func givesWay(d *decl.Entity, e *design.Entity, f design.Fill) bool {
	switch f.Kind {
	case design.Computed:
		return declares(d, e, f.Outputs)
	case design.Converted:
		return declares(d, e, f.Inputs) && declares(d, e, f.Outputs)
	default:
		return slices.ContainsFunc(d.Fills, func(g design.Fill) bool { return g.Kind != design.Default && e.Overlap(f.Outputs, g.Outputs) })
	}
}

// declares reports whether the program has any of these fields of the design.
func declares(d *decl.Entity, e *design.Entity, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return d.Field(e.Current(name)) != nil })
}

func (r *run) mergeFill(d *decl.Entity, e *design.Entity, fill design.Fill) {
	frozen := r.past.fill(e.ID, fill)
	switch {
	case frozen != nil && (!sameSet(frozen.Inputs, fill.Inputs) || !sameSet(frozen.Outputs, fill.Outputs)):
		r.fault(&d.Site, "fill-changed", fmt.Sprintf("has a fill %q that was frozen from %q to %q", fill.Name, frozen.Inputs, frozen.Outputs), "restore it, and declare the new fill under another name")
		return
	case slices.ContainsFunc(e.Fills, fill.Is):
		return
	case frozen != nil && fill.Kind == design.Default, fill.Kind == design.Converted && e.Overlap(fill.Inputs, e.Replaced):
		return // A contract step has ended it.
	}
	for _, name := range fill.Outputs {
		if e.Field(name) == nil {
			r.fault(&d.Site, "field-unknown", fmt.Sprintf("has a fill %q that sets %q, which is none of its fields", fill.Name, name), "add the field, or correct the fill's tags")
			return
		}
	}
	if was := r.past.before.Entity(e.ID); was != nil && fill.Kind != design.Default {
		r.admitKept(d, e, was, fill)
	}
	for _, name := range fill.Inputs {
		if e.Field(name) == nil {
			e.Fields = append(e.Fields, design.Field{Name: name, Type: design.Document, Optional: true})
		}
	}
	e.Fills = append(e.Fills, fill)
}

// admitKept refuses a new computed or converted field that a migration could not
// make from the records of the frozen entity was.
func (r *run) admitKept(d *decl.Entity, e, was *design.Entity, fill design.Fill) {
	for _, name := range fill.Outputs {
		old := was.Field(name)
		switch {
		case old == nil:
		case fill.Kind == design.Converted:
			r.fault(&d.Site, "convert-refused", fmt.Sprintf("converts into %q, which is a frozen field already", name), "store the new type under a new name")
		case r.keysOldItems(e, e.Field(name)) || keysCopies(was, old.Name):
			r.fault(&d.Site, "compute-refused", fmt.Sprintf("sets %q by %q, and stored items are keyed by the values that it has now", name, fill.Name),
				"compute a new field, and key them by that")
		}
	}
	if fill.Kind != design.Converted {
		return
	}
	for _, name := range fill.Inputs {
		switch old := was.Field(name); {
		case slices.Contains(was.Removed, name):
			r.fault(&d.Site, "convert-refused", fmt.Sprintf("converts %q, which a contract step has deleted", name), "remove the option")
		case old != nil && old.Name == was.Version:
			r.fault(&d.Site, "convert-refused", fmt.Sprintf("converts its version %q", name), "keep the version's type: only the store counts it")
		case old != nil:
			if problem := r.model.Transforms.Named(fill.Name).Misreads(name, *old); problem != "" {
				r.fault(&d.Site, "convert-refused", problem, "make the function take the field as it is stored")
			}
		}
	}
}

// admitEnd refuses to make a computed field an ordinary one in the same release that
// stops writing its input. The previous release would compute it from nothing.
func (r *run) admitEnd(d *decl.Entity, e *design.Entity, f design.Fill) {
	if slices.ContainsFunc(d.Fills, func(g design.Fill) bool { return g.Kind == design.Computed && e.Overlap(f.Outputs, g.Outputs) }) {
		return
	}
	for _, name := range f.Inputs {
		if !declares(d, e, []string{name}) {
			r.fault(&d.Site, "compute-refused", fmt.Sprintf("has lost %q, from which the previous release still computes %q", name, f.Outputs),
				"stop computing in one release, which sets both itself; take the input out of the struct in a later one")
		}
	}
}

// keysCopies reports whether a field decides which items a record has, or their keys.
func keysCopies(e *design.Entity, field string) bool {
	return slices.ContainsFunc(e.Layout.Copies, func(c design.Copy) bool {
		p := &c.Paths[0]
		return slices.Contains(p.Fields(), field) || slices.ContainsFunc(p.When, func(c design.Condition) bool { return c.Field == field })
	})
}

// followOptional makes the outputs of a fill optional if a record may lack its
// inputs, and then gets none. A computed Go function is called all the same.
func (r *run) followOptional(e *design.Entity, f design.Fill) {
	source := e
	if f.Kind == design.Converted {
		// The old fields are optional from now on only because they have left the struct.
		if source = r.past.before.Entity(e.ID); source == nil || slices.ContainsFunc(source.Fills, f.Is) {
			return
		}
	} else if f.Common.Function == "" || f.Inputs == nil {
		return
	}
	if !slices.ContainsFunc(f.Inputs, func(name string) bool { return source.Field(name) != nil && !source.Field(name).Optional }) {
		for _, name := range f.Outputs {
			e.Field(name).Optional = true
		}
	}
}

// endFills takes out of a contract step's entity its conversions with their old
// fields, and the other fills that are no longer declared or lose a field.
func (g *grid) endFills(d *decl.Entity, e *design.Entity) (replaced []string) {
	declared := g.run.declaredFills(d, e)
	e.Fills = slices.DeleteFunc(e.Fills, func(f design.Fill) bool {
		if f.Kind == design.Converted && declares(d, e, f.Outputs) {
			for _, name := range f.Inputs {
				replaced = append(replaced, e.Current(name))
			}
		}
		return f.Kind == design.Converted || !slices.ContainsFunc(declared, f.Is)
	})
	e.Fills = slices.DeleteFunc(e.Fills, func(f design.Fill) bool {
		return e.Overlap(slices.Concat(f.Inputs, f.Outputs), slices.Concat(d.Dropped, replaced))
	})
	return replaced
}
