package design

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Item is a set of attributes: a stored item, a record or a key.
type Item = map[string]types.AttributeValue

// Value is a scalar that can be compared with == and written as DynamoDB JSON.
type Value struct {
	// Type is String, Number, Binary or Bool.
	Type Type
	// Text is the value as DynamoDB JSON spells it: base64 for Binary.
	Text string
}

// ValueOf converts an S, N, B or BOOL, and reports false for anything else.
func ValueOf(v types.AttributeValue) (Value, bool) {
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		return Value{String, v.Value}, true
	case *types.AttributeValueMemberN:
		return Value{Number, v.Value}, true
	case *types.AttributeValueMemberB:
		return Value{Binary, base64.StdEncoding.EncodeToString(v.Value)}, true
	case *types.AttributeValueMemberBOOL:
		return Value{Bool, strconv.FormatBool(v.Value)}, true
	}
	return Value{}, false
}

// AttributeValue converts v to the SDK's type, or to nil if v is not valid.
func (v Value) AttributeValue() types.AttributeValue {
	switch v.Type {
	case String:
		return &types.AttributeValueMemberS{Value: v.Text}
	case Number:
		if _, err := ddb.ParseNumber(v.Text); err == nil {
			return &types.AttributeValueMemberN{Value: v.Text}
		}
	case Binary:
		if b, err := base64.StdEncoding.DecodeString(v.Text); err == nil {
			return &types.AttributeValueMemberB{Value: b}
		}
	case Bool:
		return &types.AttributeValueMemberBOOL{Value: v.Text == "true"}
	case Time, Document: // No Value has these types.
	}
	return nil
}

// String returns the value for a message, quoted if it is text.
func (v Value) String() string {
	if v.Type == Number || v.Type == Bool {
		return v.Text
	}
	return strconv.Quote(v.Text)
}

type valueJSON struct {
	S    *string `json:",omitempty"`
	N    *string `json:",omitempty"`
	B    *string `json:",omitempty"`
	BOOL *bool   `json:",omitempty"`
}

// MarshalJSON writes DynamoDB JSON.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.Type == Bool {
		return json.Marshal(valueJSON{BOOL: new(v.Text == "true")})
	}
	return json.Marshal(map[Type]string{v.Type: v.Text})
}

// UnmarshalJSON reads DynamoDB JSON.
func (v *Value) UnmarshalJSON(text []byte) error {
	var j valueJSON
	if err := json.Unmarshal(text, &j); err != nil {
		return err
	}
	switch {
	case j.S != nil:
		*v = Value{String, *j.S}
	case j.N != nil:
		*v = Value{Number, *j.N}
	case j.B != nil:
		*v = Value{Binary, *j.B}
	case j.BOOL != nil:
		*v = Value{Bool, strconv.FormatBool(*j.BOOL)}
	default:
		return fmt.Errorf("%s is not an S, N, B or BOOL", text)
	}
	return nil
}
