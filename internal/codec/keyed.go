package codec

import (
	"errors"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
)

// PathInputs returns the fields that decide whether a path lists a record, and under which key.
func PathInputs(p *design.Path) []string {
	names := p.Fields()
	for _, c := range p.When {
		names = append(names, c.Field)
	}
	return names
}

// WrittenLayouts returns an entity's layout and, while it is moving, the other one that stores write.
func WrittenLayouts(e *design.Entity) []*design.Layout {
	if e.Shadow == nil {
		return []*design.Layout{&e.Layout}
	}
	return []*design.Layout{&e.Layout, e.Shadow}
}

// KeyedFields returns, in order, the fields that decide any key of an entity in a table or an index.
func KeyedFields(e *design.Entity) []string {
	var names []string
	for _, l := range WrittenLayouts(e) {
		for _, c := range l.Copies {
			for i := range c.Paths {
				names = append(names, PathInputs(&c.Paths[i])...)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ByKey reports whether a query gives a source the whole key of its entity. It then reads one
// item, and has nothing to discard.
func ByKey(s *design.Source) bool {
	return !slices.ContainsFunc(s.Entity.Layout.Key, func(name string) bool { return !slices.Contains(s.Equal, s.Entity.Field(name)) })
}

// IsDerived reports whether a fill makes a [design.Derived] field, which only keys need.
func IsDerived(f design.Fill) bool {
	return f.Kind == design.Computed && f.Common.Function != "" && len(f.Inputs) == 1 &&
		slices.Equal(f.Outputs, []string{f.Name}) && strings.HasPrefix(f.Name, f.Inputs[0]+":")
}

// BeginsWith reports whether every partition key of a layout begins with a field, as a table's tenant must.
func BeginsWith(l *design.Layout, field string) bool {
	strays := func(p design.Path) bool {
		return p.Partition[0].Parts[0] != design.Part{Field: field, Encoding: design.Ordered}
	}
	return !slices.ContainsFunc(l.Copies, func(c design.Copy) bool { return slices.ContainsFunc(c.Paths, strays) })
}

// TenantPrefix returns the text that begins the partition keys of a tenant's items, and of no others.
func TenantPrefix(tenant string) (string, error) {
	if tenant == "" {
		return "", errors.New("the tenant is empty")
	}
	return string(appendEscaped(nil, tenant)) + "#", nil
}
