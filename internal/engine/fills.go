package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
)

// bindFills adds the program's computed and converted fields that the design does
// not have yet, so that a release can go out before its step is applied.
func (b *binding) bindFills() {
	routed := b.EntityCodec.Entity
	for _, f := range b.program.declared.Fills {
		if b.awaits(f) {
			f.Pending = f.Kind == design.Converted
			b.early = append(b.early, f)
		}
	}
	if b.early == nil {
		return
	}
	ahead := *routed
	ahead.Fields, ahead.Fills = slices.Clone(routed.Fields), slices.Concat(routed.Fills, b.early)
	for _, own := range b.program.declared.Fields {
		// The program's functions may know a field by any name that it has had.
		if f := ahead.Field(b.name(own.Name)); f != nil {
			f.Was = slices.Concat(f.Was, own.Was, []string{own.Name})
		} else {
			ahead.Fields = append(ahead.Fields, own)
		}
	}
	ahead.OrderFills() // It fails only for a model that `check` refuses.
	b.Entity = &ahead
}

// awaits reports whether the stage has yet to apply the step that adds this fill of the program's.
func (b *binding) awaits(f design.Fill) bool {
	var outputs []string
	for _, name := range f.Outputs {
		outputs = append(outputs, b.name(b.program.declared.Current(name)))
	}
	kept := func(g design.Fill) bool { return g.Kind != design.Default && b.Overlap(g.Written(), outputs) }
	switch {
	case f.Kind == design.Default, b.Overlap(f.Inputs, b.Removed), slices.ContainsFunc(b.Fills, kept):
		return false
	case f.Kind == design.Computed:
		return !b.Overlap(outputs, b.Removed)
	}
	return len(outputs) == 1 && b.Field(outputs[0]) == nil
}

// outgrown refuses a program that still declares a field which a contract step has replaced
// with a converted one. The program would read every value of it as absent.
func (b *binding) outgrown() error {
	for _, name := range b.Replaced {
		if slices.Contains(b.known, name) && !b.filled(name) {
			return fmt.Errorf("%w, where a contract step has replaced %q of %s with a converted field: deploy a later release", ErrTooOld, name, b.ID)
		}
	}
	return nil
}

// ownSide takes the old or new field of a conversion, and returns the one that the program
// declares. The store sets that one, and the conversion makes the other from it.
func (b *binding) ownSide(name string) string {
	for _, f := range b.Fills {
		if f.Kind != design.Converted || slices.Contains(b.known, name) || !b.among(f.Written(), name) {
			continue
		}
		if i := slices.IndexFunc(b.known, func(own string) bool { return b.among(f.Written(), own) }); i >= 0 {
			return b.known[i]
		}
	}
	return name
}

// filled reports whether a read may give the field a value that is not stored.
func (b *binding) filled(name string) bool {
	return slices.ContainsFunc(b.Fills, func(f design.Fill) bool { return b.among(f.Written(), name) })
}

// feedsFill reports whether a fill reads the field.
func (b *binding) feedsFill(name string) bool {
	return slices.ContainsFunc(b.Fills, func(f design.Fill) bool { return b.among(f.Inputs, name) })
}

// among reports whether a list has the field, under its name or an earlier one.
func (b *binding) among(list []string, name string) bool {
	return slices.ContainsFunc(list, func(listed string) bool { return b.Current(listed) == name })
}

// keyed gives a put its computed key fields, which are needed to tell which record it is.
func (e *Engine) keyed(w Write) Write {
	if w.Err != nil || !w.puts() || !w.Entity.computedKey {
		return w
	}
	record, _, err := e.options.Fills.Write(w.Entity.declared, w.Item, nil)
	if w.Err = invalid(err); err == nil {
		w.Item = maps.Clone(w.Item)
		maps.Copy(w.Item, w.Entity.Key(record))
	}
	return w
}

// complete applies the fills to a record that replaces live. It returns the record as the
// program sees it, and as it is stored.
func (c *change) complete(a *attempt, record, live design.Item) (seen, stored design.Item, err error) {
	e, before := c.lookup.Entity, live
	if c.puts() {
		before = nil
	}
	seen, unlinked, err := a.options.Fills.Write(e, record, before)
	if err != nil {
		return nil, nil, invalid(err)
	}
	for _, f := range unlinked {
		if e.Needs(f) {
			return nil, nil, fmt.Errorf("%w, which keeps %q of %s by the function %q: deploy a release that links it", ErrTooOld, f.Outputs, c.ID, f.Name)
		}
	}
	stored = seen
	for _, f := range c.early {
		// Until the step begins, other releases write only the old field, so a stored new one would go stale.
		if f.Kind == design.Converted && a.options.Fills.Redundant(e, f, seen) {
			stored = maps.Clone(stored)
			maps.DeleteFunc(stored, func(name string, _ types.AttributeValue) bool { return c.among(f.Outputs, name) })
		}
	}
	return seen, stored, c.checkAge(seen, live, unlinked)
}
