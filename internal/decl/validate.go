package decl

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
)

const invalid = "declaration-invalid"

// An ID goes into keys, table names and logical IDs.
var validID = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

// Validate records the faults that can be found without a design or a history.
func (m *Model) Validate() {
	seen := map[[2]string]*Site{}
	for _, s := range m.sites() {
		if !validID.MatchString(s.ID) {
			s.Fault("id-invalid", fmt.Sprintf("has the ID %q", s.ID), "use 1 to 128 letters, digits, underscores, dots and hyphens")
		}
		if other := seen[[2]string{s.Noun, s.ID}]; other != nil {
			s.Fault("id-repeated", "is also declared at "+other.Place, "give each an ID of its own")
		}
		seen[[2]string{s.Noun, s.ID}] = s
	}
	m.validateChanges()
	for _, t := range m.Tables {
		t.validate(m)
		t.validateTenant(m)
	}
	for _, e := range m.Entities {
		e.validate(m)
	}
	for _, p := range m.Patterns {
		p.validate(m)
	}
}

func (m *Model) sites() []*Site {
	all := []*Site{&m.Site}
	for _, t := range m.Tables {
		all = append(all, &t.Site)
	}
	for _, e := range m.Entities {
		all = append(all, &e.Site)
	}
	for _, p := range m.Patterns {
		all = append(all, &p.Site)
	}
	for _, d := range m.Data {
		all = append(all, &d.Site)
	}
	return all
}

// AllFaults returns the faults of the model and of all that it declares.
func (m *Model) AllFaults() design.Findings {
	var found design.Findings
	for _, s := range m.sites() {
		found = append(found, s.Faults...)
	}
	return found
}

func (m *Model) validateChanges() {
	for _, id := range m.Retired {
		if m.Entity(id) != nil {
			m.Fault(invalid, fmt.Sprintf("retires %q, which is still declared", id), "remove the entity's declaration, or the option")
		}
	}
	for _, r := range m.Reshapes {
		if len(r.To) == 0 || slices.ContainsFunc(r.To, func(id string) bool { return m.Entity(id) == nil }) {
			m.Fault(invalid, fmt.Sprintf("reshapes %s into %q, which must be declared entities", r.From, r.To), "declare them")
		}
	}
	for _, t := range m.Transforms {
		same := m.Transforms.Named(t.Name)
		if t.Name == "" || !slices.Equal(same.Inputs, t.Inputs) || !slices.Equal(same.Outputs, t.Outputs) {
			m.Fault(invalid, fmt.Sprintf("has a function named %q, which is no name or is taken", t.Name), "give each fill and reshape a name of its own")
		}
	}
}

func (t *Table) validate(m *Model) {
	entities := m.EntitiesOf(t.ID)
	switch {
	case len(t.Key) > 2:
		t.Fault("limit-key-attributes", "has more than one sort key attribute", "join the fields with a Template")
	case t.Key == nil && t.Existing:
		t.Fault(invalid, "exists already, and has no pinned key", "add ap.Key; or, to move its records to a table of Keyshift's, remove Existing")
	case t.Key != nil && t.Natural, len(t.Key) == 2 && t.NoSortKey:
		t.Fault(invalid, "has a pinned key, and an option that derives another", "remove NaturalKeys and NoSortKey, or Key")
	case t.Natural && len(entities) > 1:
		t.Fault(invalid, fmt.Sprintf("has natural keys and %d entities", len(entities)), "remove NaturalKeys, or give each entity a table")
	case t.Key == nil && len(entities) == 0:
		t.Fault(invalid, "has no entity", "declare one, or remove the table")
	}
	name := cmp.Or(t.Name, t.ID)
	if other := first(m.Tables, func(o *Table) bool { return cmp.Or(o.Name, o.ID) == name }); other.ID != t.ID {
		t.Fault("id-repeated", fmt.Sprintf("is named %s, as table %s is", name, other.ID), "give each a name of its own")
	}
	for i, x := range t.Indexes {
		if x.Name == "" {
			t.Fault("name-invalid", "pins an index with no name", "give it one")
		}
		if slices.ContainsFunc(t.Indexes[:i], func(y design.Index) bool { return y.Name == x.Name }) {
			t.Fault("id-repeated", fmt.Sprintf("pins two indexes named %q", x.Name), "give each a name of its own")
		}
	}
}

