package mask

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/replay"
)

// plan says what happens to the attributes of one entity.
type plan struct {
	entity *design.Entity
	// fields holds the fields of the design and of the program's struct, by their names in the stage.
	fields map[string]field
	// declared holds every name of the attributes that the program knows, and sensitive of those to mask.
	declared, sensitive map[string]bool
	// same lists the groups of names that hold one value: a field's names, and the two sides of a conversion.
	same [][]string
	// fills lists every fill that the entity has had. One that is no longer declared has left its values behind.
	fills []design.Fill
	// unowned says that the records which reach the masker are sentinels of no owner. All their fields are masked.
	unowned bool
}

// New returns the masker for a stage that has the design d. It fails unless the program says which fields of
// each served entity are sensitive: a field of one that it knows nothing about may be tied to any other's.
func New(secret string, h design.History, d *design.Design, functions design.Transforms) (*Masker, error) {
	m := &Masker{scrambler: sha256.Sum256([]byte(secret)), plans: map[string]*plan{}, hopeless: map[string]bool{}}
	past := replay.New(h, functions)
	for i := range d.Entities {
		e := &d.Entities[i]
		if marked, ok := codec.SensitiveFields(functions, e.ID); ok {
			m.plans[e.ID] = newPlan(d, e, marked, functions.Declared(e), past)
		} else if !e.Retired && !replay.Superseded(d, e.ID) {
			return nil, design.Findings{undeclared(e.ID).Finding()}
		}
	}
	// The model's marks count even if this stage lacks their entity or field, since an undeclared attribute may hold the value.
	for _, step := range h {
		for _, e := range step.Design.Entities {
			marked, _ := codec.SensitiveFields(functions, e.ID)
			m.active = m.active || len(marked) > 0
		}
	}
	ties := partitionTies(h)
	for _, e := range d.Entities {
		// Nothing says what a sentinel that no owner makes holds, and it is often an email address.
		if p := m.plans[e.ID]; p != nil && m.active && codec.IsSentinel(d, e.ID) {
			p.unowned = true
		}
		if e.Keep == nil {
			continue
		}
		for _, made := range []map[string]string{e.Keep.Fields, e.Keep.Sums} {
			for field, from := range made {
				ties = append(ties, []reference{{e.ID, e.Current(field)}, {e.Keep.Owner, d.Entity(e.Keep.Owner).Current(from)}})
			}
		}
	}
	for grew := true; grew; {
		grew = m.spread(ties) || m.spreadFromSentinels(d)
	}
	return m, nil
}

func newPlan(d *design.Design, e *design.Entity, marked []string, own []design.StructField, past *replay.Replay) *plan {
	p := &plan{entity: e, fields: map[string]field{}, declared: map[string]bool{}, sensitive: map[string]bool{}, fills: past.Fills(e.ID)}
	for _, f := range e.Fields {
		p.fields[f.Name] = field{isTime: f.Format.OfTime(), format: f.Format}
		p.same = append(p.same, past.Names(e.ID, f.Name))
		p.declared[f.Name] = own == nil // The struct encodes itself, so only the design lists its attributes.
	}
	for _, f := range own {
		names := slices.Concat([]string{f.Name}, f.Was, past.Names(e.ID, f.Name))
		inStage := max(0, slices.IndexFunc(names, func(name string) bool { return e.Field(name) != nil }))
		p.fields[e.Current(names[inStage])], p.declared[f.Name] = fieldOf(f.Encoding), true
		p.same = append(p.same, names)
	}
	for _, f := range p.fills {
		if f.Kind == design.Converted {
			p.same = append(p.same, f.Written(), past.Names(e.ID, f.Inputs[0]), past.Names(e.ID, f.Outputs[0]))
		}
	}
	p.declared[d.Table(e.Layout.Table).Expiry] = true // A masked expiry would delete records.
	for grew := true; grew; {
		grew = p.share(p.declared)
	}
	for _, name := range marked {
		p.sensitive[name] = true
	}
	return p
}

// share adds to a set of names the others that hold the same value, and reports whether it added any.
func (p *plan) share(set map[string]bool) (grew bool) {
	for _, names := range p.same {
		grew = anyIn(set, names) && add(set, names) || grew
	}
	return grew
}

func anyIn(set map[string]bool, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return set[name] })
}

func add(set map[string]bool, names []string) (grew bool) {
	for _, name := range names {
		grew, set[name] = grew || !set[name], true
	}
	return grew
}

