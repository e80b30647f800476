package itemfile

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// withItem returns the record with the item that a JSON object holds.
//
// Every attribute of DynamoDB JSON is an object, and the key of a plain record cannot be
// one. So an object is plain JSON exactly if one of its members is not an object.
func (r Record) withItem(text []byte, plain bool) (Record, error) {
	item, err := wire.Unmarshal(text)
	if err != nil && plain && hasPlainMember(text) {
		r.Syntax = PlainJSON
		if item, err = parsePlainItem(text); err == nil {
			err = r.takeEntity(item)
		}
	}
	if err == nil && len(item) == 0 {
		err = errors.New("the item has no attributes")
	}
	if err == nil {
		r.Item = item
	}
	return r, err
}

func hasPlainMember(text []byte) bool {
	d := jsontext.NewDecoder(bytes.NewBuffer(text))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return false
	}
	for d.PeekKind() == '"' && d.SkipValue() == nil {
		if d.PeekKind() != '{' {
			return true
		}
		_ = d.SkipValue() // After an error the next peek fails too.
	}
	return false
}

// takeEntity moves the name of the entity from an item to its record.
func (r *Record) takeEntity(item ddb.Item) error {
	if v := item[EntityAttribute]; v != nil {
		name, ok := v.(*types.AttributeValueMemberS)
		if !ok {
			return errors.New(EntityAttribute + " must be a string")
		}
		r.Entity = name.Value
		delete(item, EntityAttribute)
	}
	return nil
}

func parsePlainItem(text []byte) (ddb.Item, error) {
	v, err := parsePlain(text)
	object, ok := v.(*types.AttributeValueMemberM)
	if err != nil || !ok {
		return nil, err
	}
	for name, v := range object.Value {
		if ddb.CheckName(name) != nil {
			return nil, errors.New("an attribute has an empty name, or one of 64 KB or more")
		}
		if ddb.Depth(v) > ddb.MaxDepth {
			return nil, wire.ErrDepth
		}
	}
	// A key is never a list or an object, so this cannot be a record.
	for name, v := range object.Value {
		if list, ok := v.(*types.AttributeValueMemberL); ok && len(list.Value) > 0 && !hasScalar(object.Value) {
			return nil, fmt.Errorf("the object holds the list %.80q, and no key of its own: if the records are in that list, save it by itself or name it Items", name)
		}
	}
	return object.Value, nil
}

func hasScalar(item ddb.Item) bool {
	for _, v := range item {
		if t := ddb.TypeOf(v); t == "S" || t == "N" {
			return true
		}
	}
	return false
}

// parsePlain reads one JSON value, and keeps every digit of its numbers.
func parsePlain(text []byte) (types.AttributeValue, error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(text))
	v, err := readPlain(d)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("invalid JSON at %.80q: %w", syntax.JSONPointer, syntax.Err)
	} else if err != nil {
		return nil, err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("invalid JSON: text follows the value")
	}
	return v, nil
}

func readPlain(d *jsontext.Decoder) (types.AttributeValue, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '"':
		return &types.AttributeValueMemberS{Value: token.String()}, nil
	case '0':
		digits := token.String()
		if _, err := ddb.ParseNumber(digits); err != nil {
			return nil, fmt.Errorf("the number %.60s at %.80q is outside DynamoDB's range: it has %w", digits, d.StackPointer(), err)
		}
		return &types.AttributeValueMemberN{Value: digits}, nil
	case 't', 'f':
		return &types.AttributeValueMemberBOOL{Value: token.Bool()}, nil
	case '[':
		list := []types.AttributeValue{}
		for err == nil && d.PeekKind() != ']' {
			var v types.AttributeValue
			v, err = readPlain(d)
			list = append(list, v)
		}
		return &types.AttributeValueMemberL{Value: list}, closeBracket(d, err)
	case '{':
		members := ddb.Item{}
		for err == nil && d.PeekKind() != '}' {
			if token, err = d.ReadToken(); err == nil {
				name := token.String()
				members[name], err = readPlain(d)
			}
		}
		return &types.AttributeValueMemberM{Value: members}, closeBracket(d, err)
	default:
		return &types.AttributeValueMemberNULL{Value: true}, nil
	}
}

func closeBracket(d *jsontext.Decoder, err error) error {
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// ParseCell reads a list, set or map from a CSV cell. typed reports that its elements were in
// DynamoDB JSON, as the DynamoDB console exports them, and not in plain JSON.
func ParseCell(text string) (v types.AttributeValue, typed bool, err error) {
	tag := "L"
	if strings.HasPrefix(text, "{") {
		tag = "M"
	} else if !strings.HasPrefix(text, "[") {
		return nil, false, errors.New("it starts with neither [ nor {")
	}
	if item, err := wire.Unmarshal([]byte(`{"v":{"` + tag + `":` + text + "}}")); err == nil && len(item) == 1 {
		return item["v"], true, nil
	}
	v, err = parsePlain([]byte(text))
	// The console exports a set as {"a","b"}.
	if members, ok := strings.CutSuffix(text[1:], "}"); err != nil && tag == "M" && ok {
		if list, failure := parsePlain([]byte("[" + members + "]")); failure == nil {
			return list, false, nil
		}
	}
	return v, false, err
}

// appendPlain appends a value as plain JSON, with its members in order of name.
// A set becomes a list, and a binary value base64 text.
func appendPlain(b []byte, value types.AttributeValue) (_ []byte, err error) {
	var elements []types.AttributeValue
	switch v := value.(type) {
	case *types.AttributeValueMemberS:
		return jsontext.AppendQuote(b, v.Value)
	case *types.AttributeValueMemberN:
		n, err := ddb.ParseNumber(v.Value)
		return append(b, n.String()...), err
	case *types.AttributeValueMemberB:
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), v.Value), '"'), nil
	case *types.AttributeValueMemberBOOL:
		return strconv.AppendBool(b, v.Value), nil
	case *types.AttributeValueMemberNULL:
		return append(b, "null"...), nil
	case *types.AttributeValueMemberM:
		b = append(b, '{')
		for _, name := range slices.Sorted(maps.Keys(v.Value)) {
			var nameErr error
			b, nameErr = jsontext.AppendQuote(b, name)
			if b, err = appendPlain(append(b, ':'), v.Value[name]); err != nil || nameErr != nil {
				return nil, cmp.Or(nameErr, err)
			}
			b = append(b, ',')
		}
		return append(bytes.TrimSuffix(b, []byte(",")), '}'), nil
	case *types.AttributeValueMemberL:
		elements = v.Value
	default:
		elements = ddb.Members(value)
	}
	b = append(b, '[')
	for _, element := range elements {
		if b, err = appendPlain(b, element); err != nil {
			return nil, err
		}
		b = append(b, ',')
	}
	return append(bytes.TrimSuffix(b, []byte(",")), ']'), nil
}
