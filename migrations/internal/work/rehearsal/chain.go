// Package rehearsal takes a stage's real items through its pending steps in memory, and writes
// nothing. It finds the items that each step would refuse, and counts the capacity that it would
// consume. Read run.go first, then chain.go.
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
	// Before is the design that the step starts from.
	Before *codec.Codec
	// Scope is the scope of a step that adds. For a contract step it is what the step verifies, and
	// Cleanup is what it removes.
	Scope   *scope.Scope
	Cleanup *scope.Cleanup
	// Retained lists the tables that a contract step gives up, and scans once more for their
	// digests.
	Retained []string
	// Begun says that items may already have the attributes that the step adds.
	Begun bool
	// Mirror says that the step is a mirror, whose cutover compares the sides a second time.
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

// scans returns a table for each scan that the step makes: those before it has written anything,
// and those after.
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
	// after is the item once the step is done, if the step changes it. gone says that the step
	// deletes it.
	after design.Item
	gone  bool
	wants []codec.Placed
}

// walk takes a stored item through the first step. If the item is its record's source, walk then
// takes all of that record's items through each later step.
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

// take does the step for one item. If that is a source item which the step accepts and keeps, take
// returns its record, and the records that a reshape makes of it.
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
	if v.wants, err = s.Scope.Makes(v.Form, v.Item); err != nil {
		return err
	}
	update, err := s.Scope.Rewrite(v.Form, v.Item)
	if update != nil {
		v.after = update.Want
	}
	return err
}