// Unknown records at s that the entity has no such field.
func (e *Entity) Unknown(s *Site, field string) {
	names := make([]string, len(e.Fields))
	for i, f := range e.Fields {
		names[i] = f.Name
	}
	s.Fault("field-unknown", fmt.Sprintf("names %q, which is no field of %s", field, e.ID), "use a stored name: "+strings.Join(names, ", "))
}

// known returns the named fields, and records at s those that the entity lacks.
func (e *Entity) known(s *Site, names ...string) []*design.Field {
	var fields []*design.Field
	for _, name := range names {
		if f := e.Field(name); f != nil {
			fields = append(fields, f)
		} else {
			e.Unknown(s, name)
		}
	}
	return fields
}

func (e *Entity) validate(m *Model) {
	if e.Table == "" {
		e.Fault(invalid, "has no table", "give it one from Model.Table")
	}
	for _, f := range e.known(&e.Site, e.Key...) {
		if f.Type == design.Document {
			e.Fault("field-type", fmt.Sprintf("has %q in its key, which is a list, map or set", f.Name), "key it by strings, numbers, times, booleans or bytes")
		}
	}
	e.known(&e.Site, slices.Concat(e.KeyOnly, e.Has, e.Sensitive)...)
	for _, f := range e.known(&e.Site, slices.Concat(e.Uniques...)...) {
		if f.Type == design.Document {
			e.Fault("field-type", fmt.Sprintf("is unique by %q, which is a list, map or set", f.Name), "name strings, numbers, times, booleans or bytes")
		}
	}
	validShards(&e.Site, e.Shards)
	e.validateJobs(m)
	e.validateChanges()
	for _, c := range append([]Copy{{Pins: e.Pins}}, e.Copies...) {
		e.validatePins(m.Table(e.Table), c.Pins)
	}
	for _, s := range e.Sentinels {
		e.validateSentinel(m.Entity(s.Entity), s)
	}
}

// validateSentinel checks that the templates make a whole key of the sentinel's entity, which may be nil.
func (e *Entity) validateSentinel(entity *Entity, s design.Sentinel) {
	if entity == nil || entity.Sentinels != nil {
		e.Fault(invalid, fmt.Sprintf("has a sentinel of %q, which must be another declared entity with no sentinel of its own", s.Entity), "give Sentinel the ID of such an entity")
		return
	}
	missing := slices.Clone(entity.Key)
	for _, t := range s.Fields {
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == t.Attribute })
		entity.known(&e.Site, t.Attribute)
		e.known(&e.Site, (&design.Path{Partition: []design.Template{t}}).Fields()...)
	}
	if len(missing) > 0 {
		e.Fault(invalid, fmt.Sprintf("gives its sentinel %s no value for the key fields %q", s.Entity, missing), "give Sentinel a Template for each")
	}
}

func validShards(s *Site, n int) {
	if n < 0 || n > MaxShards {
		s.Fault(invalid, fmt.Sprintf("has %d shards", n), fmt.Sprintf("use 1 to %d", MaxShards))
	}
}

// validateJobs checks the fields that hold the version, the timestamps and the expiry.
func (e *Entity) validateJobs(m *Model) {
	job := func(name, job, fix string, types ...design.Type) {
		if name == "" {
			return
		}
		for _, f := range e.known(&e.Site, name) {
			if !slices.Contains(types, f.Type) {
				e.Fault("field-type", fmt.Sprintf("has %q as its %s, but stores it as %s", name, job, f.Type), fix)
			}
		}
	}
	job(e.Version, "version", "use an integer", design.Number)
	job(e.Created, "creation time", "use a time.Time", design.Time, design.String, design.Number)
	job(e.Updated, "update time", "use a time.Time", design.Time, design.String, design.Number)
	job(e.Expiry, "expiry", "use epoch seconds: an int64, or a time.Time with the option unixtime", design.Number)
	if f := e.Field(e.Expiry); f != nil && f.Type == design.Number && f.Format.OfTime() {
		e.Fault("field-type", fmt.Sprintf("has %q as its expiry, in a unit that DynamoDB would read as seconds", f.Name), "give it the option unixtime")
	}
	for _, name := range []string{e.Version, e.Updated} {
		if slices.Contains(e.Key, name) {
			e.Fault(invalid, fmt.Sprintf("has %q in its key, which every write changes", name), "take it out of the key")
		}
	}
	for _, name := range e.Sensitive {
		if name == e.Version || name == e.Expiry {
			e.Fault(invalid, fmt.Sprintf("marks %q as sensitive, and a masked version or expiry would break its records", name), "take it out of Sensitive")
		}
	}
	e.validateExpiry(m)
}

