package wire

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// A valueError is a value that DynamoDB does not take. Its text advises a person who wrote a file, and it wraps the
// refusal that a client would get.
type valueError struct {
	advice  string
	refusal error
}

func (e *valueError) Error() string { return e.advice }
func (e *valueError) Unwrap() error { return e.refusal }

const untyped = `plain JSON, not DynamoDB JSON: give each value its one type, as in {"S": "text"} or {"N": "1"}`

var (
	// ErrDepth is the error for lists and maps that nest too deep.
	ErrDepth error = &valueError{fmt.Sprintf("lists and maps nest deeper than DynamoDB's limit of %d levels", ddb.MaxDepth), ddb.ErrNesting}

	errNoType   = ddb.Validationf("Supplied AttributeValue is empty, must contain exactly one of the supported datatypes")
	errTwoTypes = ddb.Validationf("Supplied AttributeValue has more than one datatypes set, must contain exactly one of the supported datatypes")
	errUTF8     = errors.New("the text is not valid UTF-8: save the file as UTF-8")
)

// A decoder reads attribute values. With normal set it spells each as DynamoDB stores it, so that equal values have
// equal text: numbers with no exponent or spare zero, and sets in order.
type decoder struct {
	json   *jsontext.Decoder
	normal bool
	// source, if set, is all of the input, which has no escapes. Strings are cut from it, and not copied.
	source string
	// Strings and numbers are allocated a few at a time.
	strings []types.AttributeValueMemberS
	numbers []types.AttributeValueMemberN
}

// Place stores a value in the first free place of room, to which it gives n new places when none is
// left. That saves an allocation for each value.
func Place[T types.AttributeValueMemberS | types.AttributeValueMemberN](room *[]T, n int, value T) *T {
	if len(*room) == cap(*room) {
		*room = make([]T, 0, n)
	}
	*room = append(*room, value)
	return &(*room)[len(*room)-1]
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Unmarshal parses one item, with no wrapper around it. It refuses what DynamoDB would: repeated names, numbers out of
// range, empty sets, repeated set members, invalid UTF-8 and nesting past [ddb.MaxDepth]. It does not check the item's size.
func Unmarshal(data []byte) (ddb.Item, error) {
	if !utf8.Valid(data) {
		return nil, errUTF8
	}
	d := decoder{json: decoders.Get().(*jsontext.Decoder)}
	defer decoders.Put(d.json)
	if len(data) < 1<<10 && bytes.IndexByte(data, '\\') < 0 { // A value that is kept keeps all of it.
		d.source = string(data)
	}
	// attributes finds repeated names itself, at no cost, and says more about them.
	d.json.Reset(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	item, _, err := d.attributes(0, "an item must be a JSON object")
	if err != nil {
		return nil, describe(err)
	}
	if _, err := d.json.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("invalid JSON: text follows the item")
	}
	return item, nil
}

// describe leaves out the offset of a syntax error, which counts from a start that the user cannot see.
func describe(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("invalid JSON: %w", syntax.Err)
	}
	return err
}

// token reads a token, and fails with problem if it is of another kind.
func (d *decoder) token(kind jsontext.Kind, problem string) (jsontext.Token, error) {
	token, err := d.json.ReadToken()
	if errors.Is(err, io.EOF) || err == nil && token.Kind() != kind {
		err = errors.New(problem)
	}
	return token, err
}

// string returns the value of the string that was just read.
func (d *decoder) string(token jsontext.Token) string {
	if d.source == "" {
		return token.String()
	}
	text := d.source[:d.json.InputOffset()-1]
	return text[strings.LastIndexByte(text, '"')+1:]
}

// attributes reads an object of typed values. With an error it returns the name of the attribute at fault.
func (d *decoder) attributes(depth int, notObject string) (_ ddb.Item, faulty string, _ error) {
	if _, err := d.token('{', notObject); err != nil {
		return nil, "", err
	}
	all := make([]attribute, 0, 16) // Gathered first, so that the map need not grow.
	for {
		token, err := d.json.ReadToken()
		if err != nil {
			return nil, "", err
		} else if token.Kind() == '}' {
			return itemOf(all)
		}
		name := d.string(token)
		if err := ddb.CheckName(name); err != nil && (name != "" || depth == 0) {
			return nil, name, &valueError{"an attribute has an empty name, or one of 64 KB or more", err}
		}
		value, err := d.value(depth)
		if depth > 0 && errors.Is(err, ErrDepth) {
			return nil, name, err
		} else if err != nil {
			return nil, name, fmt.Errorf("attribute %.80q: %w", name, err)
		}
		all = append(all, attribute{name, value})
	}
}

// itemOf makes an item of its attributes, or names one that is repeated.
func itemOf(all []attribute) (_ ddb.Item, repeated string, _ error) {
	item := make(ddb.Item, len(all))
	for i, a := range all {
		if item[a.name] = a.value; len(item) <= i {
			return nil, a.name, fmt.Errorf("duplicate attribute name %.80q: keep one of the two", a.name)
		}
	}
	return item, "", nil
}

