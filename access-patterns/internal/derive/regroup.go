package derive

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// regroup adds the declared splits and merges whose old entities this derivation retires, and
// checks that stores can keep all of them in step. Every entity must have its layout.
func (r *run) regroup() {
	for _, declared := range r.model.Regroupings {
		older, newer := declared.Sides()
		served := func(id string) bool { e := r.past.before.Entity(id); return e != nil && !e.Retired }
		unfrozen := func(id string) bool { return r.past.before.Entity(id) == nil }
		switch {
		case slices.ContainsFunc(newer, func(id string) bool { return r.model.Entity(id) == nil }) && slices.ContainsFunc(older, served):
			r.regroupFault(declared, fmt.Sprintf("needs the entities %q", newer), "declare them")
		case !slices.ContainsFunc(older, served):
			// It is frozen already, or the history never had its old side. A misspelled entity
			// leaves the real one neither declared nor retired, which is a fault of its own.
		case slices.ContainsFunc(older, func(id string) bool { return !served(id) }):
			r.regroupFault(declared, fmt.Sprintf("needs the history to have all of %q", older), "correct the tags of the function's struct")
		case slices.ContainsFunc(newer, func(id string) bool { return !unfrozen(id) }):
			r.fault(&r.model.Site, "reshape-target", fmt.Sprintf("turns %q into an entity that is frozen already", older), "give the new entities new IDs")
		default:
			r.addRegrouping(declared)
		}
	}
	for _, g := range r.out.Regroupings {
		if problem, fix := r.unkeepable(&g); problem != "" {
			r.regroupFault(g, problem, fix)
		}
	}
}

func (r *run) regroupFault(g design.Regrouping, problem, fix string) {
	r.fault(&r.model.Site, "regroup-invalid", fmt.Sprintf("has the split or merge %q, which %s", g.Name, problem), fix)
}

// addRegrouping freezes a declaration, with each field of the whole's key listed for each part.
func (r *run) addRegrouping(g design.Regrouping) {
	for _, id := range slices.Concat(g.Sides()) {
		if r.out.Entity(id) == nil {
			return // Its declaration has faults.
		}
		if other := r.out.Regrouping(id); other != nil {
			r.regroupFault(g, fmt.Sprintf("needs %s, as %q does", id, other.Name), "finish that one with a contract step first")
			return
		}
	}
	g.Parts = slices.Clone(g.Parts)
	for i, p := range g.Parts {
		g.Parts[i].Key = maps.Clone(p.Key)
		for _, name := range r.out.Entity(g.Whole).Layout.Key {
			g.Parts[i].Key[name] = cmp.Or(p.Key[name], name)
		}
	}
	r.out.Regroupings = append(r.out.Regroupings, g)
	for _, p := range g.Parts {
		if g.Merge && r.past.before.Serve(codec.PartsQuery(p)) == nil {
			r.regroupFault(g, fmt.Sprintf("cannot list the %s records of one %s by a consistent query", p.Entity, g.Whole),
				fmt.Sprintf("first change the key of %s, so that its partition key is made of the key of %s", p.Entity, g.Whole))
		}
	}
	if problem, fix := r.misfit(&g); problem != "" {
		r.regroupFault(g, problem, fix)
	}
}

// unkeepable says why stores could not keep a split or a merge in step under the derived
// design, which a later step may have changed.
func (r *run) unkeepable(g *design.Regrouping) (problem, fix string) {
	const later = "; or, if the step is frozen, make this change after its contract step"
	older, newer := g.Sides()
	for _, id := range slices.Concat(older, newer) {
		switch e := r.out.Entity(id); {
		case e == nil:
			return "", "" // Its declaration has faults.
		case e.Retired != slices.Contains(older, id):
			return fmt.Sprintf("keeps %q in step with %q until a contract step", older, newer), "declare only the new entities, or supersede the step"
		case e.Expiry != "":
			return fmt.Sprintf("cannot keep %s in step, since DynamoDB expires its items one by one", id), "use ap.Reshape" + later
		case e.Sentinels != nil:
			return fmt.Sprintf("cannot keep the sentinels of %s in step", id), "use ap.Reshape" + later
		}
	}
	whole := r.out.Entity(g.Whole)
	for _, p := range g.Parts {
		part := r.out.Entity(p.Entity)
		for _, name := range slices.Sorted(maps.Keys(p.Key)) {
			from, to := whole.Field(name), part.Field(p.Key[name])
			if from == nil || to == nil || len(p.Key) != len(whole.Layout.Key) || !slices.Contains(whole.Layout.Key, from.Name) ||
				!slices.Contains(part.Layout.Key, to.Name) || from.Type != to.Type || from.Format != to.Format {
				return fmt.Sprintf("needs the key %v of %s to hold the key %v of %s, with the same types", part.Layout.Key, part.ID, whole.Layout.Key, whole.ID),
					fmt.Sprintf("add those fields to the key, or name them in the tag, as in `keyshift:\"%s,%s=FIELD\"`", part.ID, whole.Layout.Key[0]) + later
			}
		}
	}
	return "", ""
}

// misfit says how the function's structs would lose or misread a field.
func (r *run) misfit(g *design.Regrouping) (problem, fix string) {
	functions := r.model.Transforms.Regrouper(g, r.out)
	if functions == nil {
		return "shares its name with another function", "give it a name of its own"
	}
	older, newer := g.Sides()
	for _, id := range slices.Concat(older, newer) {
		e, fields := r.out.Entity(id), functions.Fields(id)
		for _, own := range fields {
			switch f := e.Field(own.Name); {
			case f == nil && slices.Contains(newer, id):
				return fmt.Sprintf("gives %s the field %q, and the entity has none", id, own.Name), "add the field to the entity, or correct its tag"
			case f != nil && (f.Type.Stored() != own.Type.Stored() || f.Format != own.Format && (f.Format.OfTime() || own.Format.OfTime())):
				return fmt.Sprintf("takes %q of %s as another type, or in another time format, than the entity stores", own.Name, id), "give the function's field the entity's Go type and tag"
			}
		}
		for _, f := range e.Fields {
			needed := slices.Contains(e.Layout.Key, f.Name) || slices.Contains(older, id) && !codec.Stamps(e, f.Name) && !e.Computes(f.Name)
			if needed && !slices.ContainsFunc(fields, func(own design.StructField) bool { return e.Current(own.Name) == f.Name }) {
				return fmt.Sprintf("has no field for %q of %s", f.Name, id), "add it to the function's struct; to drop a field, use ap.Dropped and a contract step first"
			}
		}
	}
	return "", ""
}
