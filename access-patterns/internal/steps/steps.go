// Package steps turns a derived design into the next steps of a history. It splits the change so
// that CloudFormation can take each step in one update and no pattern goes unserved in between,
// and it says in words what each step does.
//
// Read plan.go first, which is `check` and `new`, and then steps.go.
package steps

import (
	"slices"

	"github.com/keyshift-dev/keyshift/access-patterns/internal/derive"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Head returns the design of the last step, which is empty if there is none.
func Head(h design.History) *design.Design {
	if len(h) == 0 {
		return new(design.Design)
	}
	return &h.Head().Design
}

// Differ reports whether two designs store anything differently. It ignores the fields that are in
// no key and were never renamed, since a store writes those whether or not they are frozen.
func Differ(a, b *design.Design) bool { return essence(a) != essence(b) }

func essence(d *design.Design) string {
	bare := *d
	bare.Entities = slices.Clone(d.Entities)
	for i := range bare.Entities {
		e := &bare.Entities[i]
		keyed := codec.KeyedFields(e)
		e.Fields = slices.DeleteFunc(slices.Clone(e.Fields), func(f design.Field) bool { return f.Was == nil && !slices.Contains(keyed, f.Name) })
	}
	return bare.Checksum()
}

// Add returns the steps, not yet named, that lead from the head to a derived design, followed by
// the new data steps. DynamoDB adds one GSI to a table at a time, so the extra ones get steps of
// their own. Those come first and leave them empty, so that one scan fills them all.
func Add(m *decl.Model, h design.History, r derive.Result, supersedes int) ([]design.Step, design.Findings) {
	head := Head(h)
	if supersedes == 0 && !Differ(head, r.Design) {
		return newDataSteps(m, h, head, 0), nil
	}
	derived := r.Design
	var keeps []design.Step
	r.Design, keeps = holdKeeps(r)
	designs := itemDesigns(m, r)
	var all []design.Step
	for d := approach(head, designs[0]); d != nil; d = approach(d, designs[0]) {
		all = append(all, design.Step{Design: *d})
	}
	for i, d := range designs {
		step := design.Step{Design: *d}
		if i == 0 {
			step.Supersedes = supersedes
		}
		for _, reshape := range r.Reshapes {
			if d.Entity(reshape.From).Retired && (i == 0 || !designs[i-1].Entity(reshape.From).Retired) {
				step.Reshapes = append(step.Reshapes, reshape)
			}
		}
		all = append(all, step)
	}
	describe(m, h, all)
	found := rehearse(m, h, all)
	return slices.Concat(all, keeps, newDataSteps(m, h, derived, supersedes)), found
}

// stepsDownTo returns the steps from one design to another with less in it. DynamoDB deletes one
// GSI of a table at a time, so the first step removes everything else and the rest remove one GSI
// each.
func stepsDownTo(last, target *design.Design) (all []design.Step) {
	for ; len(all) == 0 || last.Checksum() != target.Checksum(); last = &all[len(all)-1].Design {
		d := target.Clone()
		for i := range d.Tables {
			t, was := &d.Tables[i], last.Table(d.Tables[i].Name)
			if gone := slices.DeleteFunc(slices.Clone(was.Indexes), func(x design.Index) bool { return t.Index(x.Name) != nil }); len(gone) > 1 {
				t.Indexes = append(t.Indexes, gone[1:]...)
			}
			if changesExpiry(was, t) {
				t.Expiry = ""
			}
		}
		all = append(all, design.Step{Contract: true, Design: *d})
	}
	return all
}

// Contract returns the contract steps, not yet named, that remove what the model no longer needs.
// If patterns must first leave an index for another, a later one of them removes that index.
func Contract(m *decl.Model, h design.History) ([]design.Step, design.Findings) {
	var all []design.Step
	for after := slices.Clone(h); ; {
		target, found := derive.Contract(m, after)
		if target == nil {
			describe(m, h, all)
			return all, found
		}
		for _, s := range stepsDownTo(Head(after), target) {
			s.Number = len(after) + 1
			all, after = append(all, s), append(after, &s)
		}
	}
}

// changesExpiry reports whether the time to live moves to another attribute. DynamoDB needs it
// turned off in between.
func changesExpiry(was, now *design.Table) bool {
	return was.Expiry != "" && now.Expiry != "" && was.Expiry != now.Expiry
}

// approach returns the design from, with one more index in each table that is several short of to,
// and with a time to live off that must change. It returns nil once one update can reach to.
func approach(from, to *design.Design) *design.Design {
	d, changed := from.Clone(), false
	for i := range d.Tables {
		t, want := &d.Tables[i], to.Table(d.Tables[i].Name)
		if len(want.Indexes) > len(t.Indexes)+1 {
			t.Indexes, changed = append(t.Indexes, want.Indexes[len(t.Indexes)]), true
		}
		if changesExpiry(t, want) {
			t.Expiry, changed = "", true
		}
	}
	if !changed {
		return nil
	}
	return d
}

// itemDesigns splits the change to the items into up to three designs, in order. The last is the
// derived design.
func itemDesigns(m *decl.Model, r derive.Result) []*design.Design {
	designs := []*design.Design{r.Design}
	if strict := stillRequired(m, r); strict != nil {
		designs = slices.Insert(designs, 0, strict)
	}
	if still := beforeMoves(r.Base, designs[0]); still != nil {
		designs = slices.Insert(designs, 0, still)
	}
	return designs
}

// stillRequired returns the derived design without its newly optional fields, if that is needed as
// a step of its own. It is needed when making a field optional would leave a pattern unserved
// until its new index is filled. Otherwise it returns nil.
func stillRequired(m *decl.Model, r derive.Result) *design.Design {
	strict, relaxed := r.Design.Clone(), r.Base.Clone()
	for i := range relaxed.Entities {
		was := &relaxed.Entities[i]
		for j := range was.Fields {
			if old, f := &was.Fields[j], strict.Entity(was.ID).Field(was.Fields[j].Name); f != nil && f.Optional && !old.Optional {
				old.Optional, f.Optional = true, false
			}
		}
	}
	for _, p := range m.Reads() {
		if relaxed.Serve(p.Query) == nil && r.Base.Serve(p.Query) != nil {
			return strict
		}
	}
	return nil
}

// beforeMoves returns the design to without its moves and reshapes, if an entity that moves also
// gets a renamed or filled field. The field must be in place before its records are copied.
// Otherwise it returns nil.
func beforeMoves(base, to *design.Design) *design.Design {
	moved := codec.Moved(base, to)
	if !slices.ContainsFunc(moved, func(id string) bool { return rewritten(base.Entity(id), to.Entity(id)) }) {
		return nil
	}
	d, base := to.Clone(), base.Clone()
	d.Regroupings = base.Regroupings
	d.Tables = slices.DeleteFunc(d.Tables, func(t design.Table) bool { return base.Table(t.Name) == nil })
	d.Entities = slices.DeleteFunc(d.Entities, func(e design.Entity) bool { return base.Entity(e.ID) == nil })
	for i := range d.Entities {
		e, was := &d.Entities[i], base.Entity(d.Entities[i].ID)
		if e.Retired, e.Sentinels = was.Retired, was.Sentinels; slices.Contains(moved, e.ID) {
			e.Layout = was.Layout
			e.Layout.Rename(e)
		}
	}
	return d
}

// rewritten reports whether the entity has a new fill or a newly renamed field.
func rewritten(was, e *design.Entity) bool {
	return len(e.FillsSince(was)) > 0 || slices.ContainsFunc(e.Fields, func(f design.Field) bool { return f.Alias != "" && was.Field(f.Name) == nil })
}

// rehearse works out the designs that stores would run under while a stage applies the new steps.
// It reports one that is invalid, or in which a pattern would go unserved.
func rehearse(m *decl.Model, h design.History, added []design.Step) design.Findings {
	if len(h) == 0 {
		return nil
	}
	routed := &h[0].Design
	for _, s := range h[1:] {
		if s.Contract {
			routed = &s.Design
		} else {
			routed = codec.Cutover(codec.Release(routed, codec.Moved(routed, &s.Design)...), &s.Design)
		}
	}
	head, last := Head(h), &added[len(added)-1].Design
	for i := range added {
		to := &added[i].Design
		routed = codec.Release(routed, codec.Moved(routed, to)...)
		both := codec.WriteBoth(routed, to)
		routed = codec.Cutover(routed, to)
		if found := derive.Compile(m, both); found != nil {
			return found
		}
		for _, p := range m.Reads() {
			if added[i].Supersedes == 0 && (both.Serve(p.Query) == nil || routed.Serve(p.Query) == nil) && head.Serve(p.Query) != nil && last.Serve(p.Query) != nil {
				return design.Findings{p.Finding("change-too-large", "would go unserved for a while between the steps of this change",
					"freeze the changes to fields first, and those to keys in a later `new`")}
			}
		}
		if added[i].Supersedes != 0 {
			head = to
		}
	}
	return nil
}
