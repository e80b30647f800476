package wire

import (
	"errors"
	"math"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Attributes is an item or a key in the body of a request. Decoding gives each value the spelling that DynamoDB stores.
type Attributes ddb.Item

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (a *Attributes) UnmarshalJSONFrom(in *jsontext.Decoder) (err error) {
	*a, _, err = readAttributes(in)
	return err
}

// MarshalJSON implements json.Marshaler.
func (a Attributes) MarshalJSON() ([]byte, error) { return Item(a).MarshalJSON() }

func readAttributes(in *jsontext.Decoder) (_ ddb.Item, faulty string, _ error) {
	if in.PeekKind() == 'n' {
		return nil, "", in.SkipValue()
	}
	return (&decoder{json: in, normal: true}).attributes(0, "attributes must be a JSON object")
}

// Placeholders is the ExpressionAttributeValues of a request.
type Placeholders ddb.Item

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (p *Placeholders) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	values, faulty, err := readAttributes(in)
	if refusal, ok := errors.AsType[*ddb.Error](err); ok {
		return ddb.Validationf("ExpressionAttributeValues contains invalid value: %s for key %.255s", refusal.Message, faulty)
	}
	*p = values
	return err
}

// MarshalJSON implements json.Marshaler.
func (p Placeholders) MarshalJSON() ([]byte, error) { return Item(p).MarshalJSON() }

// Value is one attribute value in the body of a request.
type Value struct{ V types.AttributeValue }

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (v *Value) UnmarshalJSONFrom(in *jsontext.Decoder) (err error) {
	v.V, err = (&decoder{json: in, normal: true}).value(0)
	return err
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return appendValue(nil, v.V) }

// With these options the SDK's own structs read and write as DynamoDB's protocol has them: unset fields are left out,
// and a time is a number of seconds.
var (
	decoding = json.JoinOptions(jsontext.AllowDuplicateNames(true), json.WithUnmarshalers(json.UnmarshalFromFunc(readTime)))
	encoding = json.JoinOptions(json.Deterministic(true), json.OmitZeroStructFields(true), jsontext.AllowInvalidUTF8(true),
		json.WithMarshalers(json.MarshalToFunc(writeTime)))
)

func readTime(in *jsontext.Decoder, t *time.Time) error {
	var seconds float64
	err := json.UnmarshalDecode(in, &seconds)
	*t = time.UnixMilli(int64(math.Round(seconds * 1000)))
	return err
}

func writeTime(out *jsontext.Encoder, t time.Time) error {
	return out.WriteToken(jsontext.Float(float64(t.UnixMilli()) / 1000))
}

// Decode reads the JSON body of a request or a reply. Like DynamoDB, it ignores members that T lacks. Its error is a
// [*ddb.Error]: a ValidationException for a value that DynamoDB does not take, or else a SerializationException.
func Decode[T any](body []byte) (*T, error) {
	v := new(T)
	err := json.Unmarshal(body, v, decoding)
	if err == nil {
		return v, nil
	}
	if refusal, ok := errors.AsType[*ddb.Error](err); ok {
		return nil, refusal
	}
	return nil, ddb.Errorf("SerializationException", "%.500s", err.Error())
}

// Encode writes a body, or a part of one. Equal values give equal text. It panics if T is no JSON type.
func Encode[T any](v T) []byte {
	text, err := json.Marshal(v, encoding)
	if err != nil {
		panic(err)
	}
	return text
}
