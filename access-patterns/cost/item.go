package cost

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// itemOverhead is the bytes that storage bills for each item and index entry,
// beyond its attributes.
const itemOverhead = 100

// undeclared is the name under which an item counts the bytes of its ItemSize that no field
// explains.
const undeclared = ""

// item is a typical item of one copy of an entity.
type item struct {
	entity *design.Entity
	copy   *design.Copy
	table  *design.Table
	// generation is that of the copy's layout.
	generation int
	// bytes holds the size of each attribute, with its name.
	bytes map[string]int
	// entries holds the item's place in the table, then in each index.
	entries []entry
}

// entry is an item as the table or one index holds it.
type entry struct {
	index *design.Index
	// path is nil in an index that lists the item only because it happens to
	// have the key attributes.
	path *design.Path
	size int
	// listed is the fraction of the entity's records that have the entry, and hottest the
	// fraction of those that share the busiest partition key.
	listed, hottest float64
	// worst is the most that hottest could be, given only what is declared. It is 0 if nothing is.
	worst float64
}

// typicalSize is the bytes of a value of which nothing but the type is known.
func typicalSize(t design.Type) int {
	switch t {
	case design.Number:
		return 6
	case design.Bool:
		return 1
	case design.Time:
		return 24
	case design.Document:
		return 64
	default:
		return 16
	}
}

// valueSizes divides a record's declared size among its fields. Each field gets its declared or
// typical size. The rest goes in equal parts to the strings, binaries and documents that are in no
// key.
func (w Entity) valueSizes(e *design.Entity) map[string]int {
	sizes, keyed := map[string]int{}, codec.KeyedFields(e)
	var elastic []string
	rest := w.Size
	for _, f := range e.Fields {
		sizes[f.Name] = cmp.Or(w.FieldSizes[f.Name], typicalSize(f.Type))
		rest -= len(f.Name) + sizes[f.Name]
		open := f.Type == design.String || f.Type == design.Binary || f.Type == design.Document
		if open && w.FieldSizes[f.Name] == 0 && !slices.Contains(keyed, f.Name) {
			elastic = append(elastic, f.Name)
		}
	}
	if w.Size == 0 {
		return sizes
	}
	for i, name := range elastic {
		part := max(rest/(len(elastic)-i), -sizes[name])
		sizes[name] += part
		rest -= part
	}
	if rest > 0 {
		sizes[undeclared] = rest
	}
	return sizes
}

// items returns the items that one write of the entity stores. During a move, that is those of
// both layouts.
func (w Entity) items(d *design.Design, e *design.Entity) []*item {
	var all []*item
	values := w.valueSizes(e)
	for _, l := range codec.WrittenLayouts(e) {
		for i := range l.Copies {
			it := &item{entity: e, copy: &l.Copies[i], table: d.Table(l.Table), generation: l.Generation}
			it.measure(l, values)
			it.place(w)
			all = append(all, it)
		}
	}
	return all
}

// measure sets the size of each of the item's attributes, given those of the record's values.
func (it *item) measure(l *design.Layout, values map[string]int) {
	it.bytes = map[string]int{}
	add := func(name string, size int) { it.bytes[name] = len(name) + size }
	for name, size := range values {
		if slices.Contains(l.KeyOnly, name) {
			continue
		}
		add(name, size)
		if f := it.entity.Field(name); f != nil && f.Alias != "" {
			add(f.Alias, size)
		}
	}
	for _, marks := range []map[string]design.Value{l.Marks, it.copy.Marks} {
		for name, v := range marks {
			it.bytes[name] = ddb.ItemSize(design.Item{name: v.AttributeValue()})
		}
	}
	for _, p := range it.copy.Paths {
		for _, t := range p.Templates() {
			add(t.Attribute, keySize(t, values))
		}
	}
}

func keySize(t design.Template, values map[string]int) int {
	size := 0
	for _, p := range t.Parts {
		switch {
		case p.Shards > 0:
			size += len(strconv.Itoa(p.Shards - 1))
		case p.Width > 0:
			size += p.Width
		case p.Encoding == design.Ordered:
			size += values[p.Field] + 1
		case p.Field != "":
			size += values[p.Field]
		default:
			size += len(p.Literal)
		}
	}
	return size
}

// place sets the item's entries: one for the table, and one for each index whose key attributes it
// has.
func (it *item) place(w Entity) {
	indexes := []*design.Index{it.table.Primary()}
	for i := range it.table.Indexes {
		indexes = append(indexes, &it.table.Indexes[i])
	}
	stored := w.listed(it.entity, &it.copy.Paths[0])
	for _, x := range indexes {
		if slices.ContainsFunc(x.Keys(), func(a design.Attribute) bool { return it.bytes[a.Name] == 0 }) {
			continue
		}
		en := entry{index: x, path: it.copy.Path(x.Name), listed: stored}
		for name, size := range it.bytes {
			if it.table.Projects(x, name) {
				en.size += size
			}
		}
		if en.path != nil {
			en.listed = min(stored, w.listed(it.entity, en.path))
			en.worst = w.worst(it.entity, en.path) / float64(en.path.Shards())
			en.hottest = w.hottest(it.entity, en.path) / float64(en.path.Shards())
		}
		it.entries = append(it.entries, en)
	}
}

// entry returns the item's entry in an index, which is empty if it has none.
func (it *item) entry(index string) entry {
	if i := slices.IndexFunc(it.entries, func(en entry) bool { return en.index.Name == index }); i >= 0 {
		return it.entries[i]
	}
	return entry{}
}

// billed returns the table or GSI that pays for an index's throughput. An LSI uses its table's.
func billed(t *design.Table, x *design.Index) design.Resource {
	if x.Local {
		return design.Resource{Table: t.Name}
	}
	return design.Resource{Table: t.Name, Index: x.Name}
}
