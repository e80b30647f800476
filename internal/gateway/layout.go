package gateway

import (
	"context"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/spoken"
)

// layout relates the spoken layout to one version of the route.
type layout struct {
	version int64
	routed  *codec.Codec
	frozen  bool
	lease   time.Duration
	// tables holds the tables of the model, by physical name.
	tables map[string]*table
	// upcoming holds, in quotes, the attributes that later steps of the history add to items.
	upcoming [][]byte
}

// table is one table of the model.
type table struct {
	name string
	// inStatement finds the name in PartiQL, unless it is part of a longer one. A dot may lead to an index, and "--" to a comment.
	inStatement *regexp.Regexp
	// spoken is the table as the programs know it, and nil if they do not. routed is the same in the route's design.
	spoken, routed *design.Table
	// refusal, if not nil, answers every request.
	refusal error
	// plainWrites says that DynamoDB can take a write as it is, and plainReads that it holds nothing to hide.
	plainWrites, plainReads bool

	// forms holds the kinds of item that the programs know, by their form in the route's design.
	forms map[*codec.Form]*form
	// lostIndexes lists the indexes that no longer hold all that the programs expect.
	lostIndexes []string
}

// form is a kind of item that the programs know.
type form struct {
	spoken, routed *codec.Form
	// hidden lists the attributes of its stored items that belong to another layout.
	hidden []string
	// plain says that a program writes all that the route needs of such a record.
	plain bool
	// twins lists the fields of the route's design that are stored twice, as an Alias too, during a rename or a conversion.
	twins []design.Field
	fills design.Transforms
}

// layoutOf returns the layout under a view.
func (g *Gateway) layoutOf(ctx context.Context, view *ledger.View) (*layout, error) {
	if l := g.layout.Load(); l != nil && l.version == view.Version && l.routed == view.Codec && l.frozen == view.Frozen {
		return l, nil
	}
	l := &layout{version: view.Version, routed: view.Codec, frozen: view.Frozen, lease: view.Lease, tables: map[string]*table{}}
	// Until an abort is done, items have attributes that only the step's own design knows.
	aborted := view.Codec
	if open := view.Open; open != nil && open.Phase == ledger.Undo {
		d, err := g.ledger.Design(ctx, open.Target)
		if err == nil {
			aborted, err = codec.Compile(d)
		}
		if err != nil {
			return nil, err
		}
	}
	designs := []*design.Design{view.Codec.Design, g.spoken.Design}
	for _, step := range g.config.History {
		designs = append(designs, &step.Design)
	}
	for _, d := range designs {
		for i := range d.Tables {
			if name := g.config.Stage.TableName(&d.Tables[i]); l.tables[name] == nil {
				l.tables[name] = g.newTable(view, aborted, name, d.Tables[i].Name)
			}
		}
	}
	for _, step := range g.config.History[min(view.Step, len(g.config.History)):] {
		later, err := codec.Compile(&step.Design)
		if err != nil {
			return nil, err
		}
		l.expect(later)
	}
	g.layout.Store(l)
	return l, nil
}

// expect adds the attributes that a later design would hide to upcoming.
func (l *layout) expect(later *codec.Codec) {
	for _, t := range l.tables {
		for _, f := range t.forms {
			for _, name := range addedBy(later, f.spoken) {
				l.upcoming = append(l.upcoming, []byte(strconv.Quote(name)+":"))
			}
		}
	}
	slices.SortFunc(l.upcoming, slices.Compare)
	l.upcoming = slices.CompactFunc(l.upcoming, slices.Equal)
}

// addedBy returns the attributes that a later design gives a form's items where they are.
func addedBy(later *codec.Codec, own *codec.Form) []string {
	if e := later.Entity(own.Entity.ID); e != nil && e.Layout.Table == own.Table.Name {
		return hiddenIn(e.Forms[0], own)
	}
	return nil
}

// ready returns the last step whose layout is complete and verified.
func ready(route ledger.Route) int {
	if open := route.Open; open != nil && open.Phase == ledger.Ready && !route.Mirror {
		return open.Step
	}
	return route.Step
}

