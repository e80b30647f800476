package steps

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// describe sets the Changes of the steps that are about to follow a history. The sentences are
// frozen with the steps.
func describe(m *decl.Model, h design.History, added []design.Step) {
	from := Head(h)
	for i := range added {
		s := &added[i]
		w := words{from: from, to: &s.Design}
		if s.Supersedes != 0 {
			w.say("Supersedes step %d: a stage that has not applied it skips its data.", s.Supersedes)
			w.tables()
			w.from = Head(h[:s.Supersedes-1])
		} else {
			w.tables()
		}
		for _, r := range s.Reshapes {
			w.say("Turn each %s into %s by the function %q, through a mirror.", r.From, list(r.To), r.Name)
		}
		w.regroupings()
		w.entities()
		if s.Contract && i == 0 {
			w.endMoves(h)
		}
		w.patterns(m)
		s.Changes, from = w.lines, &s.Design
	}
}

// words collects the sentences about the difference between two designs.
type words struct {
	from, to *design.Design
	lines    []string
}

func (w *words) say(format string, args ...any) {
	w.lines = append(w.lines, fmt.Sprintf(format, args...))
}

func list(names []string) string { return english.WordSeries(names, "and") }

func keyOf(x *design.Index) string {
	var names []string
	for _, a := range x.Keys() {
		names = append(names, fmt.Sprintf("%s (%s)", a.Name, a.Type))
	}
	return list(names)
}

func templatesOf(p *design.Path) string {
	var all []string
	for _, t := range p.Templates() {
		if t.Natural() {
			all = append(all, t.Attribute)
		} else {
			all = append(all, t.Attribute+" = "+t.String())
		}
	}
	return list(all)
}

func (w *words) tables() {
	for i := range w.to.Tables {
		t := &w.to.Tables[i]
		was := w.from.Table(t.Name)
		if was == nil {
			verb := "Create"
			if t.Existing {
				verb = "Use the existing"
			}
			w.say("%s table %s, keyed by %s.", verb, t.Name, keyOf(t.Primary()))
			was = &design.Table{ID: t.ID, NoStream: t.NoStream, Existing: t.Existing}
		}
		w.indexes(was, t)
		w.settings(was, t)
	}
	for _, t := range w.from.Tables {
		if w.to.Table(t.Name) == nil {
			w.say("Stop using table %s. It is retained, and costs storage until you delete it.", t.Name)
		}
	}
}

func (w *words) indexes(was, t *design.Table) {
	for _, x := range t.Indexes {
		if was.Index(x.Name) != nil {
			continue
		}
		kind, holds := "GSI", "all attributes"
		if x.Local {
			kind = "LSI"
		}
		if x.Projection != design.ProjectAll {
			holds = list(append([]string{"the keys"}, x.Include...))
		}
		format := "Add the %s %s to %s, keyed by %s, with %s."
		if t.Existing && w.from.Table(t.Name) == nil {
			format = "Use the %s %s of %s, keyed by %s, with %s."
		}
		w.say(format, kind, x.Name, t.Name, keyOf(&x), holds)
	}
	for _, x := range was.Indexes {
		if t.Index(x.Name) == nil {
			w.say("Delete the GSI %s of %s.", x.Name, t.Name)
		}
	}
}

func (w *words) settings(was, t *design.Table) {
	change := func(changed, now bool, on, off string) {
		if changed && now {
			w.say(on, t.Name)
		} else if changed {
			w.say(off, t.Name)
		}
	}
	change(was.NoStream != t.NoStream, t.NoStream, "Turn off the stream of %s.", "Turn on the stream of %s.")
	change(was.Existing != t.Existing, t.Existing, "Leave table %s to another stack.", "Take table %s into this stack: import it with `cdk import` first.")
	if was.ID != t.ID {
		w.say("Know table %s as %s.", t.Name, t.ID)
	}
	if was.Expiry != t.Expiry && t.Expiry != "" {
		w.say("Let DynamoDB delete the items of %s that have expired by %s.", t.Name, t.Expiry)
	} else if was.Expiry != t.Expiry {
		w.say("Turn off expiry in %s. DynamoDB allows the next such change an hour later.", t.Name)
	}
}

func (w *words) entities() {
	for i := range w.to.Entities {
		e := &w.to.Entities[i]
		was := w.from.Entity(e.ID)
		switch {
		case was == nil:
			w.say("Store %s in %s as %s.", e.ID, e.Layout.Table, templatesOf(&e.Layout.Copies[0].Paths[0]))
			w.cells(e, &design.Layout{}, "")
			w.sentinels(new(design.Entity), e)
			continue
		case e.Retired && !was.Retired && w.to.Regrouping(e.ID) == nil:
			w.say("Stop serving %s. Its items stay until a contract step deletes them.", e.ID)
		case was.Retired && !e.Retired:
			w.say("Serve %s again.", e.ID)
		}
		w.fields(was, e)
		w.sentinels(was, e)
		if was.Layout.Generation == e.Layout.Generation {
			w.cells(e, &was.Layout, " This reads every record, and writes those that gain keys.")
			continue
		}
		where := "from " + was.Layout.Table + " to " + e.Layout.Table
		if was.Layout.Table == e.Layout.Table {
			where = "to new keys in " + e.Layout.Table
		}
		w.say("Move %s %s as %s. This copies and verifies every record, and writes go to both sides until a contract step.",
			e.ID, where, templatesOf(&e.Layout.Copies[0].Paths[0]))
		w.cells(e, &design.Layout{}, "")
	}
	for _, e := range w.from.Entities {
		if w.to.Entity(e.ID) == nil && w.to.Table(e.Layout.Table) != nil {
			w.say("Delete every %s from %s.", e.ID, e.Layout.Table)
		}
	}
}

