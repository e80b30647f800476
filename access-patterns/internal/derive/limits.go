package derive

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// DynamoDB's limits and default quotas.
const (
	maxGSIs            = 20
	maxLSIs            = 5
	maxIncluded        = 20
	maxIncludedInTable = 100
	maxAttributeName   = 255
	maxStreamReaders   = 2
	// A write during a move puts and deletes every copy on both sides, in one
	// transaction of at most 100 items.
	maxCopies = 100 / 4
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_.-]{3,255}$`)

const nameFix = "use 3 to 255 letters, digits, underscores, dots and hyphens"

// limits checks one table against what DynamoDB accepts.
type limits struct {
	model *decl.Model
	site  *decl.Site
	table *design.Table
	found design.Findings
}

// overLimits reports what DynamoDB would refuse in a design. The CDK lets much of that through, so
// it would otherwise show only in a failed deploy.
func overLimits(m *decl.Model, d *design.Design) design.Findings {
	var found design.Findings
	for i := range d.Tables {
		declared := m.Table(d.Tables[i].ID)
		if declared == nil {
			continue
		}
		l := limits{model: m, site: &declared.Site, table: &d.Tables[i]}
		l.checkTable()
		for j := range d.Entities {
			if e := &d.Entities[j]; e.Layout.Table == l.table.Name && m.Entity(e.ID) != nil {
				l.checkEntity(m.Entity(e.ID), e)
			}
		}
		found = append(found, l.found...)
	}
	return found
}

// Names reports the table names that DynamoDB would refuse in a stage.
func Names(m *decl.Model, d *design.Design, stage design.Stage) design.Findings {
	var found design.Findings
	var seen []string
	check := func(s *decl.Site, name string) {
		problem := fmt.Sprintf("needs the table %q in stage %s", name, stage.Name)
		if !validName.MatchString(name) {
			found = append(found, s.Finding("name-invalid", problem, nameFix))
		}
		// Some emulators take names that differ only in case to be one table.
		if slices.Contains(seen, strings.ToLower(name)) {
			found = append(found, s.Finding("name-invalid", problem+", and another table has that name", "give it another, which differs in more than case"))
		}
		seen = append(seen, strings.ToLower(name))
	}
	check(&m.Site, stage.LedgerName(m.ID))
	for i := range d.Tables {
		if t := m.Table(d.Tables[i].ID); t != nil {
			check(&t.Site, stage.TableName(&d.Tables[i]))
		}
	}
	return found
}

func (l *limits) fault(code, problem, fix string) {
	l.found = append(l.found, l.site.Finding(code, problem, fix))
}

func included(t *design.Table) int {
	total := 0
	for _, x := range t.Indexes {
		total += len(x.Include)
	}
	return total
}

func (l *limits) checkTable() {
	t, local := l.table, 0
	for i := range t.Indexes {
		if l.checkIndex(&t.Indexes[i]); t.Indexes[i].Local {
			local++
		}
	}
	if n := len(t.Indexes) - local; n > maxGSIs {
		l.fault("limit-gsis", fmt.Sprintf("needs %d GSIs, where %d are allowed", n, maxGSIs), "remove unused ones with `new --contract`, or declare fewer patterns for its busiest entity")
	}
	if local > maxLSIs {
		l.fault("limit-lsis", fmt.Sprintf("needs %d LSIs, where %d are allowed", local, maxLSIs), "remove Consistent from some patterns")
	}
	if n := included(t); n > maxIncludedInTable {
		l.fault("limit-projection", fmt.Sprintf("names %d attributes in its projections, where %d are allowed", n, maxIncludedInTable), "project all attributes in some indexes")
	}
	names := []string{t.Expiry}
	for _, a := range t.KeyAttributes() {
		names = append(names, a.Name)
	}
	for _, x := range t.Indexes {
		names = append(names, x.Include...)
	}
	for _, name := range sorted(names) {
		if len(name) > maxAttributeName {
			l.fault("limit-attribute-name", fmt.Sprintf("has a key, projected or expiry attribute with a name of %d bytes, where %d are allowed", len(name), maxAttributeName), "shorten "+name)
		}
	}
	feeds := slices.DeleteFunc(slices.Clone(l.model.Patterns), func(p *decl.Pattern) bool { return p.Kind != decl.Feed || p.Table != t.ID })
	if len(feeds) > maxStreamReaders {
		l.found = append(l.found, l.site.Warning("limit-stream-readers",
			fmt.Sprintf("has %d feeds, and a stream throttles more than %d readers", len(feeds), maxStreamReaders), "read several feeds in one consumer"))
	}
}

func (l *limits) checkIndex(x *design.Index) {
	subject := "has the index " + x.Name
	if !validName.MatchString(x.Name) {
		l.fault("name-invalid", fmt.Sprintf("has an index named %q", x.Name), nameFix)
	}
	var names []string
	for _, a := range x.Keys() {
		names = append(names, a.Name)
	}
	if max(len(x.Partition), len(x.Sort)) > maxKeyAttributes || len(sorted(names)) != len(names) {
		l.fault("limit-key-attributes", fmt.Sprintf("%s, keyed by %q", subject, names), fmt.Sprintf("give each key at most %d attributes, and use none twice", maxKeyAttributes))
	}
	if x.Local && (l.table.Sort == nil || len(x.Sort) != 1 || !slices.Equal(x.Partition, l.table.Primary().Partition)) {
		l.fault("lsi-invalid", subject+", which cannot be local", "an LSI has the partition key of a table that has a sort key, and one sort attribute")
	}
	known := slices.Contains([]design.Projection{design.ProjectAll, design.ProjectKeys, design.ProjectInclude}, x.Projection)
	if !known || (x.Projection == design.ProjectInclude) != (len(x.Include) > 0) || len(x.Include) > maxIncluded {
		l.fault("limit-projection", fmt.Sprintf("%s, which projects %s and names %d attributes", subject, x.Projection, len(x.Include)),
			fmt.Sprintf("use ALL or KEYS_ONLY with none, or INCLUDE with 1 to %d", maxIncluded))
	}
}

// checkEntity finds the fields that would make DynamoDB refuse a write.
func (l *limits) checkEntity(d *decl.Entity, e *design.Entity) {
	fault := func(code, problem, fix string) { l.found = append(l.found, d.Finding(code, problem, fix)) }
	if n := len(e.Layout.Copies); n > maxCopies {
		fault("limit-copies", fmt.Sprintf("is stored as %d items, and a transaction can move %d", n, maxCopies), "remove OneRequest from some of its patterns")
	}
	for _, a := range l.table.KeyAttributes() {
		f := d.Field(a.Name)
		if f != nil && !slices.Contains(e.Layout.KeyOnly, f.Name) && f.Type.Stored() != a.Type {
			fault("key-type-conflict", fmt.Sprintf("stores %q as %s, and table %s has a key of that name and type %s", f.Name, f.Type, l.table.Name, a.Type), "store the field under another name, or as that type")
		}
	}
}
