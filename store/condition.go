package store

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// Condition is a test on a record: the stored one, for a write, or each result,
// for a filter. Fields go by their stored names, and dots lead into maps and nested structs, as in
// "address.city", unless a field has that very name. A comparison with a field or a
// record that is absent does not hold. Times compare as instants.
//
// An unknown field or a value of the wrong type gives [ErrInvalid], before any request.
// DynamoDB evaluates a condition of up to 40 terms where it can, and the store otherwise,
// with the same result. The zero Condition always holds.
type Condition struct {
	resolve func(*entity) (engine.Condition, error)
}

func (c Condition) of(e *entity) (engine.Condition, error) {
	if c.resolve == nil {
		return engine.Condition{}, nil
	}
	return c.resolve(e)
}

func fixed(c engine.Condition) Condition {
	return Condition{func(*entity) (engine.Condition, error) { return c, nil }}
}

// IfExists holds if the record exists, and has not expired.
func IfExists() Condition { return fixed(engine.Condition{Operator: engine.Exists}) }

// IfAbsent holds unless the record exists.
func IfAbsent() Condition { return Not(IfExists()) }

// Has holds if the field is stored, and is not NULL.
func Has(field string) Condition {
	return Condition{func(e *entity) (engine.Condition, error) {
		c, _, err := e.locate(field)
		c.Operator = engine.Present
		return c, err
	}}
}

// Lacks holds if the field is absent or NULL, as every field is when there is no record.
func Lacks(field string) Condition { return Not(Has(field)) }

// locate returns a condition on a field, which may lie inside another, and the field's
// encoding. That is nil for an unknown field, which the engine refuses, and inside a field
// of no fixed type.
func (e *entity) locate(field string) (c engine.Condition, _ *values.Field, _ error) {
	if f := e.info.GoField(field); f != nil {
		return engine.Condition{Field: field}, f.Encoding, nil
	}
	names := strings.Split(field, ".")
	outer := e.info.GoField(names[0])
	if outer == nil {
		return engine.Condition{Field: field}, nil, nil
	}
	c, inner := engine.Condition{Field: names[0], Path: names[1:], Type: design.Document}, outer.Encoding
	for _, name := range c.Path {
		fields := inner.Fields()
		switch i := slices.IndexFunc(fields, func(f values.Field) bool { return f.Name == name }); {
		case name == "":
			return c, nil, fmt.Errorf("%w: a condition names %q, which has an empty part", ErrInvalid, field)
		case i >= 0:
			inner = &fields[i]
		case inner.Kind() == reflect.Map && inner.Written() == "M":
			inner = inner.Elem()
		case inner.Written() == "":
			return c, nil, nil
		default:
			return c, nil, fmt.Errorf("%w: a condition names %q, and there is no %q there: use stored names", ErrInvalid, field, name)
		}
	}
	c.Type = design.Type(inner.Type())
	return c, inner, nil
}

// Equal holds if the field equals v. A nil equals a field that is absent or NULL, and
// so does a zero that omitempty or nullempty leaves out.
func Equal[V any](field string, v V) Condition { return compare(engine.Equal, field, v) }

// Less holds if the field is below v.
func Less[V any](field string, v V) Condition { return compare(engine.Less, field, v) }

// AtMost holds if the field is v or below.
func AtMost[V any](field string, v V) Condition { return compare(engine.AtMost, field, v) }

// Greater holds if the field is above v.
func Greater[V any](field string, v V) Condition { return compare(engine.Greater, field, v) }

// AtLeast holds if the field is v or above.
func AtLeast[V any](field string, v V) Condition { return compare(engine.AtLeast, field, v) }

// BeginsWith holds if the field is a string with this prefix.
func BeginsWith(field, prefix string) Condition { return compare(engine.BeginsWith, field, prefix) }

// Contains holds if the field is a string with v in it, or a set or list with v
// as an element.
func Contains[V any](field string, v V) Condition { return compare(engine.Contains, field, v) }

