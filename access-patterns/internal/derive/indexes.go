package derive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
)

// placement looks for one index that serves a need. It has a chain for each of the need's
// entities.
type placement struct {
	*grid
	need   *need
	chains []*chain
	// ranks starts the sort key of each entity, if the need stands for several collections.
	ranks map[string]key
}

// serve gives a need its paths: in the index that its pattern names, or else in the first index
// with room, or else in a new one. If only a new table can serve it, serve says why.
func (g *grid) serve(n *need) (outgrown string) {
	p := g.newPlacement(n, nil)
	if p == nil {
		return ""
	}
	// Collections that overlap can share an index only if their entities are put in order together.
	all, ranks := g.together(n)
	var joint *placement
	if all != nil {
		if joint = g.newPlacement(all, ranks); slices.ContainsFunc(g.table.Indexes, joint.tryColumn) {
			return ""
		}
	}
	name, found := p.tryNamed()
	if found || name == "" && (p.tryOwnAttributes("") || slices.ContainsFunc(g.table.Indexes, p.tryColumn)) {
		return ""
	}
	if n.Consistent && !g.fresh {
		if name != "" && slices.ContainsFunc(g.table.Indexes, p.tryColumn) {
			return ""
		}
		return n.ID + " needs an LSI, which cannot be added to a table"
	}
	if (name == "" || !p.tryOwnAttributes(name)) && (joint == nil || !joint.tryDerived(name)) {
		p.tryDerived(name)
	}
	return ""
}

// newPlacement returns nil if the need cannot be served, and a finding says why.
func (g *grid) newPlacement(n *need, ranks map[string]key) *placement {
	p := &placement{grid: g, need: n, ranks: ranks}
	for _, m := range n.Members {
		e := g.entity(m.Entity)
		if e == nil {
			return nil
		}
		c := newChain(e, n, m)
		c.fixed = len(n.Members) > 1
		if n.Consistent && !p.localise(c, m) {
			return nil
		}
		if len(n.Members) == 1 || len(n.Order) == 0 && c.partition == len(n.Equal) {
			c = g.grow(c)
		}
		p.chains = append(p.chains, c)
	}
	return p
}

// tryDerived tries a new index with derived keys.
func (p *placement) tryDerived(name string) bool {
	x, stem := p.newIndex(name)
	x.Partition, x.Sort = []design.Attribute{p.attribute(stem + "pk")}, []design.Attribute{p.attribute(stem + "sk")}
	if x.Local {
		x.Partition = p.table.Primary().Partition
	}
	return p.tryNew(x, p.paths(&x, ""))
}

// localise makes a consistent need's chain start with the table's partition key, as an LSI must.
// If no LSI can serve the need, it records a finding and returns false.
func (p *placement) localise(c *chain, m design.Member) bool {
	table, site := &c.entity.Layout.Copies[0].Paths[0], &p.need.pattern.Site
	partition := table.PartitionFields()
	switch {
	case !subset(partition, p.need.equal(m)) || p.table.Sort == nil || c.shards != 0 && c.shards != table.Shards():
		p.fault(site, "consistent-unserved", fmt.Sprintf("asks for consistent reads, which need a table with a sort key, and the partition key of %s: %q", m.Entity, partition),
			"add those to its parameters, or remove Consistent")
	case !p.declared.AllowLSI:
		p.fault(site, "lsi-not-allowed", "asks for consistent reads that the table's key does not give, and so needs an LSI",
			"give the table AllowLSI, which caps each partition at 10 GB for good; or remove Consistent")
	default:
		c.sets, c.partition, c.fixed = slices.Insert(c.sets, 0, partition), len(partition), true
		return true
	}
	return false
}

// tryNamed tries the indexes that the patterns name with IndexName. If none serves the need, it
// returns the name to give a new index, which is "" if they name none.
func (p *placement) tryNamed() (name string, found bool) {
	var names []string
	for _, c := range p.chains {
		names = append(names, c.names()...)
	}
	for _, name := range names {
		x := p.table.Index(name)
		if x == nil {
			return name, false
		}
		if p.tryColumn(*x) {
			return "", true
		}
	}
	if names == nil {
		return "", false
	}
	return unused(names[0], p.indexTaken), false
}

// indexTaken reports whether the table has an index of this name, in any letter case. Such names
// are easily confused, and some emulators take them for one.
func (g *grid) indexTaken(name string) bool {
	return slices.ContainsFunc(g.table.Indexes, func(x design.Index) bool { return strings.EqualFold(x.Name, name) })
}

