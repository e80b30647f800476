package design

import (
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// Fill records that a function makes the fields Outputs from the fields Inputs.
type Fill struct {
	Name    string   `json:"name"`
	Inputs  []string `json:"inputs"`
	Outputs []string `json:"outputs"`
	Kind    FillKind `json:"kind,omitempty"`
	// Common is set if the function is one of Keyshift's own.
	Common Common `json:"common,omitzero"`
	// Pending (routed) says that a conversion has not been cut over, so its old fields are
	// right if the two sides disagree.
	Pending bool `json:"pending,omitempty"`
}

// FillKind says when a [Fill] is applied.
type FillKind string

// The kinds of [Fill].
const (
	// Default gives its outputs to records that lack them.
	Default FillKind = ""
	// Computed makes its outputs again from its inputs, on every read and write.
	Computed FillKind = "computed"
	// Converted keeps its inputs, the old fields, in step with its outputs, the new ones.
	Converted FillKind = "converted"
)

// Is reports whether two fills are one declaration, in any designs.
func (f Fill) Is(other Fill) bool { return f.Name == other.Name && f.Kind == other.Kind }

// Written returns the fields that applying the fill may change.
func (f Fill) Written() []string {
	if f.Kind == Converted {
		return slices.Concat(f.Inputs, f.Outputs)
	}
	return f.Outputs
}

// FillsSince returns the entity's fills that it lacks in another design.
func (e *Entity) FillsSince(other *Entity) []Fill {
	return slices.DeleteFunc(slices.Clone(e.Fills), func(f Fill) bool { return slices.ContainsFunc(other.Fills, f.Is) })
}

// Current returns the name that a field has now, given any that it has had.
func (e *Entity) Current(name string) string {
	if f := e.Field(name); f != nil {
		return f.Name
	}
	return name
}

// Overlap reports whether two lists name a field in common, under any of its names.
func (e *Entity) Overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(x string) bool {
		return slices.ContainsFunc(b, func(y string) bool { return e.Current(x) == e.Current(y) })
	})
}

// Computes reports whether every write makes the field again from others.
func (e *Entity) Computes(name string) bool {
	return slices.ContainsFunc(e.Fills, func(f Fill) bool { return f.Kind == Computed && e.Overlap(f.Outputs, []string{name}) })
}

// Needs reports whether a program must link the fill in order to write the entity. It need
// not link a default, unless a computed field is made from that.
func (e *Entity) Needs(f Fill) bool {
	return f.Kind != Default || slices.ContainsFunc(e.Fills, func(g Fill) bool { return g.Kind == Computed && e.Overlap(g.Inputs, f.Outputs) })
}

// OrderFills puts each fill after those that write its inputs, and otherwise keeps
// their order, as it always does between two defaults. It reports false if some
// fills read each other's outputs in a circle.
func (e *Entity) OrderFills() bool {
	for done := range e.Fills {
		rest := e.Fills[done:]
		next := slices.IndexFunc(rest, func(f Fill) bool {
			return !slices.ContainsFunc(rest, func(g Fill) bool {
				return !f.Is(g) && (f.Kind != Default || g.Kind != Default) && e.Overlap(f.Inputs, g.Written())
			})
		})
		if next < 0 {
			return false
		}
		ready := rest[next]
		copy(rest[1:next+1], rest)
		rest[0] = ready
	}
	return true
}

// Links reports whether the program can apply the fill.
func (ts Transforms) Links(f Fill) bool {
	if f.Common.Function != "" {
		_, known := commons[f.Common.Function]
		return known
	}
	t := ts.Named(f.Name)
	return t != nil && (f.Kind != Converted || t.back != nil)
}

// Fill applies the entity's fills to a stored record, without changing its argument. It
// also returns the fills that the record needs and the program does not link.
//
// If the two sides of a conversion disagree, the old one is right until the cutover, and
// the new one after it. The error is an [*ItemError].
func (ts Transforms) Fill(e *Entity, record Item) (filled Item, unlinked []Fill, err error) {
	return ts.Write(e, record, record)
}

// Write is [Transforms.Fill] for a record that a program is about to store. before is the
// record that it read, or nil for a put. If the program changed one side of a conversion,
// Write makes the other side from it.
func (ts Transforms) Write(e *Entity, record, before Item) (filled Item, unlinked []Fill, err error) {
	for _, f := range e.Fills {
		outputs := f.Outputs
		if f.Kind == Default {
			outputs = slices.DeleteFunc(slices.Clone(outputs), func(name string) bool { return !ddb.Absent(record[e.Current(name)]) })
		}
		var made Item
		switch {
		case len(outputs) == 0, e.upToDate(&f, record):
			continue
		case !ts.Links(f):
			unlinked = append(unlinked, f)
			continue
		case f.Kind == Converted:
			outputs, made, err = ts.convert(e, f, record, before)
		default:
			made, err = ts.run(f, e.pick(record, f.Inputs), false)
		}
		if err != nil {
			return nil, nil, err
		}
		if !ddb.EqualItems(e.pick(record, outputs), only(made, outputs)) {
			record = maps.Clone(record)
			for _, name := range outputs {
				ddb.Assign(record, e.Current(name), made[name])
			}
			if err := ts.checkMade(e, f, outputs, record); err != nil {
				return nil, nil, err
			}
		}
	}
	return record, unlinked, nil
}

