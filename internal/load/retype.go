package load

import (
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// Columns returns the name of every attribute that the items of a model can have.
// A CSV file's header is recognised by them.
func Columns(h design.History, functions design.Transforms) (names []string) {
	for _, step := range h {
		for i := range step.Design.Entities {
			for name := range attributeTypes(&step.Design, &step.Design.Entities[i], functions) {
				names = append(names, name)
			}
		}
	}
	return names
}

// valueType is how an attribute, or a value nested in one, is stored. The zero valueType takes any value.
type valueType struct {
	// stored is DynamoDB's name for the type, such as "N" or "SS".
	stored string
	isTime bool
	format values.Format
	// field is the Go field, if the program's struct has one.
	field *values.Field
}

func typeOfGo(f *values.Field) valueType {
	if f == nil {
		return valueType{}
	}
	t := valueType{stored: f.Written(), isTime: f.IsTime(), field: f}
	if t.stored == "" {
		t.stored = typeOfFrozen(design.Type(f.Type()), "").stored
	}
	if t.isTime {
		t.format = f.Format()
	}
	return t
}

func typeOfFrozen(t design.Type, format values.Format) valueType {
	if t == design.Document {
		return valueType{}
	}
	return valueType{stored: string(t.Stored()), isTime: t == design.Time || format.OfTime(), format: format}
}

// attributeTypes returns the type of each attribute that an item of e has under a design: its
// fields, and the keys and marks that an export of the table includes.
func attributeTypes(d *design.Design, e *design.Entity, functions design.Transforms) map[string]valueType {
	all := map[string]valueType{}
	for _, a := range d.Table(e.Layout.Table).KeyAttributes() {
		all[a.Name] = typeOfFrozen(a.Type, "")
	}
	for _, c := range e.Layout.Copies {
		for _, marks := range []map[string]design.Value{e.Layout.Marks, c.Marks} {
			for name, mark := range marks {
				all[name] = typeOfFrozen(mark.Type, "")
			}
		}
	}
	add := func(f design.Field, t valueType) {
		all[f.Name] = t
		for _, name := range f.Was {
			all[name] = t
		}
	}
	for _, f := range e.Fields {
		add(f, typeOfFrozen(f.Type, f.Format))
	}
	for _, f := range functions.Declared(e) {
		add(f.Field, typeOfGo(f.Encoding))
	}
	return all
}

// retype returns an item from plain JSON or CSV with the types that the entity gives its attributes.
// A value that does not fit stays as it is, and the error is about the first of those by name.
func (e *entity) retype(item design.Item, syntax itemfile.Syntax) (_ design.Item, warnings design.Findings, _ error) {
	typed := make(design.Item, len(item))
	var fault *design.ItemError
	for name, v := range item {
		t, declared := e.types[name]
		made, err := t.convert(v, syntax)
		if err != nil {
			if made = v; fault == nil || name < fault.Field {
				fault = &design.ItemError{
					Code: codec.CodeValueType, Field: name, Message: fmt.Sprintf("%q of %s %v", name, e.id, err),
					Fix: "correct the value, and load the input again",
				}
			}
		}
		if made != nil {
			typed[name] = made
		}
		if text, ok := made.(*types.AttributeValueMemberS); ok && !declared && syntax.IsCSV() && notProse.MatchString(text.Value) {
			warnings = append(warnings, design.Finding{
				Code: "column-untyped", Warning: true, Fix: "if it is not text, declare it as a field, or load JSON",
				Message: fmt.Sprintf("the column %q was stored as text, since %s has no such field to give it a type", name, e.id),
			})
		}
	}
	if fault != nil {
		return typed, nil, fault
	}
	return typed, warnings, nil
}

var (
	notProse = regexp.MustCompile(`^(-?[\d.]+|(?i:true|false)|[\[{].*)$`)
	// Where a spreadsheet separates cells by semicolons, it writes a thousand as 1.000.
	maybeThousands = regexp.MustCompile(`^-?[1-9]\d{0,2}\.\d{3}$`)
)

// convert returns v as a value of this type, or nil if the attribute should be left out.
func (t valueType) convert(v types.AttributeValue, syntax itemfile.Syntax) (types.AttributeValue, error) {
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		return t.fromText(v, syntax)
	case *types.AttributeValueMemberN:
		if t.stored == "S" && !t.isTime {
			return &types.AttributeValueMemberS{Value: v.Value}, nil
		}
	case *types.AttributeValueMemberL:
		return t.fromList(v.Value)
	case *types.AttributeValueMemberM:
		return t.fromObject(v)
	}
	return v, nil // If it does not fit, the check against the struct says so.
}

