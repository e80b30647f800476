package derive

import (
	"cmp"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// plain reports whether a field's own attribute can be a key, and sorts as the field does.
// DynamoDB refuses NULL in a key, and times do not sort as text.
func plain(d *decl.Entity, field string) bool {
	f := d.Field(field)
	return (f.Type == design.String || f.Type == design.Number || f.Type == design.Binary) &&
		!d.Nullable(field) && !slices.Contains(d.KeyOnly, field) && d.Templates[field] == nil
}

// naturalKey returns one key attribute for some fields. That is the field itself if there is just
// one and it can be a key, and otherwise a derived attribute with the wanted name.
func (g *grid) naturalKey(d *decl.Entity, fields []string, shards int, wanted string) (design.Attribute, key) {
	if len(fields) == 1 && shards <= 1 && plain(d, fields[0]) {
		return design.Attribute{Name: fields[0], Type: d.Field(fields[0]).Type}, raw(fields[0])
	}
	k := key{}.fields(fields...)
	if len(fields) == 0 {
		k = k.tag(d.ID)
	}
	return g.attribute(wanted), k.shards(shards)
}

// placeNatural keys a new table by the attributes of its one entity. It returns false if the
// entity's copies need derived keys.
func (g *grid) placeNatural(d *decl.Entity) bool {
	copied := slices.DeleteFunc(slices.Clone(g.patterns), func(p *decl.Pattern) bool { return !p.Copied() })
	if len(copied) > 0 || g.anyUnique() {
		return len(copied) == 1 && copied[0].AnyOf() && !g.anyUnique() && g.placeNaturalCopies(d, copied[0])
	}
	split := d.Partition
	if g.declared.NoSortKey {
		split = len(d.Key)
	}
	attribute, k := g.naturalKey(d, d.Key[:split], d.Shards, "pk")
	keys, path := []design.Attribute{attribute}, design.Path{Partition: k.in(attribute)}
	if split < len(d.Key) {
		attribute, k = g.naturalKey(d, d.Key[split:], 0, "sk")
		keys, path.Sort = append(keys, attribute), k.in(attribute)
	}
	g.setKey(keys)
	g.admit(d, design.Copy{Paths: []design.Path{path}})
	return true
}

// placeNaturalCopies keys a new table by the parameter of an AnyOf, if one of its fields is the
// entity's partition key. The copy for that field is the primary item.
func (g *grid) placeNaturalCopies(d *decl.Entity, p *decl.Pattern) bool {
	q, m := p.Query, p.Query.Members[0]
	if len(q.Equal) != 1 || m.When != nil || d.Partition != 1 || d.Shards > 1 || d.KeyOnly != nil || g.declared.NoSortKey {
		return false
	}
	fields, order, rest := decl.FieldsOf(m, q.Equal[0]), decl.Order(q, m), d.Key[1:]
	if !slices.Contains(fields, d.Key[0]) || !slices.Equal(order, rest[:min(len(order), len(rest))]) || p.Unique && len(order) != len(rest) ||
		slices.ContainsFunc(fields, func(f string) bool { return !plain(d, f) || slices.Contains(rest, f) }) {
		return false
	}
	keys := []design.Attribute{{Name: unused(q.Equal[0], g.inUse), Type: d.Field(d.Key[0]).Type}}
	sortAttribute, sortKey := g.naturalKey(d, rest, 0, "sk")
	if !p.Unique {
		keys = append(keys, g.attribute("sk"))
	} else if len(rest) > 0 {
		keys = append(keys, sortAttribute)
	}
	g.setKey(keys)

	mark := unused(cmp.Or(p.CopyMark, "copy"), g.inUse)
	var copies []design.Copy
	for i, field := range append(d.Key[:1:1], without(fields, d.Key[0])...) {
		path := design.Path{Partition: raw(field).in(keys[0])}
		if !p.Unique {
			sortKey = key{}.fields(rest...).tag(copyTag(i)).fields(without(d.Key[:1], field)...)
		}
		if len(keys) > 1 {
			path.Sort = sortKey.in(keys[1])
		}
		copies = append(copies, design.Copy{ID: field, Marks: map[string]design.Value{mark: copyMark(i, len(fields), field)}, Paths: []design.Path{path}})
	}
	copies[0].ID = ""
	g.admit(d, copies...)
	return true
}

// ownAttributes reports whether new indexes should be keyed by the entity's own attributes. They
// are if the table has NaturalKeys, or if its pinned key is such an attribute.
func (g *grid) ownAttributes(e *design.Entity) bool {
	derived := func(t design.Template) bool { return !t.Natural() }
	return len(g.rows) == 1 && (g.declared.Natural || g.declared.Key != nil && !slices.ContainsFunc(e.Layout.Copies[0].Paths[0].Partition, derived))
}

// naturalIndex returns an index that is keyed by the chain's own fields wherever one field will
// do. If it must leave out some items, one of its keys gets an attribute that only the listed
// items have.
func (g *grid) naturalIndex(x design.Index, stem string, c *chain) (design.Index, design.Path) {
	d, fields := g.row[c.entity.ID], c.fields()
	path := design.Path{Index: x.Name, When: c.when()}
	attribute, k := g.naturalKey(d, fields[:c.partition], c.shards, stem+"pk")
	x.Partition, path.Partition = []design.Attribute{attribute}, k.in(attribute)
	if x.Local {
		x.Partition, path.Partition = g.table.Primary().Partition, c.entity.Layout.Copies[0].Paths[0].Partition
	}
	lastAttribute, last, name := &x.Partition[0], &path.Partition[0], stem+"pk"
	if len(fields) > c.partition || x.Local {
		attribute, k = g.naturalKey(d, fields[c.partition:], 0, stem+"sk")
		x.Sort, path.Sort = []design.Attribute{attribute}, k.in(attribute)
		lastAttribute, last, name = &x.Sort[0], &path.Sort[0], stem+"sk"
	}
	selective := path.When != nil || len(c.entity.Layout.Copies) > 1
	if selective && last.Natural() && (x.Local || path.Partition[0].Natural()) {
		lastAttribute.Name = g.attribute(name).Name
		last.Attribute = lastAttribute.Name
	}
	return x, path
}

// maxKeyAttributes is DynamoDB's limit on each of a GSI's two keys.
const maxKeyAttributes = 4

// multiIndex returns a GSI with a key attribute for each of the chain's fields, and reports
// whether DynamoDB allows one. A query can range over only one attribute, so an order of several
// fields still needs a derived key.
func (g *grid) multiIndex(x design.Index, c *chain) (design.Index, design.Path, bool) {
	d, fields := g.row[c.entity.ID], c.fields()
	path := design.Path{Index: x.Name}
	if c.partition == 0 || max(c.partition, len(fields)-c.partition) > maxKeyAttributes || c.shards > 1 || c.when() != nil ||
		len(c.entity.Layout.Copies) > 1 || slices.ContainsFunc(c.needs, func(n *need) bool { return len(n.Order) > 1 }) {
		return x, path, false
	}
	for i, field := range fields {
		a := design.Attribute{Name: field, Type: d.Field(field).Type}
		if slices.ContainsFunc(g.rows, func(o *decl.Entity) bool {
			has := o.Field(field) != nil && (o == d || !slices.Contains(o.KeyOnly, field))
			return has && (o.Field(field).Type != a.Type || !plain(o, field))
		}) {
			return x, path, false
		}
		if i < c.partition {
			x.Partition, path.Partition = append(x.Partition, a), append(path.Partition, raw(field).in(a)...)
		} else {
			x.Sort, path.Sort = append(x.Sort, a), append(path.Sort, raw(field).in(a)...)
		}
	}
	return x, path, true
}
