package codec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Placed is an item with its form, which says where it is stored.
type Placed struct {
	Form *Form
	Item design.Item
}

// Key returns the item's primary key.
func (p Placed) Key() design.Item { return p.Form.Table.Key(p.Item) }

// SameKey reports whether two items have one key in one table.
func (p Placed) SameKey(q Placed) bool {
	t := p.Form.Table
	return t.Name == q.Form.Table.Name &&
		ddb.Equal(p.Item[t.Partition.Name], q.Item[t.Partition.Name]) &&
		(t.Sort == nil || ddb.Equal(p.Item[t.Sort.Name], q.Item[t.Sort.Name]))
}

// Encode returns every item that stores the record, in the order of Forms.
// DynamoDB accepts each one, and no two have the same key; otherwise the error
// is an [*design.ItemError]. The items share their values with the record.
func (e *EntityCodec) Encode(record design.Item) ([]Placed, error) {
	items := make([]Placed, 0, len(e.Forms))
	for _, f := range e.Forms {
		item, err := f.Encode(record)
		if err != nil {
			return nil, err
		}
		if item == nil {
			continue
		}
		placed := Placed{f, item}
		if i := slices.IndexFunc(items, placed.SameKey); i >= 0 {
			return nil, collision(items[i].Form, f)
		}
		items = append(items, placed)
	}
	return items, nil
}

func collision(a, b *Form) error {
	keyA, keyB := strings.Join(a.Copy.Paths[0].Fields(), ", "), strings.Join(b.Copy.Paths[0].Fields(), ", ")
	return &design.ItemError{
		Code:    CodeCopiesCollide,
		Message: fmt.Sprintf("two copies of one %s would have the same key in %s: (%s) equals (%s)", a.Entity.ID, a.Table.Name, keyA, keyB),
		Fix:     "make those fields differ",
	}
}

// Key returns the primary key of the form's item, from the record's fields. It
// is nil if the record has no such copy. The error is an [*design.ItemError].
func (f *Form) Key(record design.Item) (design.Item, error) {
	if holds, err := f.paths[0].holds(record, f.Primary); !holds {
		return nil, err
	}
	hash, err := f.hash(record, f.paths[0].Shards() > 1)
	if err != nil {
		return nil, err
	}
	key := make(design.Item, 2)
	return key, f.paths[0].write(key, record, hash)
}

// Encode returns the form's item for a record, or nil if the record has no such
// copy. The error is an [*design.ItemError].
func (f *Form) Encode(record design.Item) (design.Item, error) { return f.EncodeInto(nil, record) }

