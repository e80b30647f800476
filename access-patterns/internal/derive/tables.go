package derive

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// table derives one declared table. It tries the frozen table first, and makes a new one if that
// cannot serve the declarations.
func (r *run) table(t *decl.Table) {
	if current := r.current(t); current != nil {
		why := outgrown(t, current)
		if why == "" {
			g := r.newGrid(t, *current, false)
			if why = g.fill(); why == "" {
				g.commit()
				return
			}
		}
		if t.Existing && named(current.Name, cmp.Or(t.Name, t.ID)) {
			r.fault(&t.Site, "table-existing", "belongs to another stack, and needs a new table because "+why,
				"remove Existing so that Keyshift makes the new table, or give Named the table that its owner will make")
			return
		}
	}
	g := r.newGrid(t, r.newTable(t), true)
	g.fill()
	g.commit()
}

// current returns the frozen table that holds a declared table's records now, or nil. If only the
// table's ID has changed, it gives the frozen table the new ID.
func (r *run) current(t *decl.Table) *design.Table {
	var last *design.Table
	for i := range r.out.Tables {
		own := &r.out.Tables[i]
		if own.Name == cmp.Or(t.Name, t.ID) && r.model.Table(own.ID) == nil {
			own.ID = t.ID
		}
		if own.ID != t.ID {
			continue
		}
		if slices.ContainsFunc(r.past.base.Entities, func(e design.Entity) bool { return !e.Retired && e.Layout.Table == own.Name }) {
			return own
		}
		last = own
	}
	if last != nil && last.Name != cmp.Or(t.Name, t.ID) && r.past.left(last.Name) {
		return nil
	}
	return last
}

// outgrown says why the declared name, key or LSIs need a new table. It returns "" if the current
// one will do.
func outgrown(t *decl.Table, current *design.Table) string {
	if t.Name != "" && !named(current.Name, t.Name) {
		return "its name changed"
	}
	if t.Key != nil && !slices.Equal(t.Key, current.Primary().Keys()) {
		return "its key changed"
	}
	for _, x := range t.Indexes {
		if have := current.Index(x.Name); x.Local && (have == nil || !sameIndex(*have, pinnedIndex(x, current))) {
			return "an LSI cannot be added to a table, or changed"
		}
	}
	return ""
}

var suffix = regexp.MustCompile(`^(-[0-9]+)?$`)

// named reports whether name is wanted, with or without a suffix from [unused].
func named(name, wanted string) bool {
	rest, ok := strings.CutPrefix(name, wanted)
	return ok && suffix.MatchString(rest)
}

// unused returns wanted, with a suffix such as "-2" if that is taken.
func unused(wanted string, taken func(string) bool) string {
	name := wanted
	for n := 2; taken(name); n++ {
		name = fmt.Sprintf("%s-%d", wanted, n)
	}
	return name
}

// newTable names a new table. It never reuses a name, since a table that has left the stack still
// exists.
func (r *run) newTable(t *decl.Table) design.Table {
	taken := func(name string) bool { return r.past.tables[name] || r.out.Table(name) != nil }
	return design.Table{ID: t.ID, Name: unused(cmp.Or(t.Name, t.ID), taken)}
}