// blankIndex returns a new index with no keys yet, and the stem of its key attributes' names, such
// as "gsi2".
func (g *grid) blankIndex(name string, local bool) (x design.Index, stem string) {
	kind := "gsi"
	if local {
		kind = "lsi"
	}
	for n := 1; stem == "" || g.indexTaken(stem) || g.inUse(stem+"pk") || g.inUse(stem+"sk"); n++ {
		stem = fmt.Sprint(kind, n)
	}
	if name == "" {
		name = stem
	}
	return design.Index{Name: name, Local: local, Projection: design.ProjectAll}, stem
}

func (p *placement) newIndex(name string) (design.Index, string) {
	x, stem := p.blankIndex(name, p.need.Consistent)
	if p.partial() && !x.Local {
		x.Projection = design.ProjectKeys
	}
	return x, stem
}

// partial reports whether every need is a view, so that the index can project only some
// attributes.
func (p *placement) partial() bool {
	return !slices.ContainsFunc(p.chains, func(c *chain) bool {
		return slices.ContainsFunc(c.needs, func(n *need) bool { return n.Attributes == nil })
	})
}

// tryOwnAttributes tries a new index that is keyed by the entity's own attributes, if the table
// has NaturalKeys or MultiAttributeKeys.
func (p *placement) tryOwnAttributes(name string) bool {
	if len(p.chains) > 1 || p.need.Consistent && !p.fresh {
		return false
	}
	blank, stem := p.newIndex(name)
	c := p.chains[0]
	if p.declared.MultiAttribute && !blank.Local {
		if x, path, ok := p.multiIndex(blank, c); ok && p.tryNew(x, []design.Path{path}) {
			return true
		}
	}
	if !p.ownAttributes(c.entity) {
		return false
	}
	x, path := p.naturalIndex(blank, stem, c)
	return p.tryNew(x, []design.Path{path})
}

func (p *placement) tryNew(x design.Index, paths []design.Path) bool {
	p.table.Indexes = append(p.table.Indexes, x)
	if p.try(p.table.Index(x.Name), paths) {
		return true
	}
	p.table.Indexes = p.table.Indexes[:len(p.table.Indexes)-1]
	return false
}

// tryColumn tries an index that the table has already. A view uses only an index that projects
// less than everything, since saving that cost is why it was declared.
func (p *placement) tryColumn(x design.Index) bool {
	if x.Local != p.need.Consistent || len(x.Partition) != 1 || len(x.Sort) != 1 || !x.Local && p.partial() == (x.Projection == design.ProjectAll) {
		return false
	}
	if p.closed[x.Name] || p.reserved(x.Name) {
		return false
	}
	own := x.Keys()
	if x.Local {
		own = x.Sort
	}
	for _, a := range own {
		if a.Type != design.String || p.sharedAttribute(a, x.Name) {
			return false
		}
	}
	if p.ranks != nil && p.host(x.Name) >= 0 {
		return false // A host's key has no rank.
	}
	at := func(end string) bool {
		paths := p.paths(&x, end)
		return paths != nil && p.try(p.table.Index(x.Name), paths)
	}
	return at("") || p.host(x.Name) >= 0 && len(p.need.Order) == 0 && slices.ContainsFunc(ends(), at)
}

// reserved reports whether another pattern has named the index as its own sparse one. Its user
// expects it to hold only the records that meet that pattern's conditions.
func (p *placement) reserved(index string) bool {
	names := func(n *need) bool { return slices.Contains(n.pattern.IndexNames, index) }
	return !slices.ContainsFunc(p.chains, func(c *chain) bool { return slices.ContainsFunc(c.needs, names) }) &&
		slices.ContainsFunc(p.needs, func(n *need) bool { return names(n) && n.Members[0].When != nil })
}

// host returns the position of the first entity that is in the index already, or -1.
func (p *placement) host(index string) int {
	return slices.IndexFunc(p.chains, func(c *chain) bool { return c.entity.Layout.Copies[0].Path(index) != nil })
}

// sharedAttribute reports whether anything but the named index uses the attribute.
func (p *placement) sharedAttribute(a design.Attribute, index string) bool {
	return slices.Contains(p.table.Primary().Keys(), a) ||
		slices.ContainsFunc(p.table.Indexes, func(x design.Index) bool { return x.Name != index && slices.Contains(x.Keys(), a) }) ||
		slices.ContainsFunc(p.chains, func(c *chain) bool { return c.entity.Field(a.Name) != nil })
}

