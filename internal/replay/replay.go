// Package replay does to one record, in memory, what the steps of a history did to a
// stage's tables. That is how a record which was saved at one step gets into a stage
// that is at a later one.
package replay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Replay replays the steps of one history. It is safe for concurrent use.
// Its errors are [*design.ItemError].
type Replay struct {
	// Serves, if set, reports whether the target stage serves an entity. Until a contract step, it may
	// serve the old side of a split or a merge, and then a write of that side makes the new one too.
	Serves func(entity string) bool

	history   design.History
	functions design.Transforms
	// names gives, for each entity and each name that a field has had, all the names of that field, oldest first.
	names map[string]map[string][]string
	// fills lists every fill that each entity has had, oldest first.
	fills map[string][]design.Fill
	// reshapers holds the function of each reshape by its name, or nil if the program does not link it.
	reshapers map[string]*design.Transform
	// codecs holds the codec of each step that has a split or a merge.
	codecs map[*design.Step]func() (*codec.Codec, error)
}

// New returns the replay of a history with the functions that the program links.
func New(h design.History, functions design.Transforms) *Replay {
	r := &Replay{
		history: h, functions: functions,
		names: map[string]map[string][]string{}, fills: map[string][]design.Fill{}, reshapers: map[string]*design.Transform{},
		codecs: map[*design.Step]func() (*codec.Codec, error){},
	}
	for _, step := range h {
		for _, e := range step.Design.Entities {
			r.learn(&e)
		}
		if step.Design.Regroupings != nil {
			r.codecs[step] = sync.OnceValues(func() (*codec.Codec, error) { return codec.Compile(&step.Design) })
		}
		for _, reshape := range step.Reshapes {
			r.reshapers[reshape.Name] = functions.Reshaper(reshape, &step.Design)
		}
	}
	return r
}

func (r *Replay) learn(e *design.Entity) {
	if r.names[e.ID] == nil {
		r.names[e.ID] = map[string][]string{}
	}
	for _, f := range e.Fields {
		all := append(slices.Clone(f.Was), f.Name)
		for _, name := range all {
			if len(all) > len(r.names[e.ID][name]) {
				r.names[e.ID][name] = all
			}
		}
	}
	for _, f := range e.Fills {
		if !slices.ContainsFunc(r.fills[e.ID], f.Is) {
			r.fills[e.ID] = append(r.fills[e.ID], f)
		}
	}
}

// Names returns all the names that a field has in the history, given any one of them.
// It returns nil for an attribute that no step declares.
func (r *Replay) Names(entity, field string) []string { return r.names[entity][field] }

// Fills returns every fill that an entity has in the history, oldest first.
func (r *Replay) Fills(entity string) []design.Fill { return r.fills[entity] }

// Carried is what some steps have made of a record. A reshape may make several, and a purge none.
type Carried struct {
	Records []design.Record
	// Waiting holds the records that need [Replay.Join] to go on.
	Waiting []Part
	// Warnings say what a contract step took away.
	Warnings design.Findings
}

// Carry takes a record that a stage held at the step from through the later steps, up to
// and including to. It may change its argument's item.
func (r *Replay) Carry(ctx context.Context, from, to int, record design.Record) (c Carried, _ error) {
	if err := r.carry(ctx, &c, from, from+1, to, record); err != nil {
		return Carried{}, err
	}
	return c, nil
}

// carry adds to c what the steps from number on make of some records, which began at the step from.
func (r *Replay) carry(ctx context.Context, c *Carried, from, number, to int, records ...design.Record) (err error) {
	for ; number <= to; number++ {
		step := r.history.Step(number)
		if r.history.SupersededBy(number, to) != nil || r.history[:from].Holding(step.Data) != nil {
			continue
		}
		var next []design.Record
		for _, one := range records {
			var made []design.Record
			var warnings design.Findings
			switch g := step.Design.Regrouping(one.Entity); {
			case g == nil || (one.Entity == g.Whole) == g.Merge:
				made, warnings, err = r.step(ctx, step, one)
			case r.keepsOldSide(step, g, one.Entity):
				made = []design.Record{one}
			default:
				err = r.regroup(ctx, c, from, number, to, one)
			}
			if err != nil {
				return err
			}
			next, c.Warnings = append(next, made...), append(c.Warnings, warnings...)
		}
		records = next
	}
	c.Records = append(c.Records, records...)
	return nil
}