// validateExpiry compares the entity with the others of its table, which has one time to live for all.
func (e *Entity) validateExpiry(m *Model) {
	other := first(m.Entities, func(o *Entity) bool { return o.Table == e.Table && o.Expiry != "" })
	if other == nil || e.Expiry == other.Expiry {
		return
	}
	if f := e.Field(other.Expiry); e.Expiry != "" {
		e.Fault("expiry-conflict", fmt.Sprintf("expires by %q, and %s by %q, but a table has one such attribute", e.Expiry, other.ID, other.Expiry), "give both one stored name")
	} else if f != nil && f.Type == design.Number {
		e.Fault("expiry-conflict", fmt.Sprintf("has the number %q, by which DynamoDB would delete it, since %s expires by that", f.Name, other.ID), "declare it as the Expiry, or store it under another name")
	}
}

func (e *Entity) validateChanges() {
	for i, f := range e.Fields {
		if e.Field(f.Name) != &e.Fields[i] {
			e.Fault("id-repeated", fmt.Sprintf("stores two fields as %q", f.Name), "give each a dynamodbav name of its own")
		}
		for _, was := range f.Was {
			if e.Field(was) != nil || slices.Contains(e.Dropped, was) {
				e.Fault(invalid, fmt.Sprintf("renames %q, and also has or drops a field of that name", was), "use the old name for nothing else")
			}
		}
	}
	for _, name := range e.Dropped {
		if e.Field(name) != nil {
			e.Fault(invalid, fmt.Sprintf("drops %q, which is still a field", name), "take it out of the struct")
		}
	}
	for _, fill := range e.Fills {
		if len(fill.Outputs) == 0 {
			e.Fault(invalid, fmt.Sprintf("has the fill %q, which sets nothing", fill.Name), "make it with design.NewFill and a struct of outputs")
		}
	}
}

func (e *Entity) validatePins(t *Table, pins Pins) {
	attributes := slices.Clone(t.Key)
	for _, x := range t.Indexes {
		attributes = append(attributes, x.Keys()...)
	}
	for _, name := range sortedKeys(pins.Templates) {
		if !slices.ContainsFunc(attributes, func(a design.Attribute) bool { return a.Name == name }) {
			e.Fault("template-invalid", fmt.Sprintf("has a template for %q, which is no pinned key attribute of table %s", name, t.ID), "name it in the table's Key, GSI, LSI or Index")
		}
		parts := pins.Templates[name]
		for i, part := range parts {
			if part.Field != "" {
				e.known(&e.Site, part.Field)
			}
			if open := part.Shards > 0 || slices.Contains([]design.Encoding{design.Text, design.LowerCase, design.UpperCase}, part.Encoding); open && i+1 < len(parts) && parts[i+1].Literal == "" {
				e.Fault("template-invalid", fmt.Sprintf("has two values in a row in its template for %q, so nothing tells where the first ends", name), "put text between them, or give the first a width")
			}
		}
	}
	for _, name := range sortedKeys(pins.Sparse) {
		if !slices.ContainsFunc(t.Indexes, func(x design.Index) bool { return x.Name == name }) {
			e.Fault(invalid, fmt.Sprintf("is sparse in %q, which is no pinned index of table %s", name, t.ID), "pin the index")
		}
		e.validateConditions(&e.Site, pins.Sparse[name])
	}
}

func (e *Entity) validateConditions(s *Site, when []design.Condition) {
	for i, c := range when {
		contrary := func(o design.Condition) bool {
			return o.Field == c.Field && o != c && o.Equals.Type != "" && c.Equals.Type != ""
		}
		if slices.ContainsFunc(when[:i], contrary) {
			s.Fault("condition-invalid", fmt.Sprintf("needs %q to have two values at once, so it finds nothing", c.Field), "declare a pattern for each value, or make the field a parameter")
		}
		for _, f := range e.known(s, c.Field) {
			if c.Equals != (design.Value{}) && c.Equals.Type != f.Type.Stored() {
				s.Fault("field-type", fmt.Sprintf("compares %q with %s, but %s stores it as %s", f.Name, c.Equals, e.ID, f.Type), "give Where a value of the field's type")
			}
		}
	}
}
