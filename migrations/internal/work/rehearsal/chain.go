// Package rehearsal takes a stage's real items through its pending steps in
// memory, to find what each would refuse and to count what it would consume.
package rehearsal

import (
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Step is one pending step.
type Step struct {
	Number int
	// Before is the routed design that the step starts from.
	Before *codec.Codec
	// Scope is that of a step that adds or, with Cleanup, what a contract verifies.
	Scope   *scope.Scope
	Cleanup *scope.Cleanup
	// Retained lists the tables that a contract seals, by a scan.
	Retained []string
	// Begun says that items may already have the attributes that the step adds.
	Begun bool
	// Mirror says that the step ends in a switch, whose proof is a second pass.
	Mirror bool

	// Count is what the rehearsal found.
	Count Count
}

func (s *Step) codec() *codec.Codec {
	if s.Cleanup != nil {
		return s.Cleanup.Codec
	}
	return s.Scope.Codec
}

// scans returns a table for each scan that the step makes before it has written
// anything, and for each that it makes after.
func (s *Step) scans() (before, after []*design.Table) {
	w := s.Scope
	if s.Cleanup != nil {
		sealed := w.Tables(func(f *codec.Form) bool { return w.Compared(f) && slices.Contains(s.Retained, f.Table.Name) })
		return slices.Concat(w.Tables(w.Compared), s.Cleanup.Tables(), sealed), nil
	}
	if w.Checks() {
		before = w.Tables(w.Checked)
	}
	if w.Writes() {
		after = w.Tables(w.Compared)
	}
	if s.Mirror {
		after = slices.Concat(after, after)
	}
	return slices.Concat(before, w.Tables(w.Feeds), w.Tables(w.Rewritten)), after
}

// visitor is told what each step does with one item: the error that refuses it,
// or what becomes of it.
type visitor func(step int, v visit, err error)

type visit struct {
	codec.Placed
	// after is the item when the step is done, if it changes; gone says that it goes.
	after design.Item
	gone  bool
	wants []codec.Placed
}

// walk takes a stored item through the first step and, if it is its record's
// source, all of the record's items through the others.
func walk(steps []*Step, t *design.Table, item design.Item, tell visitor) {
	records := steps[0].take(0, t, item, tell)
	for i := 1; i < len(steps); i++ {
		var next []design.Record
		for _, record := range records {
			e := steps[i].Before.Entity(record.Entity)
			if e == nil {
				continue
			}
			items, err := e.Encode(record.Item)
			if err != nil {
				tell(i, visit{}, err)
				return
			}
			for _, p := range items {
				next = append(next, steps[i].take(i, p.Form.Table, p.Item, tell)...)
			}
		}
		records = next
	}
}

// take does the step for one item. If that is a source that the step accepts and
// keeps, it returns its record, and those that a reshape makes of it.
func (s *Step) take(index int, t *design.Table, item design.Item, tell visitor) (records []design.Record) {
	form, err := s.codec().Identify(t.Name, item)
	v := visit{Placed: codec.Placed{Form: form, Item: item}}
	if err == nil {
		err = s.apply(&v)
	}
	for _, p := range append([]codec.Placed{v.Placed}, v.wants...) {
		if err == nil && p.Form == p.Form.Entity.Source && !v.gone {
			record := design.Record{Entity: p.Form.Entity.ID}
			record.Item, err = s.Scope.Record(p.Form, p.Item)
			records = append(records, record)
		}
	}
	if tell(index, v, err); err != nil {
		return nil
	}
	return records
}

func (s *Step) apply(v *visit) (err error) {
	if s.Cleanup != nil {
		v.gone = s.Cleanup.Drops(v.Form)
		if names := s.Cleanup.Strips(v.Form, v.Item); names != nil {
			v.after = maps.Clone(v.Item)
			maps.DeleteFunc(v.after, func(name string, _ types.AttributeValue) bool { return slices.Contains(names, name) })
		}
		return nil
	}
	if !s.Begun {
		if err := s.Scope.Admit(v.Form, v.Item); err != nil {
			return err
		}
	}
	if v.wants, err = s.Scope.Wants(v.Form, v.Item); err != nil {
		return err
	}
	update, err := s.Scope.Rewrite(v.Form, v.Item)
	if update != nil {
		v.after = update.Want
	}
	return err
}
