package design

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/cases"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// Common names a function that Keyshift itself implements, with its settings. It
// is data in the design, so every program can apply it without linking anything.
// What a function gives is a stored format, and must never change.
type Common struct {
	Function string `json:"function"`
	// From and To say how the input and the output spell a time.
	From TimeFormat `json:"from,omitempty"`
	To   TimeFormat `json:"to,omitempty"`
	// Integer is the Go type of the number, such as "int32", if that is an integer.
	Integer string `json:"integer,omitempty"`
	// Value is that of a constant.
	Value Value `json:"value,omitzero"`
	// Path is the JSON list of the names that lead to a nested value.
	Path string `json:"path,omitempty"`
	// Type is that of the input of [Reversed], and of the output of [Nested].
	Type Type `json:"type,omitempty"`
}

// Lower sets the text field to to the field from, in lower case. Like each of
// Keyshift's functions, it gives no value to a record that lacks the input.
func Lower(from, to string) Transform { return Common{Function: "lower"}.of(from, to) }

// Upper sets the text field to to the field from, in upper case.
func Upper(from, to string) Transform { return Common{Function: "upper"}.of(from, to) }

// Day sets the text field to to the day in UTC of the time from, as "2024-12-31".
func Day(from string, format TimeFormat, to string) Transform {
	return Common{Function: "day", From: format}.of(from, to)
}

// Month sets the text field to to the month in UTC of the time from, as "2024-12".
func Month(from string, format TimeFormat, to string) Transform {
	return Common{Function: "month", From: format}.of(from, to)
}

// Retime sets the field to to the time from, in another spelling or unit, rounded
// down if that is coarser. It has a way back.
func Retime(from string, fromFormat TimeFormat, to string, toFormat TimeFormat) Transform {
	return Common{Function: "time", From: fromFormat, To: toFormat}.of(from, to)
}

// NumberToText sets the text field to to the digits of the number from. It has a way back.
// N is the number's Go type: every release refuses text that it cannot hold.
func NumberToText[N any](from, to string) Transform {
	return Common{Function: "text", Integer: integer[N]()}.of(from, to)
}

// TextToNumber sets the field to to the number that the text from spells. It has a way back.
// N is the number's Go type, as for [NumberToText].
func TextToNumber[N any](from, to string) Transform {
	return Common{Function: "number", Integer: integer[N]()}.of(from, to)
}

// integer names an integer type by its sign and size. It returns "" for any other type.
func integer[N any]() string {
	t := reflect.TypeFor[N]()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		return fmt.Sprint("int", t.Bits())
	case zero.CanUint():
		return fmt.Sprint("uint", t.Bits())
	}
	return ""
}

// Constant sets a field to a string, a number or a boolean.
func Constant[V comparable](field string, value V) Transform {
	item, _ := values.Encode(&struct{ V V }{value}) // A value that is no scalar stays zero, and is refused at check.
	v, _ := ValueOf(item["V"])
	return Transform{Name: fmt.Sprintf("%s = %s", field, v.Text), Outputs: []string{field}, Common: Common{Function: "constant", Value: v}}
}

func (c Common) of(from, to string) Transform {
	function := c.Function
	if c.Function == "time" {
		function = string(c.To)
	}
	argument := strings.TrimSuffix(from+" as "+string(c.From)+c.Integer, " as ")
	return Transform{Name: fmt.Sprintf("%s = %s(%s)", to, function, argument), Inputs: []string{from}, Outputs: []string{to}, Common: c}
}

// common is what one of Keyshift's functions takes, gives and does. A type is empty where
// the settings decide it. apply is nil for a function whose input need not be a scalar.
type common struct {
	in, out Type
	inverse string
	apply   func(c Common, text string) (string, error)
}

var commons = map[string]common{
	"lower":    {String, String, "", func(_ Common, s string) (string, error) { return strings.ToLower(s), nil }},
	"upper":    {String, String, "", func(_ Common, s string) (string, error) { return strings.ToUpper(s), nil }},
	"day":      {"", String, "", calendar(time.DateOnly)},
	"month":    {"", String, "", calendar("2006-01")},
	"hour":     {"", String, "", calendar(hourLayout)},
	"year":     {"", String, "", calendar("2006")},
	"fold":     {String, String, "", func(_ Common, s string) (string, error) { return fold(s), nil }},
	"reverse":  {"", "", "", reverse},
	"nested":   {Document, "", "", nil},
	"missing":  {"", Bool, "", nil},
	"time":     {"", "", "time", retime},
	"text":     {Number, String, "number", digits},
	"number":   {String, Number, "text", digits},
	"constant": {"", "", "", func(c Common, _ string) (string, error) { return c.Value.Text, nil }},
}