func (r *Replay) step(ctx context.Context, step *design.Step, record design.Record) (made []design.Record, warnings design.Findings, err error) {
	if i := slices.IndexFunc(step.Reshapes, func(s design.Reshaping) bool { return s.From == record.Entity }); i >= 0 {
		made, err = r.reshape(step.Reshapes[i], record.Item)
		return made, nil, err
	}
	e := step.Design.Entity(record.Entity)
	if e == nil || e.Retired {
		return nil, design.Findings{{
			Code: "entity-not-live", Warning: true, Fix: "to keep such records, load them into a stage at an earlier step",
			Message: fmt.Sprintf("the record was left out, since step %s retired %s", step.ID(), record.Entity),
		}}, nil
	}
	if warnings, err = r.Conform(e, record.Item); err != nil {
		return nil, nil, err
	}
	if record.Item, err = r.fill(e, record.Item, nil); err != nil {
		return nil, nil, err
	}
	if data := step.Data; data != nil && data.Entity == e.ID && data.Kind != design.Seed {
		if r.functions.Reviser(data) == nil {
			return nil, nil, &design.ItemError{
				Code: codeUnlinked, Fix: "declare it again, as it was",
				Message: fmt.Sprintf("the record must go through the %s %q, and this program does not declare it", data.Kind, data.ID),
			}
		}
		revised, err := r.functions.Revise(ctx, data, e, record.Item)
		if err != nil || revised == nil {
			return nil, nil, err
		}
		if record.Item, err = r.fill(e, maps.Clone(revised), record.Item); err != nil {
			return nil, nil, err
		}
	}
	return []design.Record{record}, warnings, nil
}

func (r *Replay) reshape(s design.Reshaping, record design.Item) ([]design.Record, error) {
	function := r.reshapers[s.Name]
	if function == nil {
		return nil, notLinked(s.Name, s.From, s.To)
	}
	made, err := function.Reshape(record)
	for _, one := range made {
		if !slices.Contains(s.To, one.Entity) {
			return nil, &design.ItemError{
				Code: codec.CodeTransform, Fix: "correct the function",
				Message: fmt.Sprintf("the function %q gave a record of %q, and may give only %q", s.Name, one.Entity, s.To),
			}
		}
	}
	return made, err
}

// fill applies the entity's defaults, computed fields and conversions to a record that was made from before.
func (r *Replay) fill(e *design.Entity, record, before design.Item) (design.Item, error) {
	filled, unlinked, err := r.functions.Write(e, record, before)
	for _, f := range unlinked {
		// A later write computes the field anyway, unless it is no longer computed.
		if f.Kind != design.Computed {
			return nil, notLinked(f.Name, f.Inputs, f.Outputs)
		}
	}
	return filled, err
}

const codeUnlinked = "transform-missing"

func notLinked[From string | []string](function string, from From, to []string) error {
	return &design.ItemError{
		Code: codeUnlinked, Fix: "give the function to NewModel with ap.Link",
		Message: fmt.Sprintf("only the function %q can turn the item's %q into %q, and this program does not link it", function, from, to),
	}
}

// Conform changes a record of any step, earlier or later, so that it has the attributes of e.
// Unlike [Replay.Carry] it goes by the record's content alone, and so applies no data step.
// The warnings name the attributes that it took out because a contract step removed them.
func (r *Replay) Conform(e *design.Entity, record design.Item) (warnings design.Findings, err error) {
	for _, f := range e.Fields {
		for _, name := range slices.Backward(r.Names(e.ID, f.Name)) {
			if name == f.Name {
				continue
			}
			if v := record[name]; v != nil && (record[f.Name] == nil || ddb.Equal(v, record[f.Name])) {
				record[f.Name] = v
				delete(record, name)
			}
		}
	}
	if err := r.useRemoved(e, record); err != nil {
		return nil, err
	}
	for _, name := range e.Removed {
		if record[name] != nil {
			delete(record, name)
			warnings = append(warnings, design.Finding{
				Code: codec.CodeAttributeGone, Warning: true, Fix: "to keep its values, give it another name in the input",
				Message: fmt.Sprintf("%q was left out, since a contract step removed it from %s", name, e.ID),
			})
		}
	}
	return warnings, nil
}

// useRemoved applies the fills that read an attribute which a contract step has since removed.
// Otherwise a record that was saved before their step would lose that value.
func (r *Replay) useRemoved(e *design.Entity, record design.Item) error {
	removed := func(name string) bool { return !ddb.Absent(record[name]) && slices.Contains(e.Removed, name) }
	present := func(name string) bool { return record[e.Current(name)] != nil }
	for _, f := range r.fills[e.ID] {
		if !slices.ContainsFunc(f.Inputs, removed) || f.Kind == design.Computed && slices.ContainsFunc(f.Outputs, present) {
			continue
		}
		filled, unlinked, err := r.functions.Write(&design.Entity{Fields: e.Fields, Fills: []design.Fill{f}}, record, nil)
		if err != nil {
			return err
		}
		if unlinked != nil {
			return notLinked(f.Name, f.Inputs, f.Outputs)
		}
		maps.Copy(record, filled)
		if f.Kind == design.Converted {
			delete(record, f.Inputs[0])
		}
	}
	return nil
}