func (g *Gateway) newTable(view *ledger.View, aborted *codec.Codec, physical, name string) *table {
	speaks := g.config.Speaks
	t := &table{name: physical, routed: view.Codec.Design.Table(name), forms: map[*codec.Form]*form{}}
	t.inStatement = regexp.MustCompile(`(^|[^\w-])` + regexp.QuoteMeta(physical) + `($|[^\w-]|--)`)
	if len(g.spoken.Forms(name)) == 0 {
		t.refusal = refuse("the table %s is not in the layout of step %d, which this gateway speaks", physical, speaks)
		return t
	}
	t.spoken = g.spoken.Design.Table(name)
	for _, own := range g.spoken.Forms(name) {
		routed := view.Codec.Entity(own.Entity.ID)
		var stored *design.Layout
		if routed != nil {
			stored = spoken.Layout(routed.Entity, own.Entity.Entity)
		}
		switch {
		case speaks > ready(view.Route) && (stored == nil || routed.Pending || !reflect.DeepEqual(routed.Entity, own.Entity.Entity)):
			t.refusal = refuse("the layout of step %d is not ready in %s: run `migrate up`, and send the program's requests when that step is verified", speaks, physical)
			return t
		case stored == nil:
			t.refusal = refuse("%s no longer keeps %s as step %d has it: the program must use a later step's layout", physical, own.Entity.ID, speaks)
			return t
		}
		t.lostIndexes = append(t.lostIndexes, spoken.LostIndexes(stored, own.Entity.Entity)...)
		for _, f := range routed.Forms {
			if f.Layout == stored && f.Copy.ID == own.Copy.ID {
				// Under a mirror a write must be held during the freeze, which only the engine does.
				plain := !view.Mirror && !view.Frozen && view.Codec.Design.Regrouping(routed.ID) == nil && isPlain(routed, own.Entity)
				hidden := hiddenIn(f, own)
				if aborted != view.Codec {
					left := slices.DeleteFunc(addedBy(aborted, own), func(name string) bool { return slices.Contains(hidden, name) })
					hidden, plain = append(hidden, left...), plain && len(left) == 0
				}
				t.forms[f] = &form{spoken: own, routed: f, hidden: hidden, plain: plain, twins: twinsIn(routed), fills: g.config.Transforms}
			}
		}
	}
	t.plainWrites, t.plainReads = true, len(t.lostIndexes) == 0
	for _, routed := range view.Codec.Forms(name) {
		f := t.forms[routed]
		if f == nil {
			t.plainReads, t.plainWrites = false, t.plainWrites && !routed.Shared
			continue
		}
		t.plainWrites = t.plainWrites && f.plain
		// Once no step is open, the attributes that a contract step removed are gone.
		t.plainReads = t.plainReads && !slices.ContainsFunc(f.hidden, func(name string) bool {
			return !isMark(name) && (view.Open != nil || !slices.Contains(routed.Entity.Removed, name))
		})
	}
	return t
}

// isMark reports whether an attribute is one of Keyshift's own, which few items have.
func isMark(name string) bool { return name == codec.BypassMark || name == codec.OwnerAttribute }

// markPrefix is in the JSON of any item that has a mark.
var markPrefix = []byte(`"keyshift:`)

// withoutMarks takes the marks out of the items that the reply to a write or to PartiQL holds.
func withoutMarks(body jsontext.Value) jsontext.Value {
	members, err := wire.Decode[map[string]jsontext.Value](body)
	if err != nil {
		return body
	}
	for name, v := range *members {
		switch {
		case isMark(name):
			delete(*members, name)
		case name == "Attributes", name == "Item":
			(*members)[name] = withoutMarks(v)
		case name == "CancellationReasons", name == "Items", name == "Responses":
			if list, err := wire.Decode[[]jsontext.Value](v); err == nil {
				for i, element := range *list {
					(*list)[i] = withoutMarks(element)
				}
				(*members)[name] = wire.Encode(list)
			}
		}
	}
	return wire.Encode(members)
}

// hiddenIn returns the attributes of a stored form's items that exist only for another layout than own.
func hiddenIn(stored, own *codec.Form) []string {
	names := append(slices.Clone(stored.Derived()), codec.BypassMark)
	for _, f := range stored.Entity.Fields {
		if f.Alias != "" {
			names = append(names, f.Name)
		}
	}
	for _, kept := range stored.Entity.Kept {
		names = append(names, kept.Keep.Mark)
	}
	for _, fill := range stored.Entity.Fills {
		if fill.Kind != design.Default {
			for _, name := range fill.Written() {
				names = append(names, stored.Entity.Current(name))
			}
		}
	}
	known := slices.Concat(spoken.Fields(own.Entity.Entity), own.Derived())
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !isMark(name) && slices.Contains(known, name) })
}