// Types returns the stored types of the function's input and output. One is empty
// if there is no such value, or if a setting is not valid.
func (c Common) Types() (in, out Type) {
	f := commons[c.Function]
	switch c.Function {
	case "reverse":
		return c.Type.Stored(), reversedType(c.Type)
	case "nested":
		return f.in, c.Type.Stored()
	}
	return cmp.Or(f.in, c.From.stored()), cmp.Or(f.out, c.To.stored(), c.Value.Type)
}

// inverse returns the function that undoes c, or zero.
func (c Common) inverse() Common {
	if name := commons[c.Function].inverse; name != "" {
		return Common{Function: name, From: c.To, To: c.From, Integer: c.Integer}
	}
	return Common{}
}

// runCommon is [Transforms.run] for one of Keyshift's functions.
func (f Fill) runCommon(from Item, back bool) (Item, error) {
	if back {
		f.Common, f.Inputs, f.Outputs = f.Common.inverse(), f.Outputs, f.Inputs
	}
	var input types.AttributeValue
	if len(f.Inputs) > 0 {
		input = from[f.Inputs[0]]
	}
	v, err := f.common(input)
	if v == nil {
		return nil, err
	}
	return Item{f.Outputs[0]: v}, nil
}

// common returns what one of Keyshift's functions makes of its input, if it takes one. Either may be nil.
func (f *Fill) common(input types.AttributeValue) (types.AttributeValue, error) {
	c, inputs := f.Common, f.Inputs
	in, out := c.Types()
	if commons[c.Function].apply == nil {
		return f.runOnShape(input)
	}
	var v Value
	for _, name := range inputs {
		if input == nil {
			return nil, nil
		}
		if v, _ = ValueOf(input); v.Type != in {
			return nil, failed(f.Name, fmt.Errorf("%q is %s, and not %s", name, ddb.TypeOf(input), in))
		}
		// A Go string that was never set is stored as empty text, which is no number or time.
		if v.Text == "" && (out == Number || c.From != "") {
			return nil, nil
		}
	}
	text, err := commons[c.Function].apply(c, v.Text)
	if err != nil {
		return nil, failed(f.Name, fmt.Errorf("%q is %w", inputs[0], err))
	}
	return Value{out, text}.AttributeValue(), nil
}

func fold(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return cases.Fold().String(text)
	}
	return strings.ToLower(text) // It gives the same, and is far quicker.
}

func digits(c Common, text string) (string, error) {
	n, err := ddb.ParseNumber(text)
	if err != nil {
		return "", errors.New("not a number that DynamoDB can hold")
	}
	sign, size, _ := strings.Cut(c.Integer, "int")
	if bits, _ := strconv.Atoi(size); sign == "u" {
		_, err = strconv.ParseUint(n.String(), 10, bits)
	} else if bits > 0 {
		_, err = strconv.ParseInt(n.String(), 10, bits)
	}
	if err != nil {
		return "", fmt.Errorf("not a number that the type %s can hold", c.Integer)
	}
	return n.String(), nil
}

func calendar(layout string) func(Common, string) (string, error) {
	return func(c Common, text string) (string, error) {
		at, err := c.From.parse(text)
		return at.Format(layout), err
	}
}

func retime(c Common, text string) (string, error) {
	at, err := c.From.parse(text)
	if err != nil {
		return "", err
	}
	spelled, err := c.To.option().Spell(at, c.To.stored() == Number)
	if err != nil {
		return "", fmt.Errorf("a time that the format %s cannot hold", c.To)
	}
	v, _ := ValueOf(spelled)
	return v.Text, nil
}

// TimeFormat is a way of storing a time, as the option of a field's tag names it.
// Beside the constants, "layout=" and a layout of package time is one.
type TimeFormat string

// The time formats.
const (
	// RFC3339 is text with as many decimals as the time needs: a time.Time with no option.
	RFC3339 TimeFormat = "rfc3339"
	// RFC3339Millis is text with three decimals, as JavaScript writes it.
	RFC3339Millis            = TimeFormat(values.Millis)
	UnixSeconds   TimeFormat = "unixtime"
	UnixMillis               = TimeFormat(values.UnixMilli)
	UnixMicros               = TimeFormat(values.UnixMicro)
	UnixNanos                = TimeFormat(values.UnixNano)
)

// stored returns the type of a time in this format, or "" if it is not valid.
func (f TimeFormat) stored() Type {
	switch {
	case f == UnixSeconds, f == UnixMillis, f == UnixMicros, f == UnixNanos:
		return Number
	case f == RFC3339, f == RFC3339Millis, strings.HasPrefix(string(f), string(values.Layout)):
		return String
	}
	return ""
}

// option returns the format as a [Field] has it, where the defaults are empty.
func (f TimeFormat) option() values.Format {
	if f == RFC3339 || f == UnixSeconds {
		return ""
	}
	return values.Format(f)
}

func (f TimeFormat) parse(text string) (time.Time, error) {
	at, err := f.option().Parse(Value{f.stored(), text}.AttributeValue())
	if err != nil {
		return at, fmt.Errorf("not a time in the format %s", f)
	}
	return at.UTC(), nil
}
