package testkit

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// A pattern may name a hidden field, which a function makes from a declared one. The oracle
// never uses those functions. It follows the hidden field back, and applies what it means.

// meaning is what a field of a pattern stands for.
type meaning struct {
	// field is the declared field, and path leads to a value inside it.
	field string
	path  []string
	t     design.Type
	// anyCase ignores letter case, and descends turns the order round. missing stands for the value's absence.
	anyCase, descends, missing bool
}

func meaningOf(e *decl.Entity, field string) meaning {
	i := slices.IndexFunc(e.Fills, func(f design.Fill) bool { return slices.Contains(f.Outputs, field) })
	if i < 0 || e.GoField(field) != nil {
		return meaning{field: field, t: e.Field(field).Type}
	}
	m := meaningOf(e, e.Fills[i].Inputs[0])
	switch function := e.Fills[i].Common; function.Function {
	case "fold":
		m.anyCase = true
	case "reverse":
		m.descends = true
	case "missing":
		m.missing = true
	case "nested":
		m.t = e.Field(field).Type
		_ = json.Unmarshal([]byte(function.Path), &m.path) // The declaration wrote it.
	}
	return m
}

// filterMeaning returns what a declared filter tests. It may name a value inside a field.
func filterMeaning(e *decl.Entity, f decl.Filter) meaning {
	if e.Field(f.Field) != nil {
		return meaningOf(e, f.Field)
	}
	path := strings.Split(f.Field, ".")
	m := meaning{field: path[0], path: path[1:], t: cmp.Or(f.Equals.Type, design.String)}
	if f.Param != nil {
		m.t = f.Param.Type
	}
	return m
}

// of returns a record's value, as a caller would give it, or nil.
func (m meaning) of(record design.Item) types.AttributeValue {
	v := record[m.field]
	for _, name := range m.path {
		inner, _ := v.(*types.AttributeValueMemberM)
		if v = nil; inner != nil {
			v = inner.Value[name]
		}
	}
	switch {
	case !m.missing:
		return v
	case v == nil:
		return &types.AttributeValueMemberBOOL{Value: true}
	}
	return nil
}

// plain returns a value without what the pattern ignores.
func (m meaning) plain(v types.AttributeValue) types.AttributeValue {
	if text, ok := v.(*types.AttributeValueMemberS); ok && m.anyCase {
		return &types.AttributeValueMemberS{Value: strings.ToLower(text.Value)}
	}
	return v
}

// same reports whether two values are there, and mean the same.
func (m meaning) same(a, b types.AttributeValue) bool {
	return a != nil && b != nil && m.compare(a, b) == 0
}

func (m meaning) compare(a, b types.AttributeValue) int {
	if m.descends {
		a, b = b, a
	}
	return compareValues(m.t, m.plain(a), m.plain(b))
}
