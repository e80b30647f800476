package codec

import (
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Decode returns the record of an item of this form, undeclared attributes
// included, and leaves the item as it is. The error is an [*design.ItemError].
func (f *Form) Decode(item design.Item) (design.Item, error) {
	record := maps.Clone(item)
	return record, f.DecodeInPlace(record, "")
}

// View is a cheaper [Form.Decode] for a caller that only reads. It may return the item
// itself.
func (f *Form) View(item design.Item) (design.Item, error) {
	if len(f.keyOnly)+len(f.aliased) == 0 && !slices.ContainsFunc(f.derived, func(name string) bool { return item[name] != nil }) {
		return item, nil
	}
	return f.Decode(item)
}

// DecodeInPlace turns an item of this form into its record. If the item came
// from an index, naming that index recovers the fields that it holds only in
// its keys.
func (f *Form) DecodeInPlace(item design.Item, index string) error {
	fromKeys, err := f.readKeys(item, index)
	if err != nil {
		return err
	}
	for _, field := range f.aliased {
		if field.Pending {
			ddb.Assign(item, field.Name, item[field.Alias])
		}
	}
	for _, name := range f.derived {
		delete(item, name)
	}
	maps.Copy(item, fromKeys)
	return nil
}

// readKeys returns the fields that the item holds only in key attributes.
func (f *Form) readKeys(item design.Item, index string) (design.Item, error) {
	reads := f.keyOnly
	if index != "" && f.Table.Index(index).Projection != design.ProjectAll {
		reads = slices.Clip(reads)
		for _, p := range f.paths {
			if p.Index != "" && p.Index != index {
				continue
			}
			lacking := slices.DeleteFunc(p.Fields(), func(name string) bool { return item[f.Entity.Field(name).Attribute()] != nil })
			for i := range p.keys {
				if p.keys[i].stored == design.String || p.keys[i].IsRaw() {
					reads = append(reads, keyRead{&p.keys[i], lacking})
				}
			}
		}
	}
	if len(reads) == 0 {
		return nil, nil
	}
	fields := make(design.Item, len(reads))
	for _, r := range reads {
		if v := item[r.key.Attribute]; v != nil {
			if err := r.key.read(fields, v, func(name string) bool { return slices.Contains(r.fields, name) }); err != nil {
				return nil, err
			}
		}
	}
	return fields, nil
}