func (d *decoder) value(depth int) (value types.AttributeValue, _ error) {
	if depth >= ddb.MaxDepth {
		return nil, ErrDepth
	}
	if _, err := d.token('{', untyped); err != nil {
		return nil, err
	}
	for {
		token, err := d.json.ReadToken()
		switch {
		case err != nil:
			return nil, err
		case token.Kind() == '}' && value == nil:
			return nil, &valueError{untyped, errNoType}
		case token.Kind() == '}':
			return value, nil
		}
		switch tag := token.String(); {
		case d.json.PeekKind() == 'n': // Some clients send every type, and null for those that the value is not.
			err = d.json.SkipValue()
		case value != nil:
			err = &valueError{"a value must have exactly one type", errTwoTypes}
		default:
			value, err = d.typed(tag, depth)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (d *decoder) typed(tag string, depth int) (types.AttributeValue, error) {
	switch tag {
	case "S":
		v, _, err := d.text()
		return Place(&d.strings, 4, types.AttributeValueMemberS{Value: v}), err
	case "N":
		v, _, err := d.number()
		return Place(&d.numbers, 4, types.AttributeValueMemberN{Value: v}), err
	case "B":
		v, _, err := d.binary()
		return &types.AttributeValueMemberB{Value: v}, err
	case "BOOL":
		v, err := d.boolean("BOOL takes true or false, without quotes")
		return &types.AttributeValueMemberBOOL{Value: v}, err
	case "NULL":
		const advice = "NULL takes only true"
		v, err := d.boolean(advice)
		if err == nil && !v {
			err = &valueError{advice, ddb.Parameterf("Null attribute value types must have the value of true")}
		}
		return &types.AttributeValueMemberNULL{Value: true}, err
	case "SS":
		v, err := readSet(d, d.text, "An string set  may not be empty")
		return d.set(&types.AttributeValueMemberSS{Value: v}), err
	case "NS":
		v, err := readSet(d, d.number, "An number set  may not be empty")
		return d.set(&types.AttributeValueMemberNS{Value: v}), err
	case "BS":
		v, err := readSet(d, d.binary, "Binary sets should not be empty")
		return d.set(&types.AttributeValueMemberBS{Value: v}), err
	case "L", "M":
		return d.document(tag, depth+1)
	}
	return nil, &valueError{fmt.Sprintf("%.80q is not a type: %s", strings.Clone(tag), untyped), errNoType}
}

func (d *decoder) set(v types.AttributeValue) types.AttributeValue {
	if d.normal {
		return ddb.SetOf(ddb.Members(v))
	}
	return v
}

func (d *decoder) boolean(problem string) (bool, error) {
	if d.json.PeekKind() == 'f' {
		return false, d.json.SkipValue()
	}
	_, err := d.token('t', problem)
	return true, err
}

func (d *decoder) document(tag string, depth int) (types.AttributeValue, error) {
	if tag == "M" {
		v, _, err := d.attributes(depth, "M takes a JSON object")
		return &types.AttributeValueMemberM{Value: v}, err
	}
	if _, err := d.token('[', "L takes a JSON array"); err != nil {
		return nil, err
	}
	list := []types.AttributeValue{}
	for d.json.PeekKind() != ']' {
		v, err := d.value(depth)
		if err != nil {
			return nil, err
		}
		list = append(list, v)
	}
	_, err := d.json.ReadToken()
	return &types.AttributeValueMemberL{Value: list}, err
}

// text, number and binary each return a scalar and its identity, which is equal for scalars that DynamoDB holds equal.
func (d *decoder) text() (value, identity string, err error) {
	token, err := d.token('"', `strings, numbers and binary values must be in quotes, as in {"N": "1"}`)
	if err != nil {
		return "", "", err
	}
	value = d.string(token)
	return value, value, nil
}

func (d *decoder) number() (value string, identity ddb.Number, err error) {
	if value, _, err = d.text(); err != nil {
		return "", identity, err
	}
	identity, err = ddb.ParseNumber(value)
	switch {
	case errors.Is(err, ddb.ErrNotNumber):
		err = &valueError{fmt.Sprintf("invalid number %.60q: write digits, with a point for decimals and no separators", value), ddb.NumberError(value, err)}
	case err != nil:
		err = &valueError{fmt.Sprintf("number %.60q is outside DynamoDB's range: it has %v", value, err), ddb.NumberError(value, err)}
	case d.normal:
		value = identity.String()
	}
	return value, identity, err
}

func (d *decoder) binary() (value []byte, identity string, err error) {
	text, _, err := d.text()
	if err != nil {
		return nil, "", err
	}
	if value, err = base64.StdEncoding.DecodeString(text); err != nil {
		return nil, "", fmt.Errorf("binary value %.40q is not base64", text)
	}
	return value, string(value), nil
}

// readSet takes the message with which DynamoDB refuses an empty set of the type.
func readSet[T string | []byte, ID comparable](d *decoder, member func() (T, ID, error), empty string) ([]T, error) {
	if _, err := d.token('[', "a set takes a JSON array"); err != nil {
		return nil, err
	}
	var set []T
	seen, repeat := map[ID]bool{}, 0
	for d.json.PeekKind() != ']' {
		v, id, err := member()
		if err != nil {
			return nil, err
		}
		if set = append(set, v); seen[id] && repeat == 0 {
			repeat = len(set)
		}
		seen[id] = true
	}
	if len(set) == 0 {
		return nil, &valueError{"DynamoDB has no empty sets: leave the attribute out", ddb.Parameterf("%s", empty)}
	}
	if repeat > 0 {
		members := make([]string, len(set))
		for i, v := range set {
			members[i] = string(v)
		}
		refusal := ddb.Parameterf("Input collection [%.1024s] contains duplicates.", strings.Join(members, ", "))
		return nil, &valueError{fmt.Sprintf("member %d of the set repeats an earlier one", repeat), refusal}
	}
	_, err := d.json.ReadToken()
	return set, err
}
