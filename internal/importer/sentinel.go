package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// sentinel says that each record of an entity has an item of another, whose key holds one of the record's
// values so that no other record can have that value. A store must write the two together. So where
// items look like sentinels and their rule is unclear, the import asks a question that `check` refuses.
type sentinel struct {
	entity *entity
	// fields says how each field of that entity is made from the record.
	fields []design.Template
}

// findSentinels gives the entities of a table their sentinels.
func (t *Table) findSentinels(all []*entity) {
	for _, e := range all {
		if e.isOneTableSentinel() {
			e.findOneTableOwners()
		} else {
			e.findOwners()
		}
	}
	if t.Partial && slices.ContainsFunc(all, func(e *entity) bool { return e.mark.library == oneTable || e.sentinels != nil }) {
		t.todo = append(t.todo, "only some items were sampled, so the sentinels of a unique field may have been missed. See that each unique field has an ap.Sentinel.")
	}
}

// OneTable's sentinels have the partition key "_unique#[SCOPE#]MODEL#ATTRIBUTE#VALUE". They are all
// imported as one entity, whose field claimField holds what follows the prefix.
const (
	claimPrefix = "_unique#"
	claimField  = "claim"
)

func (e *entity) isOneTableSentinel() bool {
	return e.name == oneTableSentinel && every(e.kind.samples, func(s sample) bool {
		claim, ok := strings.CutPrefix(s.value(e.Partition.Name).Text, claimPrefix)
		return ok && claim != ""
	})
}

// claim is the parts of one of OneTable's sentinels that vary from record to record.
type claim struct {
	scope []string
	value string
}

func (e *entity) findOneTableOwners() {
	type rule struct {
		owner     *entity
		attribute string
		scopes    int
	}
	var rules []rule
	claims := map[rule][]claim{}
	for _, s := range e.kind.samples {
		words := strings.Split(strings.TrimPrefix(s.value(e.Partition.Name).Text, claimPrefix), "#")
		// A model with no sample has no entity, so Go cannot write it.
		for i := 0; i+2 < len(words); i++ {
			if owner := first(e.peers, func(o *entity) bool { return o != e && o.name == words[i] }); owner != nil {
				r := rule{owner, words[i+1], i}
				rules, claims[r] = appendNew(rules, r), append(claims[r], claim{words[:i], strings.Join(words[i+2:], "#")})
				break
			}
		}
	}
	for _, r := range rules {
		if parts := r.owner.claimTemplate(r.attribute, claims[r]); parts != nil && e.field(claimField) != nil {
			r.owner.sentinels = append(r.owner.sentinels, sentinel{e, []design.Template{{Attribute: claimField, Parts: parts}}})
		} else {
			r.owner.asked = append(r.owner.asked, fmt.Sprintf("OneTable keeps %q unique, and the samples do not show how its sentinel is made: say how with ap.Sentinel", r.attribute))
		}
	}
}

// claimTemplate returns how the entity's records make the claims on one attribute, or nil if that is unclear.
func (e *entity) claimTemplate(attribute string, claims []claim) (parts []design.Part) {
	if e.field(attribute) == nil && taggable(attribute) && !e.isKey(attribute) {
		e.fields = append(e.fields, newField(attribute, "S", nil)) // No sampled record has it.
	}
	if f := e.field(attribute); f == nil || f.Type == design.Document {
		return nil
	}
	literal := ""
	for i, word := range claims[0].scope {
		if f := e.scopeField(attribute, claims, i); f != nil {
			parts = append(parts, design.Part{Literal: literal}, design.Part{Field: f.Name, Encoding: design.Text})
			literal = "#"
		} else if e.Partial || !every(claims, func(c claim) bool { return c.scope[i] == word }) {
			return nil
		} else {
			literal += word + "#"
		}
	}
	parts = append(parts, design.Part{Literal: literal + e.name + "#" + attribute + "#"}, design.Part{Field: attribute, Encoding: design.Text})
	return where(parts, func(p design.Part) bool { return p != design.Part{} })
}

// scopeField returns the field whose value is word i of the scope, in every sampled record whose claim
// is among the samples too. It prefers a field of the primary key.
func (e *entity) scopeField(attribute string, claims []claim, i int) *field {
	scopes := map[string][]string{}
	for _, c := range claims {
		scopes[c.value] = append(scopes[c.value], c.scope[i])
	}
	paired := where(e.having(attribute), func(s sample) bool { return scopes[s.value(attribute).Text] != nil })
	fitting := where(e.fields, func(f *field) bool {
		return len(paired) > 0 && every(paired, func(s sample) bool {
			return s.has(f.Name) && slices.Contains(scopes[s.value(attribute).Text], s.value(f.Name).Text)
		})
	})
	return cmp.Or(first(fitting, e.inKey), first(fitting, func(*field) bool { return true }))
}

