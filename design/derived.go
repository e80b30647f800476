package design

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Derived is a field that only keys need, such as an email address in one letter case. No
// struct has it. It is computed like any other, so every writer keeps it and a step fills it.
type Derived struct {
	Field Field
	Fill  Fill
}

func derive(from Field, suffix string, c Common, t Type) Derived {
	name := from.Name + ":" + suffix
	return Derived{
		Field{Name: name, Type: t, Optional: from.Optional},
		Fill{Name: name, Inputs: []string{from.Name}, Outputs: []string{name}, Kind: Computed, Common: c},
	}
}

// Folded returns a text field with its letter case removed, by Unicode's case folding.
func Folded(f Field) Derived { return derive(f, "fold", Common{Function: "fold"}, String) }

// Reversed returns a field whose values sort in the opposite order to those of f.
func Reversed(f Field) Derived {
	return derive(f, "reverse", Common{Function: "reverse", Type: f.Type}, reversedType(f.Type))
}

// Bucketed returns the hour, day, month or year in UTC of a time field, as text that sorts. A
// plain number counts as epoch seconds. Any other unit gives a function that is not valid.
func Bucketed(f Field, unit string) Derived {
	format := RFC3339
	if f.Format.OfTime() {
		format = TimeFormat(f.Format)
	} else if f.Type == Number {
		format = UnixSeconds
	}
	c := Common{From: format}
	if bucketSteps[unit] != nil {
		c.Function = unit
	}
	return derive(f, unit, c, String)
}

// Nested returns the value inside a map field that these names lead to. leaf gives its type and
// format. A record that has no value there lacks the field.
func Nested(f Field, path []string, leaf Field) Derived {
	names, _ := json.Marshal(path) // Strings always encode.
	d := derive(f, strings.Join(path, ":"), Common{Function: "nested", Path: string(names), Type: leaf.Type}, leaf.Type)
	d.Field.Optional, d.Field.Format = true, leaf.Format
	return d
}

// Missing returns a field that a record has, as true, only if it lacks f or has NULL there.
func Missing(f Field) Derived {
	d := derive(f, "missing", Common{Function: "missing"}, Bool)
	d.Field.Optional = true
	return d
}

// Of returns the field's value for a query's parameter or bound, which is a value of the field
// that it is derived from. For [Nested], that is the nested value. The error is an [*ItemError].
func (d Derived) Of(v types.AttributeValue) (types.AttributeValue, error) {
	if d.Fill.Common.Function == "nested" {
		return v, nil
	}
	return d.Fill.common(v)
}

const hourLayout = "2006-01-02T15"

var bucketLayouts = map[string]string{"hour": hourLayout, "day": time.DateOnly, "month": "2006-01", "year": "2006"}

// bucketSteps moves a time by so many buckets, for each unit.
var bucketSteps = map[string]func(at time.Time, n int) time.Time{
	"hour":  func(at time.Time, n int) time.Time { return at.Add(time.Duration(n) * time.Hour) },
	"day":   func(at time.Time, n int) time.Time { return at.AddDate(0, 0, n) },
	"month": func(at time.Time, n int) time.Time { return at.AddDate(0, n, 0) },
	"year":  func(at time.Time, n int) time.Time { return at.AddDate(n, 0, 0) },
}

// Buckets returns each value of a [Bucketed] field from first to last, both included. Both are
// values of the field, as [Derived.Of] gives them. If last is the earlier, it counts down.
func (d Derived) Buckets(first, last types.AttributeValue) (iter.Seq[types.AttributeValue], error) {
	unit := d.Fill.Common.Function
	from, _ := ValueOf(first)
	to, _ := ValueOf(last)
	layout := bucketLayouts[unit]
	at, err := time.Parse(layout, from.Text)
	if _, bad := time.Parse(layout, to.Text); layout == "" || cmp.Or(err, bad) != nil {
		return nil, fmt.Errorf("%s to %s is no range of %q", from, to, d.Field.Name)
	}
	return func(yield func(types.AttributeValue) bool) {
		for at := at; yield(&types.AttributeValueMemberS{Value: at.Format(layout)}) && at.Format(layout) != to.Text; {
			at = bucketSteps[unit](at, strings.Compare(to.Text, from.Text))
		}
	}, nil
}

// runOnShape is [Fill.common] for [Nested] and [Missing].
func (f *Fill) runOnShape(v types.AttributeValue) (types.AttributeValue, error) {
	if f.Common.Function == "missing" {
		if !ddb.Absent(v) {
			return nil, nil
		}
		return &types.AttributeValueMemberBOOL{Value: true}, nil
	}
	var path []string
	if err := json.Unmarshal([]byte(f.Common.Path), &path); err != nil {
		return nil, failed(f.Name, err)
	}
	for _, name := range path {
		inner, ok := v.(*types.AttributeValueMemberM)
		if !ok {
			return nil, nil
		}
		v = inner.Value[name]
	}
	switch _, want := f.Common.Types(); {
	case ddb.Absent(v):
		return nil, nil
	case ddb.TypeOf(v) != string(want):
		return nil, failed(f.Name, fmt.Errorf("%q of %q is %s, and not %s", strings.Join(path, "."), f.Inputs[0], ddb.TypeOf(v), want))
	}
	return v, nil
}

func reversedType(t Type) Type {
	switch t {
	case Time:
		return Number
	case Binary:
		return String
	default:
		return t
	}
}

// reverse negates a number, a boolean or a time's nanoseconds. For text and bytes it gives the
// complement of each byte in hex, and then a letter above every digit, so that a prefix sorts last.
func reverse(c Common, text string) (string, error) {
	raw := []byte(text)
	switch c.Type {
	case Bool:
		return strconv.FormatBool(text != "true"), nil
	case Number:
		if digits, negative := strings.CutPrefix(text, "-"); negative {
			return digits, nil
		}
		n, err := ddb.ParseNumber("-" + strings.TrimPrefix(text, "+"))
		return n.String(), err
	case Time:
		at, err := RFC3339.parse(text)
		nanos := new(big.Int).Mul(big.NewInt(-at.Unix()), big.NewInt(1e9))
		return nanos.Sub(nanos, big.NewInt(int64(at.Nanosecond()))).String(), err
	case Binary:
		raw = Value{Binary, text}.AttributeValue().(*types.AttributeValueMemberB).Value
	case String:
	default:
		return "", errors.New("not a value with an order")
	}
	for i := range raw {
		raw[i] = ^raw[i]
	}
	return hex.EncodeToString(raw) + "g", nil
}