func twinsIn(e *codec.EntityCodec) []design.Field {
	twins := slices.DeleteFunc(slices.Clone(e.Fields), func(f design.Field) bool { return f.Alias == "" })
	for _, f := range e.Fills {
		if f.Kind == design.Converted {
			twins = append(twins, design.Field{Name: e.Current(f.Outputs[0]), Alias: e.Current(f.Inputs[0])})
		}
	}
	return twins
}

// isPlain reports whether a record is one item, all of which a program that speaks own writes itself.
func isPlain(routed, own *codec.EntityCodec) bool {
	if len(routed.Forms) > 1 || routed.Kept != nil || len(routed.Sentinels) > len(own.Sentinels) {
		return false
	}
	if slices.ContainsFunc(routed.Fills, func(f design.Fill) bool { return f.Kind != design.Default || !slices.ContainsFunc(own.Fills, f.Is) }) ||
		slices.ContainsFunc(routed.Fields, func(f design.Field) bool { return f.Alias != "" }) {
		return false
	}
	if slices.ContainsFunc(hiddenIn(routed.Forms[0], own.Forms[0]), func(name string) bool { return !isMark(name) && !slices.Contains(routed.Removed, name) }) {
		return false
	}
	// An index may list the entity by key attributes that its items had already.
	if slices.ContainsFunc(routed.Layout.Copies[0].Paths, func(p design.Path) bool {
		return own.Layout.Copies[0].Path(p.Index) == nil && slices.ContainsFunc(p.Templates(), func(t design.Template) bool { return !t.Natural() })
	}) {
		return false
	}
	// Whatever else an entity may say, such as that it is pending or keeps other records, needs the engine.
	rest := *routed.Entity
	rest.ID, rest.Fields, rest.Layout, rest.Fills, rest.Sentinels = "", nil, design.Layout{}, nil, nil
	rest.Version, rest.Created, rest.Updated, rest.Expiry, rest.Removed, rest.Replaced, rest.Dormant = "", "", "", "", nil, nil, nil
	return reflect.ValueOf(rest).IsZero()
}

// formsAt returns the forms of the route's design whose items can have a key.
func (l *layout) formsAt(t *table, key design.Item) (forms []*codec.Form) {
	for _, f := range l.routed.Forms(t.routed.Name) {
		probe, identity := t.routed.Key(key), f.Identity()
		maps.Copy(probe, identity.Equal)
		for _, name := range identity.Has {
			if probe[name] == nil {
				probe[name] = key[t.routed.Partition.Name]
			}
		}
		if f.Matches(probe) {
			forms = append(forms, f)
		}
	}
	return forms
}

// show changes a stored item to what the spoken layout would hold. Unless whole, it is an index's part of one.
// It returns nil for an item of another layout. t is nil for a table outside the model.
func (l *layout) show(t *table, item design.Item, whole bool) design.Item {
	if t == nil || item == nil {
		return item
	}
	var forms []*codec.Form
	if f, err := l.routed.Identify(t.routed.Name, item); err == nil {
		forms = []*codec.Form{f}
	} else {
		forms = l.formsAt(t, item) // An index need not project the attributes that tell forms apart.
	}
	known := len(forms) == 0
	for _, routed := range forms {
		if f := t.forms[routed]; f != nil {
			if whole {
				item = f.current(item)
			}
			known, item = true, f.show(item)
		}
	}
	if !known {
		return nil
	}
	return item
}

// current returns a stored item with both of each pair of twins as a store would read them. They disagree only if a
// foreign writer has changed one. Writes leave that value as evidence, so it must not hide a later write of the other.
func (f *form) current(item design.Item) design.Item {
	if len(f.twins) == 0 {
		return item
	}
	record, err := f.routed.Decode(item)
	if err == nil {
		record, _, err = f.fills.Fill(f.routed.Entity.Entity, record)
	}
	if err != nil {
		return item // The program must see such an item to correct it.
	}
	item = maps.Clone(item)
	for _, twin := range f.twins {
		if item[twin.Name] != nil || item[twin.Alias] != nil {
			ddb.Assign(item, twin.Name, record[twin.Name])
			ddb.Assign(item, twin.Alias, record[f.routed.Entity.Current(twin.Alias)])
		}
	}
	return item
}

// show returns a copy of an item of the form, without its hidden attributes.
func (f *form) show(item design.Item) design.Item {
	item = maps.Clone(item)
	for _, name := range f.hidden {
		delete(item, name)
	}
	return item
}