func (t valueType) fromText(v *types.AttributeValueMemberS, syntax itemfile.Syntax) (types.AttributeValue, error) {
	text := strings.TrimSpace(v.Value)
	switch {
	case t.stored == "" && syntax.IsCSV():
		if document, typed, err := itemfile.ParseCell(text); err == nil && (typed || t.field != nil) {
			return document, nil
		}
		return v, nil
	case t.stored == "", t.stored == "S" && !t.isTime:
		return v, nil
	case text == "" && (t.stored != "B" || syntax.IsCSV()):
		return nil, nil
	case strings.EqualFold(text, "null") && t.stored != "B":
		return &types.AttributeValueMemberNULL{Value: true}, nil
	case t.isTime && (t.stored == "S" || strings.Count(text, "-") > 1):
		return t.fromTime(text)
	case t.stored == "N":
		return t.fromNumber(text, syntax)
	case t.stored == "B":
		data, err := base64.StdEncoding.DecodeString(text)
		return &types.AttributeValueMemberB{Value: data}, unless(err == nil, text, "base64")
	case t.stored == "BOOL":
		truth, ok := truths[strings.ToLower(text)]
		return &types.AttributeValueMemberBOOL{Value: truth}, unless(ok, text, "true or false")
	}
	document, typed, err := itemfile.ParseCell(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("is %.60q, and must be a JSON list or object: %w", text, err)
	case typed && len(t.stored) == 1:
		return document, nil
	}
	return t.convert(document, itemfile.PlainJSON)
}

var truths = map[string]bool{"true": true, "yes": true, "1": true, "false": false, "no": false, "0": false}

func unless(ok bool, text, want string) error {
	if ok {
		return nil
	}
	return fmt.Errorf("is %.60q, and must be %s", text, want)
}

func (t valueType) fromNumber(text string, syntax itemfile.Syntax) (types.AttributeValue, error) {
	n, err := ddb.ParseNumber(text)
	whole := t.field != nil && (t.isTime || t.field.Kind() >= reflect.Int && t.field.Kind() <= reflect.Uint64)
	switch {
	case errors.Is(err, ddb.ErrNotNumber):
		return nil, unless(false, text, "a number: digits, with a point for decimals and no separator or unit")
	case err != nil:
		return nil, fmt.Errorf("is %.60q, which DynamoDB cannot store: it has %w", text, err)
	case syntax == itemfile.SemicolonCSV && maybeThousands.MatchString(text):
		return nil, fmt.Errorf("is %q, whose point may mark decimals or thousands in a file with semicolons: write it without the point, or with another 0 at its end", text)
	case syntax.IsCSV() && whole && strings.ContainsAny(text, "eE"):
		return nil, fmt.Errorf("is %.60q, as a spreadsheet shortens a long number, so digits may be lost: save that column as text", text)
	}
	return &types.AttributeValueMemberN{Value: n.String()}, nil
}

// fromTime takes the field's own spelling, RFC 3339, or a date, which stands for midnight UTC.
// It does not guess the zone of a time that has none, nor the order of a day and a month.
func (t valueType) fromTime(text string) (types.AttributeValue, error) {
	given := &types.AttributeValueMemberS{Value: text}
	at, err := t.format.Parse(given)
	if err == nil && t.stored == "S" && !t.format.OfTime() {
		return given, nil
	}
	for _, layout := range []string{"2006-01-02 15:04:05Z07:00", time.DateOnly} {
		if err != nil {
			at, err = time.Parse(layout, text)
		}
	}
	if err != nil {
		return nil, unless(false, text, "a time with its zone, such as 2024-05-01T12:00:00Z, or a date such as 2024-05-01")
	}
	spelled, err := t.format.Spell(at, t.stored == "N")
	if back, _ := t.format.Parse(spelled); err == nil && !back.Equal(at) {
		err = fmt.Errorf("is %.60q, which is more exact than the field can store", text)
	}
	return spelled, err
}

func (t valueType) fromList(list []types.AttributeValue) (_ types.AttributeValue, err error) {
	var element valueType
	if t.field != nil {
		element = typeOfGo(t.field.Elem())
	}
	memberType, isSet := strings.CutSuffix(t.stored, "S")
	if isSet = isSet && memberType != ""; isSet {
		element.stored = memberType
	}
	made := make([]types.AttributeValue, len(list))
	for i, v := range list {
		if made[i], err = element.convert(v, itemfile.PlainJSON); err != nil {
			return nil, fmt.Errorf("has an element that %w", err)
		}
		if made[i] == nil || isSet && ddb.TypeOf(made[i]) != memberType {
			return nil, fmt.Errorf("has an element that is not of the type %s", element.stored)
		}
	}
	if isSet {
		return ddb.SetOf(made), nil
	}
	return &types.AttributeValueMemberL{Value: made}, nil
}

func (t valueType) fromObject(object *types.AttributeValueMemberM) (types.AttributeValue, error) {
	if t.stored != "" && t.stored != "M" {
		return nil, fmt.Errorf("is an object, and must be of the type %s: an item must be all plain JSON or all DynamoDB JSON", t.stored)
	}
	if t.field == nil {
		return object, nil
	}
	made := make(design.Item, len(object.Value))
	for name, v := range object.Value {
		field := t.field.Elem()
		for i, f := range t.field.Fields() {
			if f.Name == name {
				field = &t.field.Fields()[i]
			}
		}
		member, err := typeOfGo(field).convert(v, itemfile.PlainJSON)
		if err != nil {
			return nil, fmt.Errorf("has a member %.60q that %w", name, err)
		}
		if member != nil {
			made[name] = member
		}
	}
	return &types.AttributeValueMemberM{Value: made}, nil
}
