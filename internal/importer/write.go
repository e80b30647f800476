package importer

import (
	"fmt"
	"go/format"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// writer builds the Go file. So that no name in the source can become code, such text reaches the file
// only as a quoted string, or through [exported] or [slug].
type writer struct {
	body   strings.Builder
	result Result
	// names holds the file's identifiers, and the others the IDs of each kind.
	names, tables, entities, patterns scope
	// parameters gives the name of each struct of parameters, by its fields.
	parameters map[string]string
	imports    map[string]bool
}

func newWriter() *writer {
	return &writer{
		// The rest of a project's package declares History and Stages.
		names: scope{"Model": true, "History": true, "Stages": true}, tables: scope{}, entities: scope{}, patterns: scope{},
		parameters: map[string]string{}, imports: map[string]bool{},
		result: Result{Patterns: []string{}, Todo: []string{}},
	}
}

func (w *writer) printf(format string, args ...any) { fmt.Fprintf(&w.body, format, args...) }

// todo records what could not be inferred, and returns it as a Go string.
func (w *writer) todo(subject, text string) string {
	w.result.Todo = append(w.result.Todo, subject+": "+text)
	return goString(text)
}

// goString quotes text, with backquotes if that saves escapes.
func goString(text string) string {
	if strings.Contains(text, `"`) && strconv.CanBackquote(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}

func (w *writer) file(packageName, model string) (*Result, error) {
	var b strings.Builder
	fmt.Fprintf(&b, "// Package %[1]s declares what the application stores, and how it reads it. Its keys\n"+
		"// are pinned to the layout that the tables have. After a change here, run\n// `go tool migrate new NAME`.\npackage %[1]s\n\nimport (\n", packageName)
	for _, i := range [][2]string{
		{"time.", "\"time\"\n\n"},
		{"attributevalue.", "\"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue\"\n\n"},
		{"ap.", "ap \"github.com/keyshift-dev/keyshift/access-patterns\"\n"},
		{"design.", "\"github.com/keyshift-dev/keyshift/design\"\n"},
	} {
		if w.imports[i[0]] || i[0] == "ap." {
			b.WriteString(i[1])
		}
	}
	fmt.Fprintf(&b, ")\n\n// Model holds the declarations. Its name is frozen, and names each stage's ledger.\nvar Model = ap.NewModel(%q)\n%s", model, &w.body)
	text, err := format.Source([]byte(b.String()))
	if err != nil {
		return nil, fmt.Errorf("format the declarations: %w", err)
	}
	w.result.Go = string(text)
	return &w.result, nil
}

var validID = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

func (w *writer) table(t *Table, entities []*entity) error {
	d := t.designWith()
	for _, e := range entities {
		e.id = w.entities.take(slug(e.label, "_", "item"))
		d.Entities = append(d.Entities, e.frozen(e.id))
	}
	if _, err := codec.Compile(d); err != nil {
		return fmt.Errorf("no declaration fits table %s: import its description alone: %w", t.Name, err)
	}
	w.result.Tables, w.result.Samples = append(w.result.Tables, t.Name), w.result.Samples+len(t.samples)
	variable := w.declareTable(t)
	for i, e := range entities {
		w.entity(variable, e, d, &d.Entities[i])
	}
	return nil
}

func (w *writer) declareTable(t *Table) (variable string) {
	id, options := t.Name, "ap.Existing()"
	if !validID.MatchString(id) {
		id, options = slug(id, "_", "table"), fmt.Sprintf("ap.Named(%q), %s", t.Name, options)
	}
	variable = w.names.take(unexported(exported(t.Name)) + "Table")
	w.printf("\n// %s belongs to another stack. Without Existing, Keyshift's stack would make it.\n", variable)
	if len(t.samples) == 0 {
		t.todo = append(t.todo, "there are no sample items, so the table is taken to hold one entity with plain keys. Import it with --table or --items to infer more.")
	}
	w.printf("var %s = Model.Table(%q, %s,\nap.Key(%s),\n", variable, w.tables.take(id), options, attributes(t.Primary().Keys()))
	for _, x := range t.Indexes {
		w.printf("%s,\n", w.index(x))
	}
	for _, text := range t.todo {
		w.printf("ap.TableTODO(%s),\n", w.todo("table "+id, text))
	}
	w.printf(")\n")
	return variable
}

func attributes(keys []design.Attribute) string {
	var all []string
	for _, a := range keys {
		all = append(all, fmt.Sprintf("ap.%s(%q)", a.Type, a.Name))
	}
	return strings.Join(all, ", ")
}

func quoted(names []string) string {
	var all []string
	for _, name := range names {
		all = append(all, strconv.Quote(name))
	}
	return strings.Join(all, ", ")
}

func (w *writer) index(x design.Index) string {
	switch all := x.Projection == design.ProjectAll; {
	case all && x.Local && len(x.Sort) == 1:
		return fmt.Sprintf("ap.LSI(%q, %s)", x.Name, attributes(x.Sort))
	case all && !x.Local && len(x.Partition) == 1:
		return fmt.Sprintf("ap.GSI(%q, %s)", x.Name, attributes(x.Keys()))
	}
	w.imports["design."] = true
	text := fmt.Sprintf("ap.Index(design.Index{\nName: %q,\n", x.Name)
	if x.Local {
		text += "Local: true,\n"
	} else {
		text += "Partition: []design.Attribute{" + attributes(x.Partition) + "},\n"
	}
	if len(x.Sort) > 0 {
		text += "Sort: []design.Attribute{" + attributes(x.Sort) + "},\n"
	}
	if len(x.Include) > 0 {
		text += "Include: []string{" + quoted(x.Include) + "},\n"
	} else if x.Projection != design.ProjectAll {
		text += "Projection: design.ProjectKeys,\n"
	}
	return text + "})"
}
