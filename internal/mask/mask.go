// Package mask replaces the sensitive values of records with made-up ones, for a copy of a
// stage that more people may see than the stage itself.
//
// Under one secret a value always gets the same mask, and two values never get the same one,
// so keys stay unique and references still match. Masking happens before a record is encoded,
// so its keys, copies and computed fields are all made from the masked values.
//
// Read mask.go first. plan.go decides which fields to mask, and scramble.go makes the masks.
package mask

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// Masker masks the records of one stage. It is safe for concurrent use.
type Masker struct {
	scrambler scrambler
	plans     map[string]*plan
	// active says that the model marks some field. Otherwise records stay exactly as they are.
	active bool

	// hopeless holds the first values that turned out to have no mask. An enum has few values, and the search is slow.
	mu       sync.Mutex
	hopeless map[string]bool
}

const maxHopeless = 1000

// Fields returns the fields that are masked, or made again from masked ones, by entity.
func (m *Masker) Fields() map[string][]string {
	masked := map[string][]string{}
	for id, p := range m.plans {
		for name := range p.fields {
			if p.sensitive[name] {
				masked[id] = append(masked[id], name)
			}
		}
		slices.Sort(masked[id])
	}
	return masked
}

// Record masks a record in place. The record must have the field names of the stage's design.
// The warnings say what it did besides masking the fields in [Masker.Fields].
func (m *Masker) Record(r design.Record) (warnings design.Findings, err error) {
	p := m.plans[r.Entity]
	if p == nil {
		return nil, undeclared(r.Entity)
	}
	if !m.active {
		return nil, nil
	}
	if p.dropDerived(r.Item); p.unowned {
		warnings = append(warnings, design.Finding{
			Code: "mask-undeclared", Warning: true, Fix: "give the field that they keep unique an ap.Sentinel",
			Message: fmt.Sprintf("sentinels of %s that no owner makes were masked whole, since they may be sensitive, and so guard no value", r.Entity),
		})
	}
	for name, v := range r.Item {
		w := walk{Masker: m, entity: r.Entity, attribute: name}
		switch f := p.fields[name]; {
		case p.sensitive[name], p.unowned:
			v = w.mask(v, f)
		case p.declared[name]:
			v = w.keep(v, f.encoding)
		default:
			v, w.metUndeclared = w.mask(v, f), true
		}
		if r.Item[name] = v; w.failed {
			delete(r.Item, name)
			warnings = append(warnings, design.Finding{
				Code: "mask-left-out", Warning: true, Fix: "if the copy needs the field, give it a plain type such as string",
				Message: fmt.Sprintf("%q of %s was left out, since its Go type accepts no masked value", name, r.Entity),
			})
		} else if w.metUndeclared {
			warnings = append(warnings, design.Finding{
				Code: "mask-undeclared", Warning: true, Fix: "to copy it as it is, declare it in the struct",
				Message: fmt.Sprintf("what the struct of %s does not declare in %.80q was masked, since it may be sensitive", r.Entity, name),
			})
		}
	}
	return warnings, nil
}

func undeclared(entity string) *design.ItemError {
	return &design.ItemError{
		Code: "mask-unknown", Message: fmt.Sprintf("this program does not say which fields of %s are sensitive", entity),
		Fix: "run `migrate check`, and give the Runner the model's Transforms; if the model no longer has the entity, run `migrate up` on the target first",
	}
}

// field is what is known about the type of a value. The zero field knows nothing.
type field struct {
	// encoding is the Go field, if the program's struct has one.
	encoding *values.Field
	// isTime marks a time that is a number, or text in the layout that format gives.
	isTime bool
	format values.Format
}

func fieldOf(encoding *values.Field) field {
	f := field{encoding: encoding}
	if encoding != nil && encoding.IsTime() {
		f.format = encoding.Format()
		f.isTime = f.format.OfTime() || encoding.Type() == "N"
	}
	return f
}

