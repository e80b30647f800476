package engine

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// Operator is the kind of a [Condition].
type Operator string

// The operators. Those of comparisons are spelt as DynamoDB spells them.
const (
	Always     Operator = ""
	Exists     Operator = "exists" // there is a record
	Present    Operator = "present"
	Equal      Operator = "="
	Less       Operator = "<"
	AtMost     Operator = "<="
	Greater    Operator = ">"
	AtLeast    Operator = ">="
	BeginsWith Operator = "begins_with"
	Contains   Operator = "contains"
	And        Operator = "and"
	Or         Operator = "or"
	Not        Operator = "not"
	Func       Operator = "func"
)

// Condition is a test on a record, under the program's names. It means the same
// whether DynamoDB or the engine works it out. The zero Condition always holds.
type Condition struct {
	Operator Operator
	Field    string
	// Path, if not nil, leads through maps from Field to the value that is tested, which has this Type.
	Path  []string
	Type  design.Type
	Value types.AttributeValue
	// Instants says that the Value of a Contains is a time, which matches an element that
	// is the same instant in any zone.
	Instants bool
	// Parts are the operands of And and Or, or the one of Not.
	Parts []Condition
	// Func must not change or keep the record, which is never nil.
	Func func(record design.Item) (bool, error)
}

// check refuses a condition on a field that the entity does not declare.
func (c Condition) check(e *Entity) error {
	if c.Value != nil || c.Operator == Present {
		f := e.declared.Field(c.Field)
		if f == nil || f.Name != c.Field {
			return fmt.Errorf("%w: a condition names %q, which is no stored name of a field of %s", ErrInvalid, c.Field, e.ID())
		}
		if c.Path != nil {
			f = &design.Field{Type: c.Type}
		}
		v, scalar := design.ValueOf(c.Value)
		if c.Operator != Present && f.Type != design.Document && (!scalar || v.Type != f.Type.Stored()) {
			return fmt.Errorf("%w: a condition compares %q, which is %s, with a value of another type", ErrInvalid, c.Field, f.Type)
		}
		if f.Type == design.Time && c.Operator != Present && c.Operator != BeginsWith && c.Operator != Contains {
			if _, err := time.Parse(time.RFC3339Nano, v.Text); err != nil {
				return fmt.Errorf("%w: a condition compares the time %q with text that is no RFC 3339 time: give a time.Time", ErrInvalid, c.Field)
			}
		}
	}
	for _, part := range c.Parts {
		if err := part.check(e); err != nil {
			return err
		}
	}
	return nil
}

// fields returns the fields that the condition names.
func (c Condition) fields() (names []string) {
	if c.Field != "" {
		return []string{c.Field}
	}
	for _, part := range c.Parts {
		names = append(names, part.fields()...)
	}
	return names
}

// holds works the condition out for a record, or for nil if there is none.
func (c Condition) holds(e *Entity, record design.Item) (bool, error) {
	switch c.Operator {
	case Always:
		return true, nil
	case Exists:
		return record != nil, nil
	case Present:
		return !ddb.Absent(c.value(record)), nil
	case Not:
		holds, err := c.Parts[0].holds(e, record)
		return !holds, err
	case And, Or:
		for _, part := range c.Parts {
			if holds, err := part.holds(e, record); err != nil || holds == (c.Operator == Or) {
				return holds, err
			}
		}
		return c.Operator == And, nil
	case Func:
		if record == nil {
			return false, nil
		}
		return c.Func(record)
	case Contains:
		if c.Instants {
			return slices.ContainsFunc(values.Members(c.value(record)), func(v types.AttributeValue) bool { return codec.Compare(design.Time, v, c.Value) == 0 }), nil
		}
		return contains(c.value(record), c.Value), nil
	default:
		return c.compares(cmp.Or(c.Type, e.declared.Field(c.Field).Type), c.value(record)), nil
	}
}

// value returns what the condition tests in a record, or nil.
func (c Condition) value(record design.Item) types.AttributeValue {
	v := record[c.Field]
	for _, name := range c.Path {
		inner, ok := v.(*types.AttributeValueMemberM)
		if !ok {
			return nil
		}
		v = inner.Value[name]
	}
	return v
}

