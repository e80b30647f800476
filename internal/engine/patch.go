package engine

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// Edit is a change to one field, which DynamoDB can make without the record being read.
type Edit struct {
	// Field is the program's name for it.
	Field string
	Op    EditOp
	Value types.AttributeValue
}

// EditOp is what an [Edit] does with its value.
type EditOp int

// The kinds of edit. All but SetTo take an absent or NULL field for zero or empty.
const (
	// SetTo replaces the field, or removes it if the value is nil.
	SetTo EditOp = iota
	// Increase adds a number.
	Increase
	// Append adds a list's elements at the end of a list.
	Append
	// AddMembers adds a set's members to a set, and DeleteMembers takes them out.
	AddMembers
	DeleteMembers
)

func (w *Write) patches() bool { return w.Kind == Add || w.Kind == Patch }

// checkEdits refuses edits that are wrong under any design.
func (w *Write) checkEdits() error {
	if w.patches() && len(w.Edits) == 0 {
		return fmt.Errorf("%w: a patch needs at least one change", ErrInvalid)
	}
	for i, e := range w.Edits {
		f := w.Entity.declared.Field(e.Field)
		switch {
		case e.Op == Increase && (f == nil || f.Name != e.Field || f.Type != design.Number):
			return fmt.Errorf("%w: %q is no stored name of a number field of %s", ErrInvalid, e.Field, w.Entity.ID())
		case f == nil || f.Name != e.Field:
			return fmt.Errorf("%w: %q is no stored name of a field of %s", ErrInvalid, e.Field, w.Entity.ID())
		case slices.ContainsFunc(w.Edits[:i], func(earlier Edit) bool { return earlier.Field == e.Field }):
			return fmt.Errorf("%w: the patch changes %q twice, so combine the two", ErrInvalid, e.Field)
		}
	}
	return nil
}

// checkComputed refuses an edit that the next write would undo.
func (w *Write) checkComputed(b *binding) error {
	for _, e := range w.Edits {
		if b.Computes(b.name(e.Field)) {
			return fmt.Errorf("%w: %q is computed, so %s the field that it is made from", ErrInvalid, e.Field, map[bool]string{true: "add to", false: "change"}[e.Op == Increase])
		}
	}
	return nil
}

// edited returns a record with the edits made, as DynamoDB would make them.
func edited(record design.Item, edits []Edit) (design.Item, error) {
	record = maps.Clone(record)
	for _, e := range edits {
		v, err := e.apply(record[e.Field])
		if err != nil {
			return nil, err
		}
		set(record, e.Field, v)
	}
	return record, nil
}

func (e Edit) apply(v types.AttributeValue) (types.AttributeValue, error) {
	switch {
	case e.Op == SetTo:
		return e.Value, nil
	case e.Op == Increase:
		return plus(v, e.amount())
	case !ddb.Absent(v) && ddb.TypeOf(v) != ddb.TypeOf(e.Value):
		return nil, fmt.Errorf("%w: %q is stored as %s, and not as %s", ErrBadItem, e.Field, ddb.TypeOf(v), ddb.TypeOf(e.Value))
	case e.Op == Append:
		return &types.AttributeValueMemberL{Value: slices.Concat(values.Members(v), values.Members(e.Value))}, nil
	case e.Op == AddMembers:
		return ddb.SetOf(slices.Concat(ddb.Members(v), ddb.Members(e.Value))), nil
	}
	return ddb.Without(v, e.Value), nil
}

func (e Edit) amount() *big.Rat {
	text, _ := design.ValueOf(e.Value)
	amount, _ := new(big.Rat).SetString(text.Text)
	return amount
}

// whole returns the amount, and whether that is written as an integer of 64 bits.
func (e Edit) whole() (int64, bool) {
	text, _ := design.ValueOf(e.Value)
	n, err := strconv.ParseInt(text.Text, 10, 64)
	return n, err == nil
}

// patch is a patch as one UpdateItem makes it. Its names are those of attributes.
type patch struct {
	// sets has the new value of each attribute that is replaced, or nil to remove it.
	sets []assignment
	// others are the edits that depend on the stored value.
	others []Edit
	// needs lists attributes that the item must have.
	needs []string
}

type assignment struct {
	name  string
	value types.AttributeValue
}

func (p *patch) set(name string, v types.AttributeValue) {
	p.sets = append(slices.DeleteFunc(p.sets, func(s assignment) bool { return s.name == name }), assignment{name, v})
}

// planPatch returns nil unless the edits, and all that follows from them, can be sent with no read.
func (c *change) planPatch(a *attempt) *patch {
	p := new(patch)
	for _, e := range c.Edits {
		name := c.name(e.Field)
		r, ranged := c.Ranges[e.Field]
		if e.Op == Increase && r.Least != nil {
			_, ranged = e.whole()
		}
		switch {
		case !c.plain(name), name == c.version, name == c.updated, name == c.created, slices.Contains(c.Removed, name), slices.Contains(c.Layout.Has, name):
			return nil
		case e.Op == SetTo:
			p.set(name, e.Value)
		case !c.inert(name), name == c.expiry.Expiry, e.Op == Increase && !ranged:
			return nil
		default:
			p.others = append(p.others, e)
		}
	}
	if c.updated != "" {
		p.set(c.updated, c.timestamp(c.updated, a.options.Now()))
	}
	if !c.inert(c.version) || !c.plain(c.updated) {
		return nil
	}
	inert := true
	for i, s := range p.sets {
		if ddb.Absent(s.value) && slices.Contains(c.neverNull, s.name) {
			p.sets[i].value = nil
		}
		inert = inert && c.inert(s.name) && s.name != c.expiry.Expiry
	}
	// While a step is open, a backfill skips an item whose inputs change, and relies on the
	// writer to make all that is derived. Only a write that has read the record can.
	if !inert && (a.view.Open != nil || !c.derive(a, p)) {
		return nil
	}
	return p
}