var sentinelName = regexp.MustCompile(`(?i)uniq|constraint|sentinel`)

// findOwners checks whether the entity is a sentinel that an application writes by hand, as ElectroDB's
// manual advises. It must be called one, or be named for the field whose values it holds, as "EMAIL#..." is.
func (e *entity) findOwners() {
	key, _ := e.path(e.Primary())
	names := fmt.Sprint(e.label, " ", key.Templates())
	called, claimed := sentinelName.MatchString(names), 0
	for _, owner := range where(e.peers, func(o *entity) bool { return o != e }) {
		for _, f := range owner.fields {
			namedFor := !idName.MatchString(f.Name) && strings.Contains(slug(names, "", ""), slug(f.Name, "", "?"))
			if f.Type == design.String && !f.opaque && !owner.inKey(f) && (called || namedFor) {
				claimed += e.tieTo(owner, f, called)
			}
		}
	}
	const fewFields = 2 // A sentinel has little besides its key, such as the ID of its owner.
	own := where(e.fields, func(f *field) bool { return !e.inKey(f) && !e.isStamp(f) })
	if called && len(own) <= fewFields && (claimed == 0 || !e.Partial && !nearlyAll(claimed, len(e.samples))) {
		e.asked = append(e.asked, "these items seem to keep another entity's values unique, and the samples do not show how: give that entity an ap.Sentinel, if so")
	}
}

func nearlyAll(some, all int) bool { return 4*some >= 3*all }

// pair is a record, and the sentinel that holds its value.
type pair struct{ owner, sentinel sample }

// tieTo makes the entity the sentinel of an owner's field, if the samples bear that out. It returns
// how many of its own samples that explains.
func (e *entity) tieTo(owner *entity, f *field, called bool) int {
	pairs := e.pairs(owner, f)
	if len(pairs) == 0 || !called && (len(pairs) < 2 || !e.Partial && !nearlyAll(len(pairs), len(owner.having(f.Name)))) {
		return 0
	}
	s := sentinel{entity: e}
	for _, own := range where(e.fields, func(own *field) bool { return !e.isStamp(own) }) {
		if !slices.ContainsFunc(pairs, func(p pair) bool { return p.sentinel.has(own.Name) }) {
			continue
		}
		part, ok := owner.partFor(own, pairs)
		if !ok {
			owner.todo = append(owner.todo, fmt.Sprintf("each %q has an item of %q, whose %q comes from no field. If that keeps it unique, write the two in one transaction.", f.Name, e.label, own.Name))
			return 0
		}
		s.fields = append(s.fields, design.Template{Attribute: own.Name, Parts: []design.Part{part}})
	}
	if owner.sentinels = append(owner.sentinels, s); !called {
		owner.todo = append(owner.todo, fmt.Sprintf("the items of %q seem to keep %q unique, so a store writes and deletes them with each record. If they do not, delete that ap.Sentinel.", e.label, f.Name))
	}
	return len(pairs)
}

// pairs matches the owner's samples with the entity's, by a field of the entity's key that holds the
// owner's values in any letter case. There are none if two owners have one value.
func (e *entity) pairs(owner *entity, f *field) (best []pair) {
	owners := map[string]sample{}
	for _, s := range owner.having(f.Name) {
		value := strings.ToLower(s.value(f.Name).Text)
		if _, twice := owners[value]; twice {
			return nil
		}
		owners[value] = s
	}
	for _, key := range where(e.fields, e.inKey) {
		var found []pair
		for _, s := range e.samples {
			if o, ok := owners[strings.ToLower(s.value(key.Name).Text)]; ok {
				found = append(found, pair{o, s})
			}
		}
		if len(found) > len(best) && len(found) <= len(owners) {
			best = found
		}
	}
	return best
}

// partFor returns the field of the entity, or the constant, that gives a field of its sentinels.
func (e *entity) partFor(target *field, pairs []pair) (design.Part, bool) {
	text := pairs[0].sentinel.value(target.Name).Text
	same := every(pairs, func(p pair) bool { return p.sentinel.value(target.Name).Text == text })
	for _, encoding := range []design.Encoding{design.Raw, design.LowerCase, design.UpperCase} {
		for _, f := range e.fields {
			part := design.Part{Field: f.Name, Encoding: encoding}
			// A value that all pairs share may equal a field by chance.
			if f.Type == target.Type && f.Type != design.Document && (!same || len(pairs) == 1 || f.Name == target.Name) && every(pairs, func(p pair) bool {
				made, ok := codec.PartText(part, f.Type, p.owner.item[f.Name])
				return ok && made == p.sentinel.value(target.Name).Text
			}) {
				return part, true
			}
		}
	}
	return design.Part{Literal: text}, same && target.Type == design.String && text != ""
}