// spread marks the fields that would give a sensitive value away, and reports whether it marked any.
func (m *Masker) spread(ties [][]reference) (grew bool) {
	for _, p := range m.plans {
		for p.spread() {
			grew = true
		}
	}
	for _, tied := range ties {
		tied = slices.DeleteFunc(slices.Clone(tied), func(r reference) bool { return m.plans[r.entity] == nil })
		if slices.ContainsFunc(tied, func(r reference) bool { return m.plans[r.entity].sensitive[r.field] }) {
			for _, r := range tied {
				grew = add(m.plans[r.entity].sensitive, []string{r.field}) || grew
			}
		}
	}
	return grew
}

// spreadFromSentinels marks the fields that a sentinel's sensitive field is made of, unless one of them is
// marked already. Its owner's write makes the sentinel, so that stays secret only if they do.
func (m *Masker) spreadFromSentinels(d *design.Design) (grew bool) {
	for _, e := range d.Entities {
		for _, s := range e.Sentinels {
			owner, sentinel := m.plans[e.ID], m.plans[s.Entity]
			for _, t := range s.Fields {
				inputs := (&design.Path{Partition: []design.Template{t}}).Fields()
				if owner != nil && sentinel != nil && sentinel.sensitive[t.Attribute] && !anyIn(owner.sensitive, inputs) {
					grew = add(owner.sensitive, inputs) || grew
				}
			}
		}
	}
	return grew
}

func (p *plan) spread() bool {
	grew := p.share(p.sensitive)
	for _, f := range p.fills {
		grew = anyIn(p.sensitive, f.Inputs) && add(p.sensitive, f.Outputs) || grew
	}
	if grew {
		return true
	}
	// Every write computes such a field again, so it stays secret only if its inputs do.
	return slices.ContainsFunc(p.fills, func(f design.Fill) bool {
		return f.Kind == design.Computed && anyIn(p.sensitive, f.Outputs) && !anyIn(p.sensitive, f.Inputs) && add(p.sensitive, f.Inputs)
	})
}

// reference names a field of an entity.
type reference struct{ entity, field string }

// partitionTies returns the groups of fields that fill the same place in a partition key, as a customer's
// email and the email in her orders do if they share a partition. Such fields hold the same values.
func partitionTies(h design.History) [][]reference {
	ties := map[string][]reference{}
	for _, step := range h {
		for _, e := range step.Design.Entities {
			for _, c := range e.Layout.Copies {
				for _, path := range c.Paths {
					for _, t := range path.Partition {
						addTies(ties, fmt.Sprintf("%q %q", e.Layout.Table, path.Index), e.ID, t)
					}
				}
			}
		}
	}
	return slices.Collect(maps.Values(ties))
}

func addTies(ties map[string][]reference, index, entity string, t design.Template) {
	pattern := slices.Clone(t.Parts)
	for i := range pattern {
		pattern[i].Field = ""
	}
	for i, part := range t.Parts {
		place := fmt.Sprint(index, t.Attribute, pattern, i)
		if r := (reference{entity, part.Field}); part.Field != "" && !slices.Contains(ties[place], r) {
			ties[place] = append(ties[place], r)
		}
	}
}

// dropDerived takes out the sensitive attributes that a write makes again from others.
func (p *plan) dropDerived(record design.Item) {
	for _, f := range p.entity.Fills {
		derived, source := f.Outputs, f.Inputs
		if f.Kind == design.Converted && p.fields[p.entity.Current(source[0])].encoding == nil {
			derived, source = source, derived
		}
		if f.Kind == design.Default || !anyIn(p.sensitive, derived) || f.Kind == design.Converted && record[p.entity.Current(source[0])] == nil {
			continue
		}
		for _, name := range derived {
			delete(record, p.entity.Current(name))
		}
	}
}

// Unmarked warns of each field that is copied as it is, although another entity marks a key field of the same name.
// It probably refers to that key.
func (m *Masker) Unmarked() (warnings design.Findings) {
	ids := slices.Sorted(maps.Keys(m.plans))
	for _, id := range ids {
		for _, name := range m.plans[id].entity.Layout.Key {
			for _, other := range ids {
				if p := m.plans[other]; m.plans[id].sensitive[name] && p.declared[name] && !p.sensitive[name] {
					warnings = append(warnings, design.Finding{
						Code: "mask-unmarked", Warning: true, Fix: fmt.Sprintf("if they hold the same values, give %s ap.Sensitive(%q) too", other, name),
						Message: fmt.Sprintf("%q is masked in the key of %s, and copied as it is in %s", name, id, other),
					})
				}
			}
		}
	}
	return warnings
}
