package derive

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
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
	age := func(f design.Fill) int { return firstIf(r.past.fill(e.ID, f) != nil) }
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

// declaredFills returns an entity's declared fills. Keyshift's own functions are named after their
// fields, so a rename would make one look new: it keeps the name that it was frozen under.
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

// givesWay reports whether a frozen fill that is no longer declared must end in this step, because
// it would overwrite what the program now sets. Any other such fill stays until a contract step,
// since the previous release relies on it.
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

// declares reports whether the struct has any of these frozen fields, under its current name.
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

// admitKept refuses a new computed or converted field that a migration could not make from the
// stored records. was is the entity as it is frozen.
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

// admitEnd refuses to make a computed field an ordinary one in the same release that stops writing
// its input. The previous release would go on computing it, from a missing value.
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

// keysCopies reports whether a field decides which items a record is stored as, or their primary
// keys.
func keysCopies(e *design.Entity, field string) bool {
	return slices.ContainsFunc(e.Layout.Copies, func(c design.Copy) bool { return slices.Contains(codec.PathInputs(&c.Paths[0]), field) })
}

// followOptional marks the outputs of a fill as optional if a record may lack its inputs, and so
// get no outputs. That does not apply to a computed Go function, which is called even then.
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

// endFills removes the fills that a contract step ends: every conversion, and any fill that is no
// longer declared or that loses a field. It returns the old fields of the conversions.
func (g *grid) endFills(d *decl.Entity, e *design.Entity) (replaced []string) {
	declared := g.run.declaredFills(d, e)
	e.Fills = slices.DeleteFunc(e.Fills, func(f design.Fill) bool {
		if f.Kind == design.Converted && declares(d, e, f.Outputs) {
			for _, name := range f.Inputs {
				replaced = append(replaced, e.Current(name))
			}
		}
		return f.Kind == design.Converted || !slices.ContainsFunc(declared, f.Is) && !codec.IsDerived(f)
	})
	e.Fills = slices.DeleteFunc(e.Fills, func(f design.Fill) bool {
		return e.Overlap(slices.Concat(f.Inputs, f.Outputs), slices.Concat(d.Dropped, replaced))
	})
	return replaced
}

// derivedFields returns the fields that the entity computes only for its keys.
func derivedFields(e *design.Entity) (names []string) {
	for _, f := range e.Fills {
		if codec.IsDerived(f) {
			names = append(names, f.Name)
		}
	}
	return names
}

// endDerived stops computing those of the derived fields that nothing needs any more, and returns
// them. One that is no longer declared may still be in a key that another pattern reads.
func endDerived(d *decl.Entity, e *design.Entity, derived []string) (ended []string) {
	for _, name := range slices.Backward(derived) {
		reads := func(f design.Fill) bool { return slices.Contains(f.Inputs, name) }
		if d.Field(name) == nil && !slices.Contains(codec.KeyedFields(e), name) && !slices.ContainsFunc(e.Fills, reads) {
			e.Fills, ended = slices.DeleteFunc(e.Fills, func(f design.Fill) bool { return f.Name == name }), append(ended, name)
		}
	}
	return ended
}
