package steps

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/access-patterns/internal/derive"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// addKeeps gives the derived design's kept entities their keeps. After a fault there is no design.
func addKeeps(m *decl.Model, h design.History, r *derive.Result) {
	const replace = "declare another entity with a new ID, and Retire this one"
	var found design.Findings
	for _, d := range m.Entities {
		e, was := r.Design.Entity(d.ID), Head(h).Entity(d.ID)
		var k *design.Keep
		if d.Keep != nil {
			k = completeKeep(d, e, fmt.Sprintf("keyshift:in:%s:%d", e.ID, len(h)+1))
		}
		switch {
		case was == nil:
			e.Keep = k
		case !sameKeep(r.Design, e, was.Keep, k):
			found = append(found, d.Finding("declaration-invalid", "is frozen, so KeptFrom cannot be added, removed or changed, nor the fields that it copies", replace))
			continue
		case k != nil:
			e.Keep = new(*was.Keep)
			e.Keep.State = design.KeepLive
		}
		if k == nil {
			continue
		}
		if problem := r.Design.KeepProblem(e); problem != "" {
			found = append(found, d.Finding("declaration-invalid", problem, "correct the options of KeptFrom, or the two structs"))
		} else if r.Design.Entity(k.Owner).Retired {
			found = append(found, d.Finding("declaration-invalid", "is kept from "+k.Owner+", which is retired", replace))
		} else if name := unsteadyInput(m, h, r.Design, e); name != "" {
			found = append(found, d.Finding("declaration-invalid", fmt.Sprintf("is kept from %q of %s, which has gone, or has gained or lost a function that fills it", name, k.Owner), replace))
		}
	}
	if r.Findings = append(r.Findings, found...); found != nil {
		r.Design = nil
	}
}

// completeKeep returns a declared keep with its mark, and with each field that has no other source
// copied from the owner's field of the same name.
func completeKeep(d *decl.Entity, e *design.Entity, mark string) *design.Keep {
	k := *d.Keep
	k.Mark, k.Fields = mark, map[string]string{}
	for _, f := range d.GoFields {
		filled := slices.ContainsFunc(e.Fills, func(fill design.Fill) bool { return slices.Contains(fill.Outputs, f.Name) })
		if !filled && k.Sums[f.Name] == "" && !slices.Contains([]string{k.Count, k.Last, e.Version, e.Created, e.Updated}, f.Name) {
			k.Fields[f.Name] = f.Name
		}
	}
	maps.Copy(k.Fields, d.Keep.Fields)
	return &k
}

// unsteadyInput returns a field that a frozen keep reads, and whose values would now change or stop
// without a store's write; or "". The kept records would not follow.
func unsteadyInput(m *decl.Model, h design.History, d *design.Design, e *design.Entity) string {
	k, was := e.Keep, Head(h).Entity(e.Keep.Owner)
	if Head(h).Entity(e.ID) == nil {
		return ""
	}
	inputs := slices.AppendSeq(slices.AppendSeq([]string{k.Number}, maps.Values(k.Fields)), maps.Values(k.Sums))
	for _, c := range k.When {
		inputs = append(inputs, c.Field)
	}
	owner := d.Entity(k.Owner)
	fills := slices.Concat(owner.FillsSince(was), was.FillsSince(owner))
	for _, name := range slices.Sorted(slices.Values(inputs)) {
		filled := slices.ContainsFunc(fills, func(f design.Fill) bool { return owner.Overlap(f.Written(), []string{name}) })
		if name != "" && (filled || m.Entity(k.Owner).GoField(owner.Current(name)) == nil) {
			return name
		}
	}
	return ""
}

// sameKeep reports whether two keeps of an entity, or nils, differ only in the names of renamed fields.
func sameKeep(d *design.Design, e *design.Entity, a, b *design.Keep) bool {
	if a == nil || b == nil || d.Entity(a.Owner) == nil {
		return a == b
	}
	owner := d.Entity(a.Owner)
	current := func(k *design.Keep) design.Keep {
		now := design.Keep{Owner: k.Owner, Each: owner.Current(k.Each), Count: e.Current(k.Count), Last: e.Current(k.Last), Number: owner.Current(k.Number)}
		now.Fields, now.Sums = map[string]string{}, map[string]string{}
		for name, from := range k.Fields {
			now.Fields[e.Current(name)] = owner.Current(from)
		}
		for name, from := range k.Sums {
			now.Sums[e.Current(name)] = owner.Current(from)
		}
		for _, c := range k.When {
			now.When = append(now.When, design.Condition{Field: owner.Current(c.Field), Equals: c.Equals})
		}
		return now
	}
	return reflect.DeepEqual(current(a), current(b))
}

// holdKeeps returns the derived design with each keep waiting that is new for an owner that may have
// records, and the steps that then fill those: one for each owner.
func holdKeeps(r derive.Result) (held *design.Design, fills []design.Step) {
	held = r.Design.Clone()
	var owners []string
	for i := range held.Entities {
		e := &held.Entities[i]
		if e.Keep == nil || e.Retired {
			continue
		}
		was, owner := r.Base.Entity(e.ID), e.Keep.Owner
		reshaped := slices.ContainsFunc(r.Reshapes, func(s design.Reshaping) bool { return slices.Contains(s.To, owner) })
		if was == nil && (r.Base.Entity(owner) != nil || reshaped) || was != nil && was.Keep.State != design.KeepLive {
			e.Keep.State, owners = design.KeepWaiting, append(owners, owner)
		}
	}
	slices.Sort(owners)
	d := held
	for _, owner := range slices.Compact(owners) {
		d = d.Clone()
		var changes []string
		for _, e := range d.KeptFrom(owner) {
			if e.Keep.State != design.KeepLive && !e.Retired {
				e.Keep.State = design.KeepLive
				changes = append(changes, fmt.Sprintf("Make the records of %s from those of %s, and serve them. This writes every record of %s.", e.ID, owner, owner))
			}
		}
		fills = append(fills, design.Step{Design: *d, Changes: changes})
	}
	return held, fills
}