// upToDate reports whether a record already has what one of Keyshift's functions computes. That is
// so for nearly every record that is read, and this finds it out with no map.
func (e *Entity) upToDate(f *Fill, record Item) bool {
	if _, known := commons[f.Common.Function]; !known || f.Kind != Computed || len(f.Inputs) != 1 {
		return false
	}
	input := record[e.Current(f.Inputs[0])]
	if ddb.Absent(input) {
		input = nil
	}
	v, err := f.common(input)
	return err == nil && ddb.Equal(v, record[e.Current(f.Outputs[0])])
}

// checkMade refuses a value that a fill has made, if the program's struct could not read it.
func (ts Transforms) checkMade(e *Entity, f Fill, names []string, record Item) error {
	for _, own := range ts.Declared(e) {
		for _, name := range names {
			if field := e.Field(name); field != nil && field.SameAs(own) && record[field.Name] != nil {
				if _, err := own.Encoding.Decode(record[field.Name]); err != nil {
					return failed(f.Name, fmt.Errorf("the field %s, whose Go type is %s, cannot hold what it gave", own.Go.Name, own.Go.Type))
				}
			}
		}
	}
	return nil
}

// convert returns the side of a conversion that must change, if any, and its values.
func (ts Transforms) convert(e *Entity, f Fill, record, before Item) (side []string, made Item, err error) {
	older, newer := e.pick(record, f.Inputs), e.pick(record, f.Outputs)
	wroteOld, wroteNew := !ddb.EqualItems(older, e.pick(before, f.Inputs)), !ddb.EqualItems(newer, e.pick(before, f.Outputs))
	back, neither := !f.Pending, len(older)+len(newer) == 0
	if wroteOld != wroteNew {
		back = wroteNew
	} else if neither && f.Common.Function == "" {
		// The record has neither field, which may mean that omitempty left out a zero. Take it for
		// the new field's zero only if a put wrote it.
		back = before == nil && !StructFields(ts.Named(f.Name).In)[0].Optional
	}
	from, to, side := older, newer, f.Outputs
	if back {
		from, to, side = newer, older, f.Inputs
	}
	made, err = ts.run(f, from, back)
	if err == nil && ddb.EqualItems(made, to) {
		return nil, nil, nil
	}
	// One side may be more exact than the other, and must then be left as it is.
	if other, failure := ts.run(f, to, !back); failure == nil && !neither && ddb.EqualItems(other, from) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	if wroteOld && wroteNew {
		return nil, nil, failed(f.Name, fmt.Errorf("the record has %q and %q, which do not hold the same value", f.Inputs, f.Outputs))
	}
	// The two directions must agree, or each release that reads the record and puts it again
	// would change the value.
	again, err := ts.run(f, made, !back)
	if err == nil {
		again, err = ts.run(f, again, back)
	}
	if err == nil && !ddb.EqualItems(again, made) {
		err = failed(f.Name, fmt.Errorf("its two directions do not undo each other for this record's %q", side))
	}
	return side, made, err
}

// InStep reports whether the two sides of a conversion are known to hold the same value.
func (ts Transforms) InStep(e *Entity, f Fill, record Item) bool {
	if !ts.Links(f) {
		return false
	}
	side, _, err := ts.convert(e, f, record, record)
	return side == nil && err == nil
}

// Redundant reports whether the new side of a conversion holds nothing that the
// old side would not give again.
func (ts Transforms) Redundant(e *Entity, f Fill, record Item) bool {
	if !ts.Links(f) {
		return false
	}
	made, err := ts.run(f, e.pick(record, f.Inputs), false)
	return err == nil && ddb.EqualItems(made, e.pick(record, f.Outputs))
}

// run returns the values that a linked fill makes of its inputs or, going back,
// of its outputs. Both are under the fill's own names, and none is NULL.
func (ts Transforms) run(f Fill, from Item, back bool) (Item, error) {
	if f.Common.Function != "" {
		return f.runCommon(from, back)
	}
	t, names := ts.Named(f.Name), f.Outputs
	if back {
		t, names = t.back, f.Inputs
	}
	if len(from) == 0 && f.Kind == Converted {
		return only(t.ofOmitted(), names), nil
	}
	results, err := t.call(from)
	if err != nil {
		return nil, err
	}
	made := only(results[0].Item, names)
	if len(made) < len(names) && t.Out != nil {
		// The fill has the Go name of a field that the entity stores in spite of its json tag.
		for _, out := range values.Of(t.Out).Fields() {
			if v := results[0].Item[out.Name]; !ddb.Absent(v) && slices.Contains(names, out.Former) {
				made[out.Former] = v
			}
		}
	}
	return made, nil
}

// pick returns the values that a record has for some fields, under the names given.
func (e *Entity) pick(record Item, names []string) Item {
	picked := make(Item, len(names))
	for _, name := range names {
		if v := record[e.Current(name)]; !ddb.Absent(v) {
			picked[name] = v
		}
	}
	return picked
}

// only returns the values that an item has for some attributes.
func only(item Item, names []string) Item { return new(Entity).pick(item, names) }
