package derive

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// mergeEntity brings an entity's declared fields, version, timestamps, expiry and fills into the
// design.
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

// adviseRename warns if a required field has gone and one of the same type has come, since that is
// what an edited tag looks like. If the two names differ only in spelling, it refuses: old records
// would read as zero, and a put would drop their value.
func (r *run) adviseRename(d *decl.Entity, e *design.Entity) {
	for _, old := range e.Fields {
		kept := func(f design.Field) bool { return f.Name == old.Name || slices.Contains(f.Was, old.Name) }
		if slices.Contains(d.Dropped, old.Name) || slices.Contains(derivedFields(e), old.Name) || slices.ContainsFunc(d.Fields, kept) {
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

// exactField is [design.Entity.Field], but does not match a field's earlier names.
func exactField(e *design.Entity, name string) *design.Field {
	if f := e.Field(name); f != nil && f.Name == name {
		return f
	}
	return nil
}

// mergeField brings one declared field into a frozen entity. It refuses a change of type or unit
// that would misread the stored records.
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
	keyed := slices.ContainsFunc(codec.KeyedFields(e), func(name string) bool { return e.Field(name) == frozen })
	if frozen.Format != f.Format && (frozen.Format.OfTime() || f.Format.OfTime()) {
		// Every time field can read RFC 3339, so a field that is in no key may leave that format. No other two formats mix.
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
	// An interface or a type with its own marshaler may be able to read the stored type. A plain list or map cannot read a string.
	open := (frozen.Type == design.Document || f.Type == design.Document) && !d.HasFixedType(f.Name)
	loose := frozen.Type.Stored() == f.Type.Stored() || open
	if !loose || keyed {
		r.fault(&d.Site, "field-type-changed", fmt.Sprintf("has %q as %s, and its records hold %s", f.Name, f.Type, frozen.Type),
			"store the new type under a new name, and declare ap.Converted from the old one")
		return
	}
	frozen.Type = f.Type
}

// addField adds a field to a frozen entity or, if it has an earlier name there, renames that
// field.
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
		f.Alias = f.Was[n-1] // Records may have the old name, although no step froze it.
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

// undeclared marks as optional the frozen fields that have left the struct, since new records lack
// them.
func (r *run) undeclared(d *decl.Entity, e *design.Entity) {
	for i := range e.Fields {
		f := &e.Fields[i]
		if d.Field(f.Name) != nil || slices.Contains(derivedFields(e), f.Name) {
			continue
		}
		if f.Optional = true; r.keysOldItems(e, f) {
			r.fault(&d.Site, "key-field-removed", fmt.Sprintf("has no field %q, which keys its stored items", f.Name),
				"say ap.Renamed if it has a new name; otherwise keep it in the struct until the new key's contract step")
		}
	}
}

// keysOldItems reports whether the field is in a primary key that some stage may still write: that
// of any step since the last contract step.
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