// derive adds to a patch the computed fields and the index keys that follow from its values.
// It returns false if one of them also depends on a field that only a read would give.
func (c *change) derive(a *attempt, p *patch) bool {
	record, changed := maps.Clone(c.want), []string(nil)
	for _, s := range p.sets {
		set(record, s.name, s.value)
		changed = append(changed, s.name)
	}
	e := c.lookup.Entity
	for _, f := range e.Fills {
		if !e.Overlap(f.Inputs, changed) {
			continue
		}
		unknown := func(name string) bool {
			return !c.among(changed, e.Current(name)) && !slices.Contains(c.key, e.Current(name))
		}
		if f.Kind != design.Computed || !a.options.Fills.Links(f) || slices.ContainsFunc(f.Inputs, unknown) {
			return false
		}
		var err error
		if record, _, err = a.options.Fills.Write(&design.Entity{Fields: e.Fields, Fills: []design.Fill{f}}, record, nil); err != nil {
			return false
		}
		for _, output := range f.Outputs {
			field := e.Field(output)
			if field.Alias != "" || slices.Contains(c.Layout.KeyOnly, field.Name) {
				return false
			}
			p.set(field.Name, record[field.Name])
			changed = append(changed, field.Name)
		}
	}
	// An empty value is left out of a key, or refused. Encoding the whole record decides which.
	empty := func(name string) bool {
		v, scalar := design.ValueOf(record[name])
		return scalar && v.Text == "" && slices.Contains(c.neverNull, name)
	}
	if slices.ContainsFunc(changed, empty) || c.CheckChange(record, nil) != nil {
		return false
	}
	keys, ok := c.Forms[0].Rekey(record, slices.Concat(c.key, changed), changed)
	for _, name := range slices.Sorted(maps.Keys(keys.Keys)) {
		p.set(name, keys.Keys[name])
	}
	p.needs = keys.Needs
	return ok
}

// patchExpressions returns the update expression of a read-free patch, and tests with its conditions added.
func (c *change) patchExpressions(x *expr.Builder, tests []expr.Expr) (expr.Expr, []expr.Expr) {
	tests = append(tests, x.Exists(c.Forms[0].Table.Partition.Name))
	for _, name := range c.patch.needs {
		tests = append(tests, x.Exists(name))
	}
	sets, removes, adds, deletes := make([]string, 0, 4), []string(nil), make([]string, 0, 2), []string(nil)
	for _, s := range c.patch.sets {
		if s.value != nil {
			sets = append(sets, x.Name(s.name)+" = "+x.Value(s.value))
		} else {
			removes = append(removes, x.Name(s.name))
		}
	}
	for _, e := range c.patch.others {
		name := c.name(e.Field)
		ref := x.Name(name)
		if e.Op == Increase {
			n, _ := e.whole()
			tests = append(tests, c.Ranges[e.Field].allows(x, ref, n))
		} else {
			tests = append(tests, expr.Or(x.Absent(name), hasType(x, ref, ddb.TypeOf(e.Value))))
		}
		switch e.Op {
		case Append:
			sets = append(sets, ref+" = list_append(if_not_exists("+ref+", "+x.Value(&types.AttributeValueMemberL{Value: []types.AttributeValue{}})+"), "+x.Value(e.Value)+")")
		case DeleteMembers:
			deletes = append(deletes, ref+" "+x.Value(e.Value))
		default:
			adds = append(adds, ref+" "+x.Value(e.Value))
		}
	}
	if c.version != "" {
		ref := x.Name(c.version)
		adds = append(adds, ref+" "+x.Value(number(1)))
		if r, ok := c.Ranges[c.program.declared.Version]; ok {
			tests = append(tests, r.allows(x, ref, 1))
		}
	}
	text := appendClause(appendClause(make([]byte, 0, 128), " ADD ", adds), " SET ", sets)
	text = appendClause(appendClause(text, " REMOVE ", removes), " DELETE ", deletes)
	return expr.Raw(string(text[1:])), tests
}

func appendClause(text []byte, keyword string, actions []string) []byte {
	for _, action := range actions {
		text, keyword = append(append(text, keyword...), action...), ", "
	}
	return text
}

// patched sets the result of a read-free patch from the item that DynamoDB returned.
func (c *change) patched(a *attempt, item design.Item) (err error) {
	c.item, c.decodeInPlace = item, true
	if c.result, err = a.record(c.lookup); err == nil {
		c.result, _, err = a.options.Fills.Fill(c.lookup.Entity, c.result)
	}
	if c.own(c.result); err != nil {
		return Unreadable(err)
	}
	return nil
}

// Unreadable returns the error of a write that took effect, but whose result cannot be returned.
// It is an [ErrUnknownOutcome], since any other error promises that nothing was written.
func Unreadable(cause error) error { return unreadableError{cause.Error()} }

type unreadableError struct{ cause string }

func (e unreadableError) Error() string {
	return "it took effect, so do not repeat it, but its result cannot be returned: " + e.cause
}

func (unreadableError) Unwrap() error { return ErrUnknownOutcome }
