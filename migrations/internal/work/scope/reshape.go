package scope

import (
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// reshape is a [design.Reshaping] that a stage has yet to do, or to take back.
type reshape struct {
	design.Reshaping
	from *codec.EntityCodec
	// function is nil if the program does not link it.
	function *design.Transform
	back     bool
}

// addReshapes adds the reshapes whose source entity the stage still serves. The others are done
// already: a step that supersedes another repeats that step's reshapes.
func (s *Scope) addReshapes(base *design.Design, all []design.Reshaping, back bool) {
	for _, one := range all {
		if was := base.Entity(one.From); was == nil || was.Retired || was.Pending {
			continue
		}
		r := &reshape{one, s.Codec.Entity(one.From), s.Transforms.Reshaper(one, s.Codec.Design), back}
		s.reshapes = append(s.reshapes, r)
	}
}

// Reshapes reports whether a Go function makes any of the derived items.
func (s *Scope) Reshapes() bool { return len(s.reshapes) > 0 }

// reads reports whether records of e are given to the function.
func (r *reshape) reads(e *codec.EntityCodec) bool {
	if !r.back {
		return e == r.from
	}
	return slices.Contains(r.To, e.ID) && r.function != nil && r.function.Inverse(e.ID) != nil
}

// maker returns the reshape that makes the items of a form, or nil.
func (s *Scope) maker(f *codec.Form) *reshape {
	for _, r := range s.reshapes {
		if !f.Dormant && (r.back && f.Entity == r.from || !r.back && slices.Contains(r.To, f.Entity.ID)) {
			return r
		}
	}
	return nil
}

func (s *Scope) reshaped(f *codec.Form) bool {
	return slices.ContainsFunc(s.reshapes, func(r *reshape) bool { return r.reads(f.Entity) })
}

// reshapedWants returns the items that functions make of one record.
func (s *Scope) reshapedWants(source codec.Placed, record design.Item) (wants []codec.Placed, err error) {
	for _, r := range s.reshapes {
		var made []codec.Placed
		switch {
		case !r.reads(source.Form.Entity):
		case r.back:
			made, err = s.restore(r, source, record)
		default:
			made, err = s.emit(r, source, record)
		}
		if err != nil {
			return nil, err
		}
		wants = append(wants, made...)
	}
	keys := make(map[string]bool, len(wants))
	for _, want := range wants {
		key := string(want.Form.Table.AppendKey([]byte(want.Form.Table.Name), want.Item))
		if keys[key] {
			return nil, &design.ItemError{
				Code: "outputs-collide", Message: fmt.Sprintf("the reshape gives two records of this item the same key in %s", want.Form.Table.Name),
				Fix: "correct the item, or make the function give each record a key of its own",
			}
		}
		keys[key] = true
	}
	return wants, nil
}

// emit returns the items of the records that a function makes of a source. Each item gets an
// attribute with the source's key, because the design cannot derive that.
func (s *Scope) emit(r *reshape, source codec.Placed, record design.Item) ([]codec.Placed, error) {
	records, err := r.apply(record)
	if err != nil {
		return nil, err
	}
	var wants []codec.Placed
	owner := &types.AttributeValueMemberM{Value: source.Key()}
	for _, made := range records {
		e := s.Codec.Entity(made.Entity)
		items, err := s.store(e, made.Item)
		if err != nil {
			return nil, err
		}
		// The function has structs of its own, and attributes that it does not read are passed
		// through, so the result may not fit the entity's types.
		if misfit, ok := errors.AsType[*design.ItemError](codec.CheckRecord(s.Transforms, e, made.Item)); ok {
			return nil, &design.ItemError{
				Code: codec.CodeTransform, Message: fmt.Sprintf("the function %q gave a record that does not fit: %s", r.Name, misfit.Message),
				Fix: "make the function read that attribute, and give it with the Go type and tag that the entity has",
			}
		}
		for _, p := range items {
			p.Item[codec.OwnerAttribute] = owner
			if err := codec.CheckLimits(p.Form.Table, p.Item); err != nil {
				return nil, err
			}
		}
		wants = append(wants, items...)
	}
	return wants, nil
}

// store returns the items that a store would write for a record.
func (s *Scope) store(e *codec.EntityCodec, record design.Item) ([]codec.Placed, error) {
	record, _, err := s.Transforms.Write(e.Entity, record, nil)
	if err != nil {
		return nil, err
	}
	return e.Encode(record)
}

// apply calls the function forward, even in a scope that goes back.
func (r *reshape) apply(record design.Item) ([]design.Record, error) {
	if r.function == nil {
		return nil, &design.ItemError{Code: codec.CodeTransform, Message: fmt.Sprintf("the function %q is not linked", r.Name), Fix: "link it"}
	}
	records, err := twice(r.function, record)
	for _, made := range records {
		if !slices.Contains(r.To, made.Entity) {
			return nil, &design.ItemError{
				Code: codec.CodeTransform, Message: fmt.Sprintf("the function %q gave a record of %q, and may give only %q", r.Name, made.Entity, r.To),
				Fix: "correct the function",
			}
		}
	}
	return records, err
}

// twice calls a function two times, to catch one that is not pure.
func twice(t *design.Transform, record design.Item) ([]design.Record, error) {
	first, err := t.Reshape(record)
	if err != nil {
		return nil, err
	}
	second, err := t.Reshape(record)
	if err != nil {
		return nil, err
	}
	if len(first) != len(second) || !slices.Equal(canonical(first), canonical(second)) {
		return nil, &design.ItemError{
			Code: "transform-impure", Message: fmt.Sprintf("the function %q gave two different results for this item", t.Name),
			Fix: "make it depend on its input alone: no clock, random number or counter",
		}
	}
	return first, nil
}

// canonical ignores the order of records, which may be that of a map.
func canonical(records []design.Record) []string {
	all := make([]string, len(records))
	for i, r := range records {
		all[i] = string(ddb.AppendItem([]byte(r.Entity), r.Item))
	}
	slices.Sort(all)
	return all
}

// Hold finds the source of an item of a joined form, and that source's table. It returns nil for an
// item that must be left alone. A reshaped item that names no source counts as its own source, so
// nothing claims it. The error is a [*design.ItemError].
func (s *Scope) Hold(f *codec.Form, item design.Item) (*codec.Holder, *design.Table, error) {
	held := codec.Placed{Form: f, Item: item}
	r := s.maker(f)
	if r == nil {
		holder, err := codec.Hold(f, item)
		return holder, f.Entity.Source.Table, err
	}
	if r.back {
		source, err := s.restorer(r, held)
		if source == nil {
			return nil, nil, err
		}
		return &codec.Holder{Placed: held, SourceKey: source.Key()}, source.Form.Table, nil
	}
	t := r.from.Source.Table
	if owner, ok := item[codec.OwnerAttribute].(*types.AttributeValueMemberM); ok && isKey(t, owner.Value) {
		return &codec.Holder{Placed: held, SourceKey: owner.Value}, t, nil
	}
	return &codec.Holder{Placed: held, SourceKey: held.Key()}, f.Table, nil
}

func isKey(t *design.Table, key design.Item) bool {
	attributes := t.Primary().Keys()
	return len(key) == len(attributes) && !slices.ContainsFunc(attributes, func(a design.Attribute) bool {
		v, ok := design.ValueOf(key[a.Name])
		return !ok || v.Type != a.Type
	})
}