func compare[V any](operator engine.Operator, field string, v V) Condition {
	return Condition{func(e *entity) (engine.Condition, error) {
		c, f, err := e.locate(field)
		if err != nil {
			return c, err
		}
		c.Operator = operator
		value := reflect.ValueOf(&v).Elem()
		if value.Kind() == reflect.Interface && !value.IsNil() {
			value = value.Elem()
		}
		encoding := values.Loose(value.Type())
		if f != nil {
			encoding = f.Holding(value.Type())
			if operator == engine.Contains {
				encoding = f.Member(value.Type())
				c.Instants = design.Type(f.Type()) == design.Document && design.Type(encoding.Type()) == design.Time
			}
			if ordering := strings.ContainsAny(string(operator), "<>"); ordering && f.Unsorted() {
				return c, fmt.Errorf("%w: a condition orders %q, which is stored as text that does not sort as its values do: use Matches", ErrInvalid, field)
			}
		}
		var exact bool
		if c.Value, exact, err = encoding.Operand(value); err != nil {
			return c, fmt.Errorf("%w: a condition's value cannot be stored: %w", ErrInvalid, err)
		}
		if f != nil && !ddb.Absent(c.Value) && !canHold(f, operator, ddb.TypeOf(c.Value)) {
			return c, fmt.Errorf("%w: no value of %q, which is a %s, can meet that condition on a %s", ErrInvalid, field, f.Go.Type, value.Type())
		}
		switch {
		case ddb.Absent(c.Value) && operator == engine.Equal: // A nil is stored as nothing, or as NULL.
			return And(IfExists(), Not(Has(field))).of(e)
		case operator == engine.Equal && (encoding.OmitsZero() || encoding.NullsZero()) && value.IsZero() && f.Go.Type.Kind() != reflect.Pointer:
			return Or(And(IfExists(), Not(Has(field))), fixed(c)).of(e)
		case c.Value == nil:
			c.Value = &types.AttributeValueMemberNULL{Value: true}
		case exact:
		// The value is a time that was rounded down, so it is above the records that equal c.Value.
		case operator == engine.Less:
			c.Operator = engine.AtMost
		case operator == engine.AtLeast:
			c.Operator = engine.Greater
		case operator == engine.Equal:
			return engine.Condition{Operator: engine.And, Parts: []engine.Condition{c, {Operator: engine.Not, Parts: []engine.Condition{c}}}}, nil
		}
		return c, nil
	}}
}

// canHold reports whether any value of a field could meet a comparison with a value of the
// given stored type. If none could, the Not of the comparison would let every write through.
// The engine makes the same check for scalars.
func canHold(f *values.Field, operator engine.Operator, given string) bool {
	if operator == engine.Contains {
		member, ok := f.Contained()
		return ok && (member == "" || member == given)
	}
	own := f.Written()
	return own == "" || design.Type(f.Type()) != design.Document || operator == engine.Equal && own == given
}

// Matches holds if the record exists and test returns true for it. A write with
// such a condition reads the record first, and is as safe as with any other.
// T is the entity's struct, or one with some of its fields.
func Matches[T any](test func(T) bool) Condition {
	return Condition{func(e *entity) (engine.Condition, error) {
		t := reflect.TypeFor[T]()
		foreign := func(f values.Field) bool { return e.info.GoField(f.Name) == nil }
		if t.Kind() != reflect.Struct || slices.ContainsFunc(e.info.Encoding(t).Fields(), foreign) {
			return engine.Condition{}, fmt.Errorf("%w: Matches takes a %s, which is no struct of the fields of %s", ErrInvalid, t, e.ID())
		}
		return engine.Condition{Operator: engine.Func, Func: func(record design.Item) (bool, error) {
			v, err := decoded[T](e, record)
			return err == nil && test(v), err
		}}, nil
	}}
}

// And holds if all of the conditions do.
func And(conditions ...Condition) Condition {
	switch len(conditions) {
	case 0:
		return Condition{}
	case 1:
		return conditions[0]
	}
	return join(engine.And, conditions)
}

// Or holds if any of the conditions does.
func Or(conditions ...Condition) Condition { return join(engine.Or, conditions) }

// Not holds unless the condition does.
func Not(c Condition) Condition { return join(engine.Not, []Condition{c}) }

func join(operator engine.Operator, parts []Condition) Condition {
	parts = slices.Clone(parts)
	return Condition{func(e *entity) (joined engine.Condition, err error) {
		joined = engine.Condition{Operator: operator, Parts: make([]engine.Condition, len(parts))}
		for i := 0; err == nil && i < len(parts); i++ {
			joined.Parts[i], err = parts[i].of(e)
		}
		return joined, err
	}}
}
