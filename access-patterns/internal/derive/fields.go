package derive

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// mergeEntity brings an entity's fields, jobs and fills into the design.
func (r *run) mergeEntity(d *decl.Entity) {
	e := r.out.Entity(d.ID)
	if e == nil {
		r.out.Entities = append(r.out.Entities, design.Entity{ID: d.ID, Fields: slices.Clone(d.Fields)})
		e = r.out.Entity(d.ID)
	} else {
		r.adviseRename(d, e)
		for _, f := range d.Fields {
			r.mergeField(d, e, f)
		}
		e.Layout.Rename(e)
		r.undeclared(d, e)
	}
	e.Retired, e.Sentinels = false, slices.Clone(d.Sentinels)
	e.Version, e.Created, e.Updated, e.Expiry = d.Version, d.Created, d.Updated, d.Expiry
	r.mergeFills(d, e)
	slices.SortFunc(e.Fields, func(a, b design.Field) int { return cmp.Compare(a.Name, b.Name) })
}

// adviseRename warns if a required field has gone and one of its type has come,
// which is how an edited tag looks. It refuses a name that has only been respelled,
// since records would read as zero, and a put would drop their value.
func (r *run) adviseRename(d *decl.Entity, e *design.Entity) {
	for _, old := range e.Fields {
		kept := func(f design.Field) bool { return f.Name == old.Name || slices.Contains(f.Was, old.Name) }
		if slices.Contains(d.Dropped, old.Name) || slices.ContainsFunc(d.Fields, kept) {
			continue
		}
		gained := slices.DeleteFunc(slices.Clone(d.Fields), func(f design.Field) bool {
			return f.Type != old.Type || f.Was != nil || e.Field(f.Name) != nil || d.Filled(f.Name)
		})
		respelled := slices.IndexFunc(gained, func(f design.Field) bool { return values.Resembles(f.Name, old.Name) })
		if respelled < 0 && (old.Optional || len(gained) == 0) {
			continue
		}
		name := gained[max(respelled, 0)].Name
		found := d.Finding("field-replaced", fmt.Sprintf("has lost the field %q and gained %q, which its stored records lack", old.Name, name),
			fmt.Sprintf("say ap.Renamed(%q, %q) if they are one field, or else ap.Dropped(%[1]q)", old.Name, name))
		found.Warning = respelled < 0
		r.found = append(r.found, found)
	}
}

func exactField(e *design.Entity, name string) *design.Field {
	if f := e.Field(name); f != nil && f.Name == name {
		return f
	}
	return nil
}

func (r *run) mergeField(d *decl.Entity, e *design.Entity, f design.Field) {
	if other := e.Field(f.Name); other != nil && other.Name != f.Name {
		r.fault(&d.Site, "rename-refused", fmt.Sprintf("has a field %q, which is an earlier name of %q", f.Name, other.Name), "use another name: older programs take that one to mean the renamed field")
		return
	}
	frozen := exactField(e, f.Name)
	if frozen == nil {
		frozen = r.addField(d, e, f)
	} else if n := len(f.Was); n > 0 && len(without(f.Was, frozen.Was...)) == n {
		r.fault(&d.Site, "rename-refused", fmt.Sprintf("renames %q to %q, which is a frozen field already", f.Was[n-1], f.Name), "rename it to a new name")
	}
	// Old records may lack a field that has ever been optional.
	frozen.Optional = frozen.Optional || f.Optional
	keyed := slices.ContainsFunc(KeyedFields(e), func(name string) bool { return e.Field(name) == frozen })
	if frozen.Format != f.Format && (frozen.Format.OfTime() || f.Format.OfTime()) {
		// Any time field reads RFC 3339, and compares it as an instant. No other spelling mixes with another.
		if keyed || frozen.Type == design.Number || frozen.Type == design.String && frozen.Format.OfTime() || frozen.Type == design.Time && f.Type != design.Time {
			r.fault(&d.Site, "field-type-changed", fmt.Sprintf("has %q in another spelling or unit than its records hold", f.Name),
				"store the new spelling under a new name, and declare ap.Converted from the old one. If no stage has this step yet, as after a baseline that refused, freeze the step afresh")
			return
		}
		frozen.Format = f.Format
	}
	if frozen.Type == f.Type {
		return
	}
	// An any or a marshaler may read what the records hold. A list cannot read a string.
	open := (frozen.Type == design.Document || f.Type == design.Document) && !d.HasFixedType(f.Name)
	loose := frozen.Type.Stored() == f.Type.Stored() || open
	if !loose || keyed {
		r.fault(&d.Site, "field-type-changed", fmt.Sprintf("has %q as %s, and its records hold %s", f.Name, f.Type, frozen.Type),
			"store the new type under a new name, and declare ap.Converted from the old one")
		return
	}
	frozen.Type = f.Type
}

// addField adds a field to a frozen entity, or renames the one that it was.
func (r *run) addField(d *decl.Entity, e *design.Entity, f design.Field) *design.Field {
	e.Removed = without(e.Removed, f.Name)
	for _, was := range slices.Backward(f.Was) {
		if old := exactField(e, was); old != nil {
			r.rename(d, e, old, f.Name)
			return old
		}
	}
	// Older records, and older programs, lack a new field unless it is filled.
	f.Optional = f.Optional || !d.Filled(f.Name)
	if n := len(f.Was); n > 0 {
		f.Alias = f.Was[n-1] // an attribute that no step froze
	}
	e.Fields = append(e.Fields, f)
	return &e.Fields[len(e.Fields)-1]
}

func (r *run) rename(d *decl.Entity, e *design.Entity, f *design.Field, to string) {
	switch {
	case f.Alias != "":
		r.fault(&d.Site, "contract-first", fmt.Sprintf("renames %q, which is still also stored as %q", f.Name, f.Alias), "run `new --contract` before this rename")
	case slices.Contains(e.Layout.Has, f.Name):
		r.fault(&d.Site, "rename-refused", fmt.Sprintf("renames %q, which tells it from other entities", f.Name), "keep the name, and rename only the Go field")
	case !slices.Contains(e.Layout.KeyOnly, f.Name):
		f.Alias = f.Name
	}
	f.Name, f.Was = to, append(f.Was, f.Name)
}

// undeclared makes optional the frozen fields that the program no longer writes.
func (r *run) undeclared(d *decl.Entity, e *design.Entity) {
	for i := range e.Fields {
		f := &e.Fields[i]
		if d.Field(f.Name) != nil {
			continue
		}
		if f.Optional = true; r.keysOldItems(e, f) {
			r.fault(&d.Site, "key-field-removed", fmt.Sprintf("has no field %q, which keys its stored items", f.Name),
				"say ap.Renamed if it has a new name; otherwise keep it in the struct until the new key's contract step")
		}
	}
}

// keysOldItems reports whether a stage may still write an item that needs the
// field for its primary key.
func (r *run) keysOldItems(e *design.Entity, f *design.Field) bool {
	is := func(name string) bool { return e.Field(name) == f }
	for _, s := range r.past.line {
		if old := s.Design.Entity(e.ID); old != nil && slices.ContainsFunc(old.Layout.Key, is) {
			return true
		}
		if s.Contract {
			break
		}
	}
	return false
}

// KeyedFields returns the fields that decide any of an entity's keys.
func KeyedFields(e *design.Entity) []string {
	var names []string
	for _, c := range e.Layout.Copies {
		for _, p := range c.Paths {
			names = append(names, p.Fields()...)
			for _, when := range p.When {
				names = append(names, when.Field)
			}
		}
	}
	return sorted(names)
}
