package steps

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/access-patterns/internal/derive"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// misusedFills refuses a new Fill that is used for a job that only Computed, Converted or a
// rewrite can do. A fill that is frozen already only gets a warning, since it must stay as it is
// for the stages that have yet to apply its step.
func misusedFills(m *decl.Model, h design.History, r derive.Result, supersedes int) (found design.Findings) {
	if supersedes != 0 {
		h = h[:supersedes-1]
	}
	for _, d := range m.Entities {
		was := Head(h).Entity(d.ID)
		var keyed []string
		if next := cmp.Or(r.Design, r.Partial); next != nil && next.Entity(d.ID) != nil {
			keyed = codec.KeyedFields(next.Entity(d.ID))
		}
		for _, f := range d.Fills {
			if f.Kind != design.Default || len(d.Faults) > 0 {
				continue
			}
			frozen := slices.ContainsFunc(h, func(s *design.Step) bool {
				e := s.Design.Entity(d.ID)
				return e != nil && slices.ContainsFunc(e.Fills, f.Is)
			})
			applied := was != nil && slices.ContainsFunc(was.Fills, f.Is)
			switch finding, misused := misuse(d, was, f, keyed, frozen); {
			case frozen && !applied:
				found = append(found, d.Warning("fill-ended", fmt.Sprintf("declares the fill %q, which a contract step ended, so new records do not get %q", f.Name, f.Outputs),
					"move the function to ap.Link; or, if the field should follow its inputs, declare it with ap.Computed"))
			case misused:
				finding.Warning = frozen
				found = append(found, finding)
			}
		}
	}
	return found
}

// misuse says what is wrong with one Fill of the entity d. was is the frozen entity, or nil, and
// keyed lists the fields that will be in its keys.
func misuse(d *decl.Entity, was *design.Entity, f design.Fill, keyed []string, frozen bool) (design.Finding, bool) {
	named := d.Named()
	for _, name := range f.Outputs {
		had := false
		if own := named.Field(name); own != nil && !own.Optional && was != nil && !frozen {
			had = slices.ContainsFunc(append(slices.Clone(own.Was), own.Name), func(name string) bool { return was.Field(name) != nil && !was.Field(name).Optional })
		}
		if had || named.Overlap(f.Inputs, []string{name}) {
			return d.Finding("fill-changes-nothing", fmt.Sprintf("has the fill %q, but a fill only gives %q to records that lack it, and corrects no stored value", f.Name, name),
				"make a corrected field with ap.Computed, or replace this one with ap.Converted, or correct the stored values with ap.Rewrite"), true
		}
	}
	for _, name := range f.Inputs {
		if named.Field(name) == nil && (!frozen || !slices.Contains(d.Once, f.Name)) {
			fix := "declare ap.Converted in its place; or keep the field in the struct, and declare ap.Computed"
			if frozen {
				fix = fmt.Sprintf("stop every release that still writes %q, and run `new NAME --contract`", name)
			}
			return d.Finding("fill-as-conversion", fmt.Sprintf("has the fill %q, which reads %q, a field that has left its struct, so each release would miss what the other writes", f.Name, name), fix), true
		}
	}
	// A fill may read the record's key, which seldom changes, unless another key is made from its output.
	steady := []string{d.Created}
	if !named.Overlap(f.Outputs, keyed) {
		steady = append(steady, d.Key...)
	}
	for _, name := range f.Inputs {
		if !named.Overlap([]string{name}, steady) && !slices.Contains(d.Once, f.Name) {
			return d.Finding("fill-goes-stale", fmt.Sprintf("has the fill %q, which runs once for a record, so %q and any key made from it would stay as they are when %q changes", f.Name, f.Outputs, name),
				"declare it with ap.Computed to have it follow; or with ap.FillOnce, if it is only a starting value"), true
		}
	}
	return design.Finding{}, false
}

// unlinked reports the functions that the steps since the last contract step need, and that the
// program no longer has. A missing computed or converted field is a fault, since the store could
// not write. The rest are warnings.
func unlinked(m *decl.Model, h design.History) (found design.Findings) {
	lacks := func(name string, warning bool) {
		f := m.Finding("transform-unlinked", fmt.Sprintf("no longer has the function %q, which its history needs until a contract step", name), "give it to NewModel with ap.Link")
		f.Warning = warning
		found = append(found, f)
	}
	for _, e := range Head(h).Entities {
		for _, f := range e.Fills {
			if !m.Transforms.Links(f) {
				lacks(f.Name, f.Kind == design.Default || m.Entity(e.ID) == nil && Head(h).Regrouping(e.ID) == nil)
			}
		}
	}
	for _, name := range unlinkedRegroupings(m, Head(h)) {
		lacks(name, false)
	}
	for i := len(h) - 1; i >= 0 && !h[i].Contract; i-- {
		if c := h[i].Data; c != nil && c.Kind != design.Seed && m.Transforms.Reviser(c) == nil {
			found = append(found, m.Warning("transform-unlinked", fmt.Sprintf("no longer declares the %s %q, so a stage that has yet to apply step %s cannot", c.Kind, c.ID, h[i].ID()),
				"declare it again, until every stage has applied that step"))
		}
		for _, r := range h[i].Reshapes {
			if m.Transforms.Named(r.Name) == nil {
				lacks(r.Name, true)
			}
		}
	}
	return found
}

// fills describes the functions that come and go.
func (w *words) fills(was, e *design.Entity) {
	for _, f := range e.FillsSince(was) {
		release := ""
		if f.Common.Function == "" {
			release = " Release the application first: one that lacks the function cannot write."
		}
		switch f.Kind {
		case design.Computed:
			w.say("Compute %s of %s by the function %q, on every write. This rewrites every record, and replaces any value that it has there.%s", list(f.Outputs), e.ID, f.Name, release)
		case design.Converted:
			w.say("Convert %s of %s to %s by the function %q. This rewrites every record, and both are written until a contract step.%s", list(f.Inputs), e.ID, list(f.Outputs), f.Name, release)
		default:
			w.say("Fill %s of %s by the function %q. This rewrites every record that lacks a value.", list(f.Outputs), e.ID, f.Name)
		}
	}
	for _, f := range was.FillsSince(e) {
		w.say("Stop applying the function %q to %s.", f.Name, e.ID)
	}
}
