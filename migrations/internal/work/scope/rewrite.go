package scope

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// rewrite says how the items of one form are brought up to date in place.
type rewrite struct {
	// outputs are the only attributes that may be written. If any other is wrong, a writer has
	// bypassed the store, and repairing it would hide that.
	outputs []string
	// inputs are the attributes that decide the outputs, and the outputs themselves.
	inputs []string
	// claims are the outputs whose names the earlier design did not use, so that an item may
	// already have an attribute of its own by that name.
	claims []string
	// pairs are the renames and conversions that the step makes.
	pairs []Pair
	// lazy are the outputs of defaults that feed no key. A store may leave them out.
	lazy []string
	// whole says that every attribute is compared, not just the outputs.
	whole bool
}

// added returns the rewrite that takes items from their earlier form, was, to f. It is nil if the
// step leaves the form alone.
func added(was, f *codec.Form) *rewrite {
	if was == nil {
		return nil
	}
	e := f.Entity
	var outputs, fields []string
	for _, p := range f.Copy.Paths {
		if p.Pending {
			inputs, keys := pathNames(f, &p)
			fields, outputs = slices.Concat(fields, inputs), slices.Concat(outputs, keys)
		}
	}
	for _, field := range e.Fields {
		if field.Pending && !slices.Contains(f.Layout.KeyOnly, field.Name) {
			outputs, fields = append(outputs, field.Name), append(fields, field.Name)
		}
	}
	if fields == nil && len(e.FillsSince(was.Entity.Entity)) == 0 {
		return nil
	}
	r := newRewrite(f, outputs, fields)
	r.pairs = pairs(f)
	r.claims = slices.DeleteFunc(sorted(outputs), func(name string) bool {
		old := was.Entity.Field(name)
		return old != nil && old.Name == name || slices.Contains(was.Derived(), name)
	})
	// An item loses an empty or NULL value that a new index would refuse as a key.
	for _, name := range f.BlankKeys() {
		if slices.Contains(fields, name) {
			r.outputs = sorted(r.outputs, []string{name})
		}
	}
	return r
}

// whole returns the rewrite for verifying a form. It writes only defaults, and compares every
// attribute of a source item with the design.
func whole(f *codec.Form) *rewrite {
	r := newRewrite(f, nil, nil)
	r.outputs, r.whole = r.lazy, f == f.Entity.Source
	return r
}

// newRewrite returns the rewrite that writes these outputs, which are made from these fields, and
// also the outputs of the entity's fills.
func newRewrite(f *codec.Form, outputs, fields []string) *rewrite {
	r, e := new(rewrite), f.Entity
	for _, fill := range e.Fills {
		fields = slices.Concat(fields, fill.Inputs, fill.Outputs)
		for _, name := range fill.Outputs {
			field := e.Field(name)
			names := []string{field.Name}
			if field.Alias != "" {
				names = append(names, field.Alias)
			}
			outputs = slices.Concat(outputs, names)
			if !e.Needs(fill) && !slices.Contains(e.PathFields(), field.Name) {
				r.lazy = append(r.lazy, names...)
			}
		}
		// If a fill changes a field, the keys of the existing indexes on that field change with it.
		for _, p := range f.Copy.Paths[1:] {
			if inputs, keys := pathNames(f, &p); e.Overlap(inputs, fill.Outputs) {
				fields, outputs = slices.Concat(fields, inputs), slices.Concat(outputs, keys)
			}
		}
	}
	r.outputs, r.lazy = sorted(outputs), sorted(r.lazy)
	r.inputs = sorted(f.Attributes(fields), r.outputs, identifying(f))
	return r
}

// pathNames returns the fields that decide a path's keys, and the attributes that hold only those keys.
func pathNames(f *codec.Form, p *design.Path) (fields, keys []string) {
	fields = slices.Concat(p.Fields(), f.Layout.Key)
	for _, c := range p.When {
		fields = append(fields, c.Field)
	}
	for _, t := range p.Templates() {
		if !t.Natural() {
			keys = append(keys, t.Attribute)
		}
	}
	return fields, keys
}

// onlyUnfilled reports whether all of these attributes are defaults that the item leaves out.
func (r *rewrite) onlyUnfilled(item design.Item, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !ddb.Absent(item[name]) || !slices.Contains(r.lazy, name) })
}

// Update is the change that one item needs in place.
type Update struct {
	// Want is the whole item as it should be. Attributes are those in which it now differs.
	Want       design.Item
	Attributes []string
	// Inputs are the attributes that must still be as they were read.
	Inputs []string
	// Lazy says that the item only lacks defaults, which a store may leave out.
	Lazy bool
}

// Rewrite returns the update that an item needs, or nil. The error is a
// [*design.ItemError].
func (s *Scope) Rewrite(f *codec.Form, item design.Item) (*Update, error) {
	r := s.rewrites[f]
	if r == nil {
		return nil, nil
	}
	want, err := s.encode(f, item)
	if want == nil || err != nil {
		return nil, err
	}
	var names []string
	if r.whole {
		names = slices.DeleteFunc(differing(want, item), func(name string) bool { return want[name] == nil && f.Leftover(item, name) })
	} else {
		for _, name := range r.outputs {
			if !ddb.Equal(want[name], item[name]) {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	return &Update{Want: want, Attributes: names, Inputs: r.inputs, Lazy: r.onlyUnfilled(item, names)}, nil
}

// Admit checks an item that the step has not touched yet. It returns a [*design.ItemError] if the
// step would overwrite one of its attributes, or a new index would refuse it.
func (s *Scope) Admit(f *codec.Form, item design.Item) error {
	r := s.rewrites[f]
	if r == nil {
		if s.watched[f.Table.Name] && !f.Dormant && !f.Pending() {
			return codec.CheckLimits(f.Table, item)
		}
		return nil
	}
	claims := slices.Clone(r.claims)
	for _, p := range r.pairs {
		if s.clashes(f, p, item) {
			claims = append(claims, p.New)
		}
	}
	for _, name := range claims {
		if item[name] != nil {
			return &design.ItemError{
				Code: codec.CodeAttributeClash, Field: name,
				Message: fmt.Sprintf("the item has an attribute %q of its own, which the step would overwrite", name),
				Fix:     "rename or remove the attribute, or give the step another name for it",
			}
		}
	}
	return nil
}
