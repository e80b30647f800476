// Package steps turns the difference between two designs into steps that
// CloudFormation and a migration can each take, and says what they do.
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

// Differ reports whether a stage under one design would store anything otherwise
// than under the other. A field in no key is stored whether frozen or not.
func Differ(a, b *design.Design) bool { return essence(a) != essence(b) }

func essence(d *design.Design) string {
	bare := *d
	bare.Entities = slices.Clone(d.Entities)
	for i := range bare.Entities {
		e := &bare.Entities[i]
		keyed := derive.KeyedFields(e)
		e.Fields = slices.DeleteFunc(slices.Clone(e.Fields), func(f design.Field) bool { return f.Was == nil && !slices.Contains(keyed, f.Name) })
	}
	return bare.Checksum()
}

// Add returns the steps, not yet named, that lead from the head to a derived
// design. Indexes that need steps of their own come first and empty, so that
// one pass over the data fills them all.
func Add(m *decl.Model, h design.History, r derive.Result, supersedes int) ([]design.Step, design.Findings) {
	head := Head(h)
	if supersedes == 0 && !Differ(head, r.Design) {
		return newDataSteps(m, h, head), nil
	}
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
	return append(all, newDataSteps(m, h, r.Design)...), found
}

// Contract returns the steps, not yet named, that lead from the head to a design
// with less in it. The first removes all but the GSIs that must wait their turn.
func Contract(m *decl.Model, h design.History, target *design.Design) []design.Step {
	var all []design.Step
	for last := Head(h); len(all) == 0 || last.Checksum() != target.Checksum(); last = &all[len(all)-1].Design {
		d := target.Clone()
		for i := range d.Tables {
			t, was := &d.Tables[i], last.Table(d.Tables[i].Name)
			if gone := slices.IndexFunc(was.Indexes, func(x design.Index) bool { return t.Index(x.Name) == nil }); gone >= 0 {
				t.Indexes = slices.Delete(slices.Clone(was.Indexes), gone, gone+1)
			}
			if changesExpiry(was, t) {
				t.Expiry = ""
			}
		}
		all = append(all, design.Step{Contract: true, Design: *d})
	}
	describe(m, h, all)
	return all
}

// changesExpiry reports a change of attribute, for which DynamoDB needs time to
// live to be turned off first.
func changesExpiry(was, now *design.Table) bool {
	return was.Expiry != "" && now.Expiry != "" && was.Expiry != now.Expiry
}

// approach returns from with its tables one update nearer to those of to, or
// nil if one update reaches them.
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

// itemDesigns returns the designs that change items, in order. The last is the
// derived one.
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

// stillRequired returns the derived design with no field made optional yet, if
// that would take a path from a pattern before its new one is complete.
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

// beforeMoves returns to with no entity moved or reshaped yet, if one that moves
// also has a new name or fill for a field, which must be in place first.
func beforeMoves(base, to *design.Design) *design.Design {
	moved := codec.Moved(base, to)
	if !slices.ContainsFunc(moved, func(id string) bool { return rewritten(base.Entity(id), to.Entity(id)) }) {
		return nil
	}
	d, base := to.Clone(), base.Clone()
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

func rewritten(was, e *design.Entity) bool {
	return len(e.FillsSince(was)) > 0 || slices.ContainsFunc(e.Fields, func(f design.Field) bool { return f.Alias != "" && was.Field(f.Name) == nil })
}

// rehearse takes a stage through the routed designs of the open steps and the
// new ones, and returns what would go wrong on the way.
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