// paths returns a path with derived keys in x for each chain. An entity that is in x already keeps
// its path, and gets an empty one here. The others join it in its partitions, at one of the [ends]
// if end is set. It returns nil if they cannot.
func (p *placement) paths(x *design.Index, end string) []design.Path {
	host := p.host(x.Name)
	paths, joining := make([]design.Path, len(p.chains)), false
	for i, c := range p.chains {
		if c.entity.Layout.Copies[0].Path(x.Name) != nil {
			continue
		}
		partition, start := p.start(i)
		if host >= 0 {
			var ok bool
			if partition, start, ok = p.beside(host, i, x); !ok {
				return nil
			}
		}
		if end != "" && !start.raw() {
			start = start.group(end)
		}
		if host < 0 && p.need.last(c.entity.ID) {
			start = start.group(ends()[1])
		}
		if x.Local {
			partition = c.entity.Layout.Copies[0].Paths[0].Partition[0].Parts
		}
		path := design.Path{Index: x.Name, Partition: partition.in(x.Partition[0]), Sort: start.in(x.Sort[0]), When: c.when()}
		if !start.raw() {
			// The rest of the record's key breaks ties. Short keys leave the ties of a declared order to DynamoDB.
			rest := c.fields()
			if !p.declared.ShortKeys || !slices.ContainsFunc(c.needs, func(n *need) bool { return len(n.Order) > 0 }) {
				rest = append(rest, without(c.entity.Layout.Key, rest...)...)
			}
			path.Sort[0].Parts = start.tag(p.tag(c.entity.ID)).fields(without(rest, path.Fields()...)...)
		}
		paths[i], joining = path, true
	}
	if !joining {
		return nil
	}
	return paths
}

// start returns an entity's partition key in an index where none of the need's entities is yet. It
// also returns the start of its sort key, before its tag: the fields by which the query ranges
// over all of them.
func (p *placement) start(member int) (partition, sort key) {
	c, m := p.chains[member], p.need.Members[member]
	fields := c.fields()[:c.partition]
	if len(p.chains) == 1 {
		return p.partitionKey(key{}.tag(p.tag(m.Entity)), fields, c.shards), nil
	}
	group := key{}.group(p.groupName(p.need.ID))
	if sort = p.ranks[m.Entity]; p.need.Consistent {
		sort = group
	}
	return p.partitionKey(group, fields, c.shards), sort.fields(without(p.need.equal(m), fields...)...).fields(p.need.order(m)...)
}

// beside is [placement.start] for an index that holds one of the need's entities already. It
// copies that host's keys, with the other entity's field names.
func (p *placement) beside(host, member int, x *design.Index) (partition, sort key, ok bool) {
	n, path := p.need, p.chains[host].entity.Layout.Copies[0].Path(x.Name)
	fields := n.counterparts(n.Members[host], n.Members[member])
	partition, ok = graft(path.Partition[0].Parts, fields)
	sort, _ = graft(path.Sort[0].Parts, fields)
	if last := len(sort) - 1; last >= 0 && sort[last].Literal != "" {
		text := sort[last].Literal // the host's tag, after any groups
		sort = sort[:last].literal(text[:strings.LastIndexByte(text, '/')+1])
	}
	return partition, sort, ok && p.sameTypes(n, n.Members[host], n.Members[member])
}

// try adds the paths to x. It keeps them if they serve the need and spoil no other, and otherwise
// takes them out again.
func (p *placement) try(x *design.Index, paths []design.Path) bool {
	before := *x
	var joined []string
	for i, path := range paths {
		if c := p.chains[i]; path.Index != "" {
			primary := &c.entity.Layout.Copies[0]
			primary.Paths, joined = append(primary.Paths, path), append(joined, c.entity.ID)
			p.project(x, c, &path)
		}
	}
	if p.met(p.need) && p.undisturbed(x.Name, joined...) {
		return true
	}
	*x = before
	for _, id := range joined {
		primary := &p.entity(id).Layout.Copies[0]
		primary.Paths = primary.Paths[:len(primary.Paths)-1]
	}
	return false
}

// project adds to an index's projection the attributes that the chain's views need, unless the
// index is frozen or pinned. Past DynamoDB's limits on named attributes, it projects them all.
func (p *placement) project(x *design.Index, c *chain, path *design.Path) {
	position := slices.IndexFunc(p.table.Indexes, func(o design.Index) bool { return o.Name == x.Name })
	if x.Projection == design.ProjectAll || position < p.frozen || p.pinnedIndex(x.Name) {
		return
	}
	source := design.Source{Entity: c.entity, Copy: &c.entity.Layout.Copies[0], Path: path}
	include := slices.Clone(x.Include)
	for _, n := range c.needs {
		for _, name := range source.Needs(n.Query) {
			if !p.table.Projects(x, name) {
				include = append(include, name)
			}
		}
	}
	if x.Include = sorted(include); x.Include != nil {
		x.Projection = design.ProjectInclude
	}
	if len(x.Include) > maxIncluded || included(p.table) > maxIncludedInTable {
		x.Projection, x.Include = design.ProjectAll, nil
	}
}
