package importer

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// field is a field of an entity's struct.
type field struct {
	design.Field
	goType string
	// option holds the options of its struct tag that say how it is stored, such as ",stringset".
	option string
	// keyOnly marks a field that exists only inside keys. tag is the constant before it there.
	keyOnly bool
	tag     string
	// opaque marks a key attribute such as "PK" for which no template was found.
	opaque bool
	// empty says that a sample has the empty string, which omitempty would drop.
	empty bool
	// null says that samples with no value hold NULL, and never lack the attribute.
	null bool
	// computed is the Go expression of the function that makes the field from another, if one does.
	computed string
	todo     string
}

const (
	exactNumber = "attributevalue.Number"
	timeType    = "time.Time"
)

// taggable reports whether a dynamodbav tag can name an attribute.
func taggable(name string) bool { return name != "" && name != "-" && !strings.Contains(name, ",") }

// newField gives an attribute the type that its samples have or, if no sample has it, the declared
// DynamoDB type.
func newField(name, declared string, samples []sample) *field {
	f := &field{Field: design.Field{Name: name, Type: design.Document, Optional: len(samples) == 0 || !allHave(samples, name)}}
	seen := map[string]bool{}
	var numbers []string
	for _, s := range where(samples, func(s sample) bool { return s.has(name) }) {
		stored := storedType(s.item[name])
		seen[stored], declared, f.empty = true, stored, f.empty || s.value(name) == design.Value{Type: design.String}
		if stored == "N" {
			numbers = append(numbers, s.value(name).Text)
		}
	}
	f.null = f.Optional && len(samples) > 0 && every(samples, func(s sample) bool { return s.item[name] != nil })
	if slices.ContainsFunc(samples, func(s sample) bool { return values.HoldsSets(s.item[name]) }) {
		f.option = ",sets"
	}
	if len(seen) > 1 {
		f.goType, f.Optional, f.todo = "any", true, "the samples have it as "+strings.Join(slices.Sorted(maps.Keys(seen)), " and ")+"."
		return f
	}
	f.setType(declared, numbers)
	return f
}

func (f *field) setType(stored string, numbers []string) {
	switch stored {
	case "S":
		f.Type, f.goType = design.String, "string"
	case "N":
		f.Type, f.goType = design.Number, numberType(numbers)
	case "B":
		f.Type, f.goType = design.Binary, "[]byte"
	case "BOOL":
		f.Type, f.goType = design.Bool, "bool"
	case "M":
		f.goType = "map[string]any"
	case "L":
		f.goType = "[]any"
	case "SS":
		f.goType, f.option = "[]string", ",stringset"
	case "NS":
		f.goType, f.option = "[]"+exactNumber, ",numberset"
	case "BS":
		f.goType, f.option = "[][]byte", ",binaryset"
	default:
		f.goType, f.Optional, f.todo = "any", true, "nothing shows its type."
	}
}

// numberType is the plainest Go type that holds the numbers exactly.
func numberType(numbers []string) string {
	whole := func(text string) bool {
		_, err := strconv.ParseInt(text, 10, 64)
		return err == nil
	}
	fits := func(text string) bool {
		x, err := strconv.ParseFloat(text, 64)
		return err == nil && ddb.Equal(&types.AttributeValueMemberN{Value: text}, &types.AttributeValueMemberN{Value: strconv.FormatFloat(x, 'f', -1, 64)})
	}
	switch {
	case len(numbers) > 0 && every(numbers, whole):
		return "int64"
	case len(numbers) > 0 && every(numbers, fits):
		return "float64"
	}
	return exactNumber
}

func storedType(v types.AttributeValue) string {
	if ddb.Absent(v) {
		return ""
	}
	return ddb.TypeOf(v)
}

// declaration returns the field's Go type and struct tag, for the record's struct or for a key or
// parameters. In a record, an optional field is a pointer wherever omitempty would drop a real value such
// as 0.
func (f *field) declaration(record bool) string {
	goType, tag := f.goType, f.Name+f.option
	if record && f.Optional {
		option := ",omitempty"
		if f.null {
			option = ",nullempty"
		}
		// Only a pointer or omitempty makes a field optional.
		if tag += option; f.null && f.Type != design.Document || f.empty || slices.Contains([]string{"int64", "float64", "bool", timeType}, goType) {
			goType = "*" + goType
		}
	}
	tag = "dynamodbav:" + strconv.Quote(tag)
	if !strconv.CanBackquote(tag) {
		return goType + " " + strconv.Quote(tag)
	}
	return goType + " `" + tag + "`"
}
