package steps

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/access-patterns/internal/derive"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Derive is [derive.Add], and also checks the tables' names in the local stage and in these
// stages.
func Derive(m *decl.Model, h design.History, supersedes int, stages ...design.Stage) derive.Result {
	r := derive.Add(m, h, supersedes)
	if r.Design != nil {
		addKeeps(m, h, &r)
	}
	if r.Design == nil {
		return r
	}
	// A name that is wrong in every stage is reported once.
	names := derive.Names(m, r.Design, design.Stage{Name: design.LocalName})
	if names == nil {
		for _, stage := range stages {
			names = append(names, derive.Names(m, r.Design, stage)...)
		}
	}
	r.Findings = append(r.Findings, names...)
	return r
}

// Check returns everything that is wrong with a model and its history. It checks capacity as it
// would be once the missing steps are frozen.
func Check(m *decl.Model, h design.History, stages ...design.Stage) design.Findings {
	r := Derive(m, h, 0, stages...)
	found := slices.Concat(r.Findings, misusedFills(m, h, r, 0), unlinked(m, h), editedData(m, h), checkSeeds(m, h))
	if r.Partial != nil {
		// A stage's settings may name a table that a faulty declaration would have made, so only the local stage is sized.
		return append(found, m.CapacityFindings(design.History{{Number: 1, Design: *r.Partial}}, design.Stage{Name: design.LocalName})...)
	}
	if r.Design == nil {
		return append(found, m.CapacityFindings(nil)...)
	}
	if added, faults := Add(m, h, r, 0); added != nil {
		next := slices.Clone(h)
		for _, s := range added {
			s.Number, s.Name = len(next)+1, "next"
			next = append(next, &s)
		}
		return slices.Concat(found, faults, stale(m, h, added), cheaperChoices(m, r.Design, stages), m.CapacityFindings(next, stages...))
	}
	removing, faults := Contract(m, h)
	if removing != nil {
		faults = append(faults, m.Warning("contract-pending", "still pays for what it no longer needs. A contract step would do this: "+summary(removing),
			"once every stage has applied the last step, and no older release runs, run `new NAME --contract`"))
	}
	return slices.Concat(found, faults, repackPays(m, h), cheaperChoices(m, r.Design, stages), m.CapacityFindings(h, stages...))
}

// stale reports that the history lacks some steps, and names each pattern that is not served
// without them.
func stale(m *decl.Model, h design.History, added []design.Step) design.Findings {
	const fix = "run `new NAME`"
	found := design.Findings{m.Finding("history-stale", "has changes that no step has frozen. "+summary(added), fix)}
	for _, p := range m.Reads() {
		if len(h) > 0 && Head(h).Serve(p.Query) == nil {
			found = append(found, p.Finding("pattern-needs-scan", "has no key or index in step "+h.Head().ID()+", so only a scan could serve it", fix))
		}
	}
	return found
}

// summary returns the first few sentences of what the steps do.
func summary(added []design.Step) string {
	const shown = 3
	var lines []string
	for _, s := range added {
		lines = append(lines, s.Changes...)
	}
	if len(lines) > shown {
		lines = append(lines[:shown], fmt.Sprintf("And %d more.", len(lines)-shown))
	}
	return strings.Join(lines, " ")
}

// Next returns the history with the steps that the model needs next, all with
// one name. The error is [design.Findings].
func Next(m *decl.Model, h design.History, name string, contract bool, supersedes int) (design.History, error) {
	if problem := supersedable(h, contract, supersedes); problem != "" {
		return nil, design.Findings{m.Finding("supersedes-invalid", fmt.Sprintf("cannot supersede step %d: %s", supersedes, problem), "name an adding step after the first step and the last contract step")}
	}
	r := Derive(m, h, supersedes)
	if err := slices.Concat(r.Findings, misusedFills(m, h, r, supersedes), unlinked(m, h), editedData(m, h)).Err(); err != nil {
		return nil, err
	}
	added, found := Add(m, h, r, supersedes)
	if contract && added != nil {
		found = stale(m, h, added)
	} else if contract {
		added, found = Contract(m, h)
	}
	return freeze(m, h, name, added, found)
}

// Repack returns the history with the steps that add a smaller set of GSIs, if there is one. The
// error is [design.Findings].
func Repack(m *decl.Model, h design.History, name string) (design.History, error) {
	r := Derive(m, h, 0)
	if err := r.Findings.Err(); err != nil {
		return nil, err
	}
	if added, _ := Add(m, h, r, 0); added != nil {
		return nil, stale(m, h, added)
	}
	if r, _ = derive.Repack(m, h); r.Findings.Err() != nil {
		return nil, r.Findings
	}
	added, found := Add(m, h, r, 0)
	return freeze(m, h, name, added, found)
}

// repackPays reports the tables that a repack would leave with fewer GSIs.
func repackPays(m *decl.Model, h design.History) (found design.Findings) {
	if len(h) < 2 {
		return nil // It was derived at once.
	}
	_, savings := derive.Repack(m, h)
	for _, s := range savings {
		found = append(found, s.Table.Warning("repack-pays", fmt.Sprintf("has grown to %d GSIs, and %d would serve its patterns", s.Before, s.After),
			"run `new NAME --repack`, which builds the new GSIs and rewrites the records in them; once that is applied, `new NAME --contract` removes the old ones"))
	}
	return found
}

// freeze appends steps to a history under one name, unless a finding refuses them.
func freeze(m *decl.Model, h design.History, name string, added []design.Step, found design.Findings) (design.History, error) {
	if err := found.Err(); err != nil {
		return nil, err
	}
	for _, s := range added {
		var err error
		s.Name, s.Seeded = name, seededBy(m, h, s)
		if h, err = h.Append(s); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// supersedable says why a new step cannot supersede the one with this number, or returns "".
func supersedable(h design.History, contract bool, number int) (problem string) {
	switch {
	case number == 0:
		return ""
	case contract:
		return "a contract step supersedes nothing"
	case number < 2 || number > len(h):
		return fmt.Sprintf("the history has steps 1 to %d, and the first moves no data", len(h))
	case slices.ContainsFunc(h[number-1:], func(s *design.Step) bool { return s.Contract }):
		return "a contract step has since removed the way back"
	}
	return ""
}