// accepts reports whether the application could read v from the field.
func (f field) accepts(v types.AttributeValue) bool {
	if f.encoding == nil {
		return true
	}
	_, err := f.encoding.Decode(v)
	return err == nil
}

// walk is the masking of one attribute.
type walk struct {
	*Masker
	entity, attribute string
	// failed says that some value has no mask that its type accepts.
	failed, metUndeclared bool
}

// mask returns a value with every scalar in it masked. The keys of a map are data, and are masked too.
func (w *walk) mask(value types.AttributeValue, f field) types.AttributeValue {
	switch v := value.(type) {
	case *types.AttributeValueMemberNULL:
		return v
	case *types.AttributeValueMemberBOOL:
		return &types.AttributeValueMemberBOOL{} // Any consistent mask of two values would give them away.
	case *types.AttributeValueMemberS, *types.AttributeValueMemberN, *types.AttributeValueMemberB:
		return w.scalar(value, f)
	case *types.AttributeValueMemberM:
		members := make(design.Item, len(v.Value))
		for name, member := range v.Value {
			encoding, isField := memberOf(f.encoding, name)
			if !isField {
				masked, ok := w.scrambler.text(name, func(string) bool { return true })
				name, w.failed = masked, w.failed || !ok
			}
			members[name] = w.mask(member, fieldOf(encoding))
		}
		return &types.AttributeValueMemberM{Value: members}
	}
	element := fieldOf(elementOf(f.encoding))
	var elements []types.AttributeValue
	for _, v := range values.Members(value) {
		elements = append(elements, w.mask(v, element))
	}
	if _, isList := value.(*types.AttributeValueMemberL); isList || w.failed {
		return &types.AttributeValueMemberL{Value: elements}
	}
	return ddb.SetOf(elements)
}

func (w *walk) scalar(value types.AttributeValue, f field) types.AttributeValue {
	key := string(ddb.AppendValue([]byte(w.entity+"\x00"+w.attribute), value))
	w.mu.Lock()
	w.failed = w.failed || w.hopeless[key]
	w.mu.Unlock()
	if w.failed {
		return nil
	}
	masked, ok := w.scrambler.scalar(value, f)
	if w.failed = !ok; w.failed {
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.hopeless) < maxHopeless {
			w.hopeless[key] = true
		}
	}
	return masked
}

// keep returns the value of a field that is not sensitive, and masks only the members that its structs do not declare.
func (w *walk) keep(value types.AttributeValue, encoding *values.Field) types.AttributeValue {
	if encoding == nil {
		return value
	}
	switch v := value.(type) {
	case *types.AttributeValueMemberM:
		members := make(design.Item, len(v.Value))
		for name, member := range v.Value {
			if inner, isField := memberOf(encoding, name); isField || encoding.Fields() == nil {
				members[name] = w.keep(member, inner)
			} else {
				members[name], w.metUndeclared = w.mask(member, field{}), true
			}
		}
		return &types.AttributeValueMemberM{Value: members}
	case *types.AttributeValueMemberL:
		elements := make([]types.AttributeValue, len(v.Value))
		for i, element := range v.Value {
			elements[i] = w.keep(element, encoding.Elem())
		}
		return &types.AttributeValueMemberL{Value: elements}
	}
	return value
}

func elementOf(encoding *values.Field) *values.Field {
	if encoding == nil {
		return nil
	}
	return encoding.Elem()
}

// memberOf returns the Go type of a map's member, if it is known, and whether the member is a field of a struct.
func memberOf(encoding *values.Field, name string) (_ *values.Field, isField bool) {
	if encoding == nil {
		return nil, false
	}
	fields := encoding.Fields()
	if i := slices.IndexFunc(fields, func(f values.Field) bool {
		return f.Name == name || f.Former != "" && strings.EqualFold(f.Former, name)
	}); i >= 0 {
		return &fields[i], true
	}
	return encoding.Elem(), false
}