// EncodeInto is [Form.Encode], but reuses the map of an item that the caller no longer
// needs.
func (f *Form) EncodeInto(item, record design.Item) (design.Item, error) {
	if holds, err := f.paths[0].holds(record, f.Primary); !holds {
		return nil, err
	}
	if err := f.checkNames(record); err != nil {
		return nil, err
	}
	hash, err := f.hash(record, f.sharded)
	if err != nil {
		return nil, err
	}
	if clear(item); item == nil {
		item = make(design.Item, len(record)+len(f.derived)-1)
	}
	most := 0 // bounds the item's size
	for name, v := range record {
		item[name], most = v, most+len(name)+sizeBound(v)
	}
	for _, name := range f.Layout.KeyOnly {
		delete(item, name)
	}
	for _, name := range f.blank {
		if v := item[name]; ddb.Absent(v) || keySize(v) == 0 {
			delete(item, name)
		}
	}
	for _, field := range f.aliased {
		if v := record[field.Name]; v != nil {
			item[field.Alias] = v
		}
	}
	maps.Copy(item, f.marks)
	if err := f.paths[0].write(item, record, hash); err != nil {
		return nil, err
	}
	for i := 1; i < len(f.paths); i++ {
		holds, err := f.paths[i].holds(record, false)
		if holds {
			err = f.paths[i].write(item, record, hash)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := f.checkReadable(record, item); err != nil {
		return nil, err
	}
	for _, name := range f.derived {
		most += len(name) + sizeBound(item[name])
	}
	if most*(1+len(f.Table.Indexes)) <= ddb.MaxItemSize { // It fits, so the exact size is not worth measuring.
		return item, checkKeys(f.Table, item)
	}
	return item, CheckLimits(f.Table, item)
}

func (f *Form) hash(record design.Item, needed bool) (uint64, error) {
	if !needed {
		return 0, nil
	}
	return shardHash(f.Entity.Entity, f.Layout, record)
}

// checkNames refuses a record with an attribute that encoding would overwrite.
func (f *Form) checkNames(record design.Item) error {
	for _, name := range f.derived {
		switch {
		case record[name] == nil || slices.Contains(f.Layout.KeyOnly, name):
		case slices.Contains(f.Entity.Removed, name):
			return &design.ItemError{
				Code: CodeAttributeGone, Field: name,
				Message: fmt.Sprintf("%q was removed from %s by a contract step", name, f.Entity.ID),
				Fix:     "stop writing it",
			}
		default:
			return &design.ItemError{
				Code: CodeAttributeClash, Field: name,
				Message: fmt.Sprintf("the item has an attribute %q of its own, and %s needs that name for its keys", name, f.Table.Name),
				Fix:     "rename or remove the attribute, or pin another name for the key",
			}
		}
	}
	return nil
}

// checkReadable refuses an item that would not give its record back.
func (f *Form) checkReadable(record, item design.Item) error {
	for _, name := range f.Layout.Has {
		if item[name] == nil {
			return &design.ItemError{
				Code: CodeKeyMissing, Field: name,
				Message: fmt.Sprintf("%q tells a %s from other items, and is missing", name, f.Entity.ID),
				Fix:     fmt.Sprintf("give the item a %q", name),
			}
		}
	}
	for _, read := range f.keyOnly {
		for _, name := range read.fields {
			if item[read.key.Attribute] == nil && !ddb.Absent(record[name]) {
				return &design.ItemError{
					Code: CodeKeyMissing, Field: name,
					Message: fmt.Sprintf("%q is stored only in the key %s, which the item does not get", name, read.key.Attribute),
					Fix:     "give the item every field of that index's key",
				}
			}
		}
	}
	return nil
}

// holds reports whether the path lists the record. As in DynamoDB, an index leaves out a
// record that lacks an optional field, or a field of its partition key. Lacking any other
// field of the key is an error, since a query would miss the record.
func (p *pathMaker) holds(record design.Item, always bool) (bool, error) {
	for _, c := range p.When {
		if !c.Holds(record) {
			return false, nil
		}
	}
	var err error
	for _, f := range p.fields {
		switch v := record[f.Name]; {
		case !always && f.Optional && keySize(v) == 0:
			return false, nil // No key can hold an empty value, which omitempty takes for absent.
		case !ddb.Absent(v):
		case !always && (f.Optional || p.Index != "" && slices.Contains(p.partition, f.Name)):
			return false, nil
		case err == nil:
			err = checkKeyField(f.Name, f.Type, record[f.Name])
		}
	}
	return err == nil, err
}

// write sets the path's key attributes in the item.
func (p *pathMaker) write(item, record design.Item, hash uint64) error {
	for i := range p.keys {
		key := &p.keys[i]
		v, err := key.make(record, hash)
		if err != nil {
			return err
		}
		if limit := keyLimit(i < len(p.Partition)); keySize(v) > limit {
			fields := strings.Join((&design.Path{Partition: []design.Template{key.Template}}).Fields(), ", ")
			return tooLong(fields, keySize(v), limit)
		}
		if item[key.Attribute] != v { // Go grows a full map even to replace a value.
			item[key.Attribute] = v
		}
	}
	return nil
}