func (c Condition) compares(t design.Type, v types.AttributeValue) bool {
	if c.Operator == Equal && t != design.Time {
		return ddb.Equal(v, c.Value)
	}
	x, ok := design.ValueOf(v)
	y, _ := design.ValueOf(c.Value)
	if !ok || x.Type != y.Type || x.Type == design.Bool {
		return false
	}
	if c.Operator == BeginsWith {
		if b, binary := v.(*types.AttributeValueMemberB); binary {
			return bytes.HasPrefix(b.Value, c.Value.(*types.AttributeValueMemberB).Value)
		}
		return x.Type == design.String && strings.HasPrefix(x.Text, y.Text)
	}
	if t != design.Time {
		t = x.Type
	}
	order := codec.Compare(t, v, c.Value)
	return strings.Contains(string(c.Operator), [...]string{"<", "=", ">"}[order+1])
}

func contains(whole, part types.AttributeValue) bool {
	switch whole := whole.(type) {
	case *types.AttributeValueMemberS:
		s, ok := part.(*types.AttributeValueMemberS)
		return ok && strings.Contains(whole.Value, s.Value)
	case *types.AttributeValueMemberB:
		b, ok := part.(*types.AttributeValueMemberB)
		return ok && bytes.Contains(whole.Value, b.Value)
	}
	return slices.ContainsFunc(values.Members(whole), func(v types.AttributeValue) bool { return ddb.Equal(v, part) })
}

// maxTerms keeps a condition, with the store's own tests, within DynamoDB's 4 KB
// and 300 operators.
const maxTerms = 40

func (c Condition) terms() int {
	n := 1 + len(c.Path)
	for _, part := range c.Parts {
		n += part.terms()
	}
	return n
}

// sendable reports whether the condition can be left to DynamoDB: on an item of the form
// it gives the same answer as holds, and it names none of the barred attributes.
func (c Condition) sendable(b *binding, f *codec.Form, barred []design.Attribute) bool {
	switch c.Operator {
	case Always, Func:
		return false
	case Exists:
		return barred == nil
	case And, Or, Not:
		return len(c.Parts) > 0 && c.terms() <= maxTerms && !slices.ContainsFunc(c.Parts, func(p Condition) bool { return !p.sendable(b, f, barred) })
	default:
		name := b.name(c.Field)
		v, scalar := design.ValueOf(c.Value)
		ordered := scalar && v.Type != design.Bool && (c.Operator != BeginsWith || v.Type != design.Number)
		return (ordered || c.Operator == Equal || c.Operator == Present) && !c.Instants &&
			cmp.Or(c.Type, b.fieldType(name)) != design.Time && !slices.Contains(f.Layout.KeyOnly, name) && !b.filled(name) &&
			!slices.ContainsFunc(barred, func(a design.Attribute) bool { return a.Name == b.attribute(name) })
	}
}

// expression renders a sendable condition.
func (c Condition) expression(x *expr.Builder, b *binding, f *codec.Form) expr.Expr {
	parts := make([]expr.Expr, len(c.Parts))
	for i, part := range c.Parts {
		parts[i] = part.expression(x, b, f)
	}
	switch c.Operator {
	case Exists:
		return x.Exists(f.Table.Partition.Name)
	case And:
		return expr.And(parts...)
	case Or:
		return expr.Or(parts...)
	case Not:
		return expr.Not(parts[0])
	default:
	}
	names := []string{x.Name(b.attribute(b.name(c.Field)))}
	for _, name := range c.Path {
		names = append(names, x.Name(name))
	}
	ref := strings.Join(names, ".")
	switch c.Operator {
	case Present:
		return expr.And(expr.Raw("attribute_exists("+ref+")"), expr.Not(hasType(x, ref, "NULL")))
	case BeginsWith, Contains:
		return call(x, string(c.Operator), ref, c.Value)
	default:
		return expr.Raw(ref + " " + string(c.Operator) + " " + x.Value(c.Value))
	}
}

// call applies a function to an attribute, given by its placeholders, and a value.
func call(x *expr.Builder, function, ref string, v types.AttributeValue) expr.Expr {
	return expr.Raw(function + "(" + ref + ", " + x.Value(v) + ")")
}

func hasType(x *expr.Builder, ref, name string) expr.Expr {
	return call(x, "attribute_type", ref, &types.AttributeValueMemberS{Value: name})
}

func between(x *expr.Builder, attribute string, low, high types.AttributeValue) expr.Expr {
	return expr.Raw(x.Name(attribute) + " BETWEEN " + x.Value(low) + " AND " + x.Value(high))
}