// cells describes the copies and index entries that an entity gains and loses. cost is added to
// each sentence about a gain.
func (w *words) cells(e *design.Entity, was *design.Layout, cost string) {
	for i, c := range e.Layout.Copies {
		old := was.Copy(c.ID)
		if old == nil {
			if old = new(design.Copy); i > 0 {
				w.say("Keep a copy of each %s as %s, written with it in a transaction.%s", e.ID, templatesOf(&c.Paths[0]), cost)
			}
		}
		for _, p := range c.Paths[1:] {
			if old.Path(p.Index) == nil {
				w.say("List %s%s in %s by %s.%s", e.ID, conditionsOf(&p), p.Index, templatesOf(&p), cost)
			}
		}
		for _, p := range old.Paths {
			if c.Path(p.Index) == nil {
				w.say("Take %s out of %s.", e.ID, p.Index)
			}
		}
	}
	for _, c := range was.Copies {
		if e.Layout.Copy(c.ID) == nil {
			w.say("Delete the copies of %s that are keyed as %s.", e.ID, templatesOf(&c.Paths[0]))
		}
	}
}

func conditionsOf(p *design.Path) string {
	var all []string
	for _, c := range p.When {
		if c.Equals == (design.Value{}) {
			all = append(all, c.Field+" is present")
		} else {
			all = append(all, c.Field+" is "+c.Equals.String())
		}
	}
	if all == nil {
		return ""
	}
	return ", where " + list(all) + ","
}

func (w *words) fields(was, e *design.Entity) {
	for _, f := range e.Fields {
		old := was.Field(f.Name)
		switch {
		case old == nil && f.Alias != "":
			w.say("Rename %s of %s to %s. This rewrites every record, and both names are written until a contract step.", f.Alias, e.ID, f.Name)
		case old == nil && f.Was != nil:
			w.say("Know %s of %s as %s.", f.Was[len(f.Was)-1], e.ID, f.Name)
		case old == nil:
			w.say("Add the field %s to %s.", f.Name, e.ID)
		case f.Optional && !old.Optional:
			w.say("Make %s of %s optional.", f.Name, e.ID)
		case f.Alias == "" && old.Alias != "":
			w.say("Stop keeping %s as another name for %s of %s.", old.Alias, f.Name, e.ID)
		}
	}
	w.fills(was, e)
	if gone := slices.DeleteFunc(slices.Clone(e.Removed), func(name string) bool { return slices.Contains(was.Removed, name) }); len(gone) > 0 {
		w.say("Delete %s from every %s, and refuse writes that set them.", list(gone), e.ID)
	}
	jobs := [][3]string{{"version", was.Version, e.Version}, {"creation time", was.Created, e.Created}, {"update time", was.Updated, e.Updated}, {"expiry", was.Expiry, e.Expiry}}
	for _, job := range jobs {
		if job[1] != job[2] && job[2] != "" {
			w.say("Use %s as the %s of %s.", job[2], job[0], e.ID)
		} else if job[1] != job[2] {
			w.say("Stop using %s as the %s of %s.", job[1], job[0], e.ID)
		}
	}
}

func (w *words) sentinels(was, e *design.Entity) {
	sayNew := func(format string, old, all []design.Sentinel) {
		for _, s := range all {
			if !slices.ContainsFunc(old, func(o design.Sentinel) bool { return reflect.DeepEqual(o, s) }) {
				w.say(format, s.Entity, templatesOf(&design.Path{Partition: s.Fields}), e.ID)
			}
		}
	}
	sayNew("Keep a record of %s with %s for each %s. Records that exist already get none from this step.", was.Sentinels, e.Sentinels)
	sayNew("Stop keeping a record of %s with %s for each %s.", e.Sentinels, was.Sentinels)
}

// endMoves describes what a contract step cleans up after earlier steps.
func (w *words) endMoves(h design.History) {
	if h.Head().Data != nil {
		w.say("Delete the earlier values that step %d kept for abort.", len(h))
	}
	var ids []string
	for _, s := range slices.Backward(h) {
		if s.Supersedes != 0 {
			w.say("Remove what step %d left on the stages that applied it.", s.Supersedes)
		}
		if ids = append(ids, codec.Moved(&s.Design, w.to)...); s.Contract {
			break
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		w.say("Stop writing %s under its old keys. There is no way back after this.", id)
	}
}

func (w *words) patterns(m *decl.Model) {
	for _, p := range m.Reads() {
		if now := route(w.to.Serve(p.Query)); now != "" && now != route(w.from.Serve(p.Query)) {
			w.say("Serve %s %s.", p.ID, now)
		}
	}
}

// route says which indexes a plan reads, and in how many requests.
func route(plan *design.Plan) string {
	if plan == nil {
		return ""
	}
	var places []string
	for _, leg := range plan.Legs {
		if place := strings.TrimPrefix(leg.Index.Name+" of "+leg.Table.Name, " of "); !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	if n := plan.Requests(); n > 1 {
		return fmt.Sprintf("from %s, in %d requests", list(places), n)
	}
	return "from " + list(places) + ", in one request"
}
