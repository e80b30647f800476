package expr

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// MaxCompared is how many attributes one condition may compare. An expression
// has at most 300 operators, and each comparison takes two with its AND.
const MaxCompared = 140

// Builder holds the placeholders of one request or transaction action. Every name and value
// goes through one, so reserved words, dots and users' text are only ever data. DynamoDB
// refuses unused ones, so every expression made must be sent. The zero Builder
// is ready, and its nil maps can be sent as they are.
type Builder struct {
	Names  map[string]string
	Values ddb.Item
	// BareKeys spells the derived key attributes as they are, since each placeholder costs the SDK
	// about 2% of a small request. None of them is a reserved word.
	BareKeys bool
}

// derivedKey reports whether an attribute is named like pk, sk, gsi1pk or gsi1sk.
func derivedKey(name string) bool {
	if rest, ok := strings.CutPrefix(name, "gsi"); ok {
		name = strings.TrimLeft(rest, "0123456789")
	}
	return name == "pk" || name == "sk"
}

// Expr is an expression. The zero Expr is no condition at all.
type Expr struct {
	text string
	// compound says that the text needs parentheses inside another expression.
	// DynamoDB refuses doubled ones.
	compound bool
}

// Raw returns a comparison or function call that is already in placeholders.
func Raw(text string) Expr { return Expr{text: text} }

// Text returns the expression for a request: nil for the zero Expr.
func (e Expr) Text() *string {
	if e.text == "" {
		return nil
	}
	return new(e.text)
}

// Name returns the placeholder of a top-level attribute.
func (b *Builder) Name(attribute string) string {
	if b.BareKeys && derivedKey(attribute) {
		return attribute
	}
	for placeholder, name := range b.Names {
		if name == attribute {
			return placeholder
		}
	}
	if b.Names == nil {
		b.Names = map[string]string{}
	}
	placeholder := numbered("#0#1#2#3#4#5#6#7#8#9", len(b.Names))
	b.Names[placeholder] = attribute
	return placeholder
}

// Value returns a placeholder for a value.
func (b *Builder) Value(v types.AttributeValue) string {
	if b.Values == nil {
		b.Values = ddb.Item{}
	}
	placeholder := numbered(":0:1:2:3:4:5:6:7:8:9", len(b.Values))
	b.Values[placeholder] = v
	return placeholder
}

// numbered returns the nth placeholder. The first ten are cut from a list, which allocates nothing.
func numbered(first string, n int) string {
	if n < len(first)/2 {
		return first[2*n : 2*n+2]
	}
	return first[:1] + strconv.Itoa(n)
}

// Compare tests an attribute with one of = <> < <= > >=.
func (b *Builder) Compare(attribute, operator string, v types.AttributeValue) Expr {
	return Raw(b.Name(attribute) + " " + operator + " " + b.Value(v))
}

// Is tests that an attribute equals v or, if v is nil, is absent.
func (b *Builder) Is(attribute string, v types.AttributeValue) Expr {
	if v == nil {
		return b.Absent(attribute)
	}
	return b.Compare(attribute, "=", v)
}

// Exists tests that an attribute is present.
func (b *Builder) Exists(attribute string) Expr {
	return Raw("attribute_exists(" + b.Name(attribute) + ")")
}

// Absent tests that an attribute is not present.
func (b *Builder) Absent(attribute string) Expr {
	return Raw("attribute_not_exists(" + b.Name(attribute) + ")")
}

// Update returns the update expression that turns the item was into now, which
// has the same key. It is the zero Expr if they are equal.
func (b *Builder) Update(was, now ddb.Item) Expr {
	var set, remove, clauses []string
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if !ddb.Equal(was[name], now[name]) {
			set = append(set, b.Name(name)+" = "+b.Value(now[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if now[name] == nil {
			remove = append(remove, b.Name(name))
		}
	}
	if set != nil {
		clauses = append(clauses, "SET "+strings.Join(set, ", "))
	}
	if remove != nil {
		clauses = append(clauses, "REMOVE "+strings.Join(remove, ", "))
	}
	return Raw(strings.Join(clauses, " "))
}

// And joins conditions, and leaves out zero ones.
func And(tests ...Expr) Expr { return join(" AND ", tests) }

// Or joins conditions, and leaves out zero ones.
func Or(tests ...Expr) Expr { return join(" OR ", tests) }

// Not negates a condition.
func Not(test Expr) Expr { return Expr{"NOT " + test.operand(), true} }

func join(operator string, tests []Expr) Expr {
	var only Expr
	operands := make([]string, 0, 4)
	for _, e := range tests {
		if e.text != "" {
			only, operands = e, append(operands, e.operand())
		}
	}
	if len(operands) <= 1 {
		return only
	}
	return Expr{strings.Join(operands, operator), true}
}

func (e Expr) operand() string {
	if e.compound {
		return "(" + e.text + ")"
	}
	return e.text
}
