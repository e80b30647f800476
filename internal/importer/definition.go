package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

// Define adds the table that a file defines at a place. The properties have the names that CreateTable,
// DescribeTable and CloudFormation share: TableName, KeySchema and so on. The id is what the file
// calls the table, and stands in for a name that it does not give.
//
// A name, an index or a time to live that cannot be resolved becomes a TODO. A primary key that cannot
// is an error, and so is any mistake.
func (s *Source) Define(id string, at tree.Place, properties *tree.Node) error {
	d := &definition{Node: properties}
	primary := d.keys(properties)
	if d.err != nil {
		return d.err
	}
	name := d.name(id, at)
	indexes := slices.Concat(d.indexes("GlobalSecondaryIndexes", false), d.indexes("LocalSecondaryIndexes", true))
	slices.SortFunc(indexes, func(a, b design.Index) int { return cmp.Compare(a.Name, b.Name) })
	expiry := d.expiry()
	if d.err != nil {
		return d.err
	}
	t, err := s.Add(name, primary, indexes)
	if err != nil {
		return at.Errorf("%w", err)
	}
	t.Expiry, t.todo = expiry, d.todo
	return nil
}

// Skip notes that something which is, or may hold, a table was not imported, and why.
func (s *Source) Skip(what string, why error) {
	s.Skipped = appendNew(s.Skipped, fmt.Sprintf("%s was not imported. %v", what, why))
}

// definition reads one table's properties, and keeps the first error.
type definition struct {
	*tree.Node
	err  error
	todo []string
}

func (d *definition) as(kind tree.Kind, n *tree.Node) *tree.Node {
	n = n.As(kind)
	d.err = cmp.Or(d.err, n.Err())
	return n
}

func (d *definition) text(n *tree.Node) string { return d.as(tree.Text, n).Value() }

func (d *definition) list(n *tree.Node) []*tree.Node { return d.as(tree.List, n).Items() }

// optional runs read, and reports whether all that it read was resolved. If not, a TODO says so.
func (d *definition) optional(consequence string, read func()) bool {
	if d.err != nil {
		return false
	}
	if read(); errors.Is(d.err, tree.ErrUnresolved) {
		d.todo, d.err = append(d.todo, fmt.Sprintf("%s. %v.", consequence, d.err)), nil
		return false
	}
	return d.err == nil
}

func (d *definition) name(id string, at tree.Place) (name string) {
	if !validID.MatchString(id) {
		id = slug(id, "-", "table")
	}
	const standIn = "%q stands in for its name, so give each stage's real one in design.Stage.Tables"
	if d.optional(fmt.Sprintf(standIn, id), func() { name = d.text(d.Get("TableName")) }) && name == "" {
		d.todo = append(d.todo, fmt.Sprintf(standIn+". %s gives no name.", id, at))
	}
	return cmp.Or(name, id)
}

// keys reads the KeySchema of the table or of an index.
func (d *definition) keys(owner *tree.Node) (x design.Index) {
	for _, key := range d.list(owner.Get("KeySchema")) {
		switch a, role := d.attribute(key), d.text(key.Get("KeyType")); role {
		case "HASH":
			x.Partition = append(x.Partition, a)
		case "RANGE":
			x.Sort = append(x.Sort, a)
		default:
			d.err = cmp.Or(d.err, key.Errorf("the key type of %q is %q, and must be HASH or RANGE", a.Name, role))
		}
	}
	return x
}

// attribute looks up the type of a key's attribute.
func (d *definition) attribute(key *tree.Node) design.Attribute {
	a := design.Attribute{Name: d.text(key.Get("AttributeName"))}
	// A definition whose name is unknown matters only if no other is this attribute's.
	var unknown error
	for _, defined := range d.list(d.Get("AttributeDefinitions")) {
		name := defined.Get("AttributeName")
		if unknown = cmp.Or(unknown, name.Err()); name.Value() == a.Name {
			a.Type, unknown, key = design.Type(d.text(defined.Get("AttributeType"))), nil, defined
			break
		}
	}
	if a.Type != design.String && a.Type != design.Number && a.Type != design.Binary {
		d.err = cmp.Or(d.err, unknown, key.Errorf("the key attribute %q needs a definition with one type of S, N and B", a.Name))
	}
	return a
}

func (d *definition) indexes(property string, local bool) (all []design.Index) {
	var listed []*tree.Node
	d.optional("indexes may be missing here", func() { listed = d.list(d.Get(property)) })
	for _, n := range listed {
		var x design.Index
		if d.optional("an index is missing here", func() { x = d.index(n) }) && n.Get("IndexStatus").Value() != "DELETING" {
			x.Local = local
			all = append(all, x)
		}
	}
	return all
}

func (d *definition) index(n *tree.Node) design.Index {
	x := d.keys(n)
	x.Name = d.text(n.Get("IndexName"))
	switch x.Projection = design.Projection(d.text(n.Get("Projection", "ProjectionType"))); x.Projection {
	case design.ProjectInclude:
		for _, name := range d.list(n.Get("Projection", "NonKeyAttributes")) {
			x.Include = append(x.Include, d.text(name))
		}
	case "", design.ProjectAll, design.ProjectKeys:
	default:
		d.err = cmp.Or(d.err, n.Errorf("the projection of %q is %q, and must be ALL, KEYS_ONLY or INCLUDE", x.Name, x.Projection))
	}
	if x.Name == "" || x.Partition == nil {
		d.err = cmp.Or(d.err, n.Errorf("an index needs a name and a partition key"))
	}
	return x
}

func (d *definition) expiry() (attribute string) {
	d.optional("its time to live is unknown, so add ap.Expiry if it has one", func() {
		if ttl := d.Get("TimeToLiveSpecification"); d.as(tree.Text, ttl.Get("Enabled")).True() {
			attribute = d.text(ttl.Get("AttributeName"))
		}
	})
	return attribute
}
