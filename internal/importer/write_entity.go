package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// goEntity is an entity with its names in Go.
type goEntity struct {
	*entity
	record, variable string
	// members gives the name of each field.
	members map[string]string
}

// spelledOut gives Go names to the timestamps of DynamoDB-Toolbox.
var spelledOut = map[string]string{"_ct": "Created", "_md": "Modified"}

func (w *writer) entity(table string, e *entity, d *design.Design, frozen *design.Entity) {
	record := exported(e.label)
	if w.names[record] {
		record += "Record"
	}
	g := &goEntity{entity: e, record: w.names.take(record), members: map[string]string{}}
	key := w.names.take(g.record + "Key")
	g.variable = w.names.take(plural(g.record))
	// The key's fields come first, then those of the indexes.
	var names []string
	for _, p := range e.paths() {
		names = appendNew(names, p.Fields()...)
	}
	for _, f := range e.fields {
		names = appendNew(names, f.Name)
	}
	members := scope{}
	for _, name := range names {
		g.members[name] = members.take(cmp.Or(spelledOut[name], exported(name)))
	}
	w.result.Entities = append(w.result.Entities, frozen.ID)

	w.printf("\n// %s is a record of %s.\n", g.record, table)
	e.todo = slices.Concat(e.todo, e.combined(), e.unvaried())
	w.printf("type %s struct {\n", g.record)
	for _, name := range names {
		if f := e.field(name); f.todo != "" {
			e.todo = append(e.todo, fmt.Sprintf("the field %q: %s", name, f.todo))
		}
		w.printf("%s\n", w.member(g, name, true))
	}
	w.printf("}\n\n// %s identifies one %s.\ntype %[1]s %[3]s\n", key, g.record, w.structOf(g, frozen.Layout.Key, false))
	var patterns strings.Builder
	served, unserved := e.queries(d)
	for _, q := range served {
		patterns.WriteString(w.pattern(g, q))
	}
	for _, index := range unserved {
		e.todo = append(e.todo, index+" has no pattern, since it does not project the attributes that identify this entity's items.")
	}
	w.printf("\n// The declarations of %s.\nvar (\n%s = ap.NewEntity[%[1]s, %[3]s](%s, %q%s)\n\n%s)\n", g.record, g.variable, key, table, frozen.ID, w.options(e, frozen), &patterns)
}

func (w *writer) member(g *goEntity, name string, record bool) string {
	f := g.field(name)
	if i := strings.IndexByte(f.goType, '.'); i >= 0 {
		w.imports[strings.TrimLeft(f.goType[:i+1], "[]")] = true
	}
	return g.members[name] + " " + f.declaration(record)
}

func (w *writer) structOf(g *goEntity, names []string, record bool) string {
	lines := []string{"struct {"}
	for _, name := range names {
		lines = append(lines, w.member(g, name, record))
	}
	return strings.Join(lines, "\n") + "\n}"
}

// options returns the entity's options, each on a line of its own.
func (w *writer) options(e *entity, frozen *design.Entity) string {
	var all []string
	add := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	for _, a := range e.KeyAttributes() {
		if parts := e.templates[a.Name]; parts != nil {
			add("ap.Template(%q, %q)", a.Name, decl.FormatTemplate(parts))
		}
	}
	l := frozen.Layout
	if partition := l.Copies[0].Paths[0].PartitionFields(); len(partition) != min(1, len(l.Key)) {
		add("ap.PartitionBy(%s)", quoted(partition))
	}
	if l.KeyOnly != nil {
		add("ap.KeyOnly(%s)", quoted(l.KeyOnly))
	}
	for _, name := range slices.Sorted(maps.Keys(e.constants)) {
		add("ap.Mark(%q, %s)", name, e.constants[name])
	}
	if e.has != nil {
		add("ap.Has(%s)", quoted(e.has))
	}
	for _, index := range slices.Sorted(maps.Keys(e.sparse)) {
		add("ap.Sparse(%q%s)", index, conditions(e.sparse[index]))
	}
	if f := e.field(e.Expiry); f != nil && f.Type == design.Number {
		add("ap.Expiry(%q)", f.Name)
	}
	if e.created != "" {
		add("ap.Created(%q)", e.created)
	}
	if e.updated != "" {
		add("ap.Updated(%q)", e.updated)
	}
	for _, f := range where(e.fields, func(f *field) bool { return f.computed != "" }) {
		w.imports["design."] = true
		add("ap.Computed(%s)", f.computed)
	}
	for _, s := range e.sentinels {
		args := []string{strconv.Quote(s.entity.id)}
		for _, t := range s.fields {
			args = append(args, fmt.Sprintf("ap.Template(%q, %q)", t.Attribute, decl.FormatTemplate(t.Parts)))
		}
		add("ap.Sentinel(%s)", strings.Join(args, ", "))
	}
	for _, text := range e.todo {
		add("ap.TODO(%s)", w.todo(e.id, text))
	}
	for _, question := range e.questions() {
		add("// TODO: answer this question, and delete it.\nap.Undecided(%s)", w.todo(e.id, question))
	}
	if all == nil {
		return ""
	}
	return ",\n" + strings.Join(all, ",\n") + ",\n"
}

func conditions(when []design.Condition) (text string) {
	for _, c := range when {
		if c.Equals == (design.Value{}) {
			text += fmt.Sprintf(", ap.Present(%q)", c.Field)
		} else {
			text += fmt.Sprintf(", ap.Where(%q, %s)", c.Field, c.Equals)
		}
	}
	return text
}

// pattern writes the types that a query needs, and returns its declaration.
func (w *writer) pattern(g *goEntity, q design.Query) string {
	var by []string
	for _, name := range q.Equal {
		by = append(by, g.members[name])
	}
	name, parameters := "All"+g.variable, "ap.All"
	if by != nil {
		suffix := "By" + strings.Join(by, "And")
		name, parameters = g.variable+suffix, w.parameterType(suffix, w.structOf(g, q.Equal, false))
	}
	bounds, options := "ap.Unordered", conditions(q.Members[0].When)
	if q.Order != nil {
		bounds, options = g.field(q.Order[0]).goType, fmt.Sprintf(", ap.OrderBy(%q)%s", q.Order[0], options)
		if w.names[name] {
			name += "In" + g.members[q.Order[0]] + "Order"
		}
	}
	name = w.names.take(name)
	constructor := "ap.NewQuery["
	if q.Attributes != nil {
		view := w.names.take(name + "View")
		w.printf("\n// %s is what the index of %s projects.\ntype %[1]s %[3]s\n", view, name, w.structOf(g, q.Attributes, true))
		constructor = "ap.NewView[" + view + ", "
	}
	id := w.patterns.take(slug(name, "_", "query"))
	w.result.Patterns = append(w.result.Patterns, id)
	return fmt.Sprintf("%s = %s%s, %s](%s, %q%s)\n", name, constructor, parameters, bounds, g.variable, id, options)
}

// parameterType declares a struct of parameters, once for all patterns that take it.
func (w *writer) parameterType(wanted, definition string) string {
	if w.parameters[definition] == "" {
		w.parameters[definition] = w.names.take(wanted)
		w.printf("\n// %s selects records.\ntype %[1]s %s\n", w.parameters[definition], definition)
	}
	return w.parameters[definition]
}
