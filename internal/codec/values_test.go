package codec_test

import (
	"bytes"
	"math/big"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"pgregory.net/rapid"

	"github.com/keyshift-dev/keyshift/design"
)

func str(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
func num(s string) types.AttributeValue { return &types.AttributeValueMemberN{Value: s} }

func text(v types.AttributeValue) string {
	value, _ := design.ValueOf(v)
	return value.Text
}

// valueOf draws values that crowd around the separator, the escape and zero.
func valueOf(t design.Type) *rapid.Generator[types.AttributeValue] {
	return rapid.Custom(func(r *rapid.T) types.AttributeValue {
		switch t {
		case design.Number:
			return num(rapid.StringMatching(`-?([0-9]{1,2}|[019]{1,3}\.[019]{1,3}|[0-9]{1,38}|[0-9]{1,4}[eE]-?[0-9]{1,2})`).Draw(r, "n"))
		case design.Binary:
			return &types.AttributeValueMemberB{Value: rapid.SliceOfN(rapid.SampledFrom([]byte{0, '#', 0x7f, 0xff}), 1, 3).Draw(r, "b")}
		case design.Bool:
			return &types.AttributeValueMemberBOOL{Value: rapid.Bool().Draw(r, "bool")}
		case design.Time:
			at := time.Unix(rapid.Int64Range(-9000, 9000).Draw(r, "s"), rapid.SampledFrom([]int64{0, 1, 5e8}).Draw(r, "ns"))
			return str(at.In(time.FixedZone("", 3600*rapid.IntRange(-2, 2).Draw(r, "zone"))).Format(time.RFC3339Nano))
		default:
			return str(rapid.StringOfN(rapid.SampledFrom([]rune("\x00 #$%2a\ud7ff\U0010ffff")), 1, 3, -1).Draw(r, "s"))
		}
	})
}

func keyType() *rapid.Generator[design.Type] {
	return rapid.SampledFrom([]design.Type{design.String, design.Number, design.Binary, design.Bool, design.Time})
}

// order compares values with the standard library alone.
func order(t design.Type, a, b types.AttributeValue) int {
	switch t {
	case design.Number:
		x, _ := new(big.Rat).SetString(text(a))
		y, _ := new(big.Rat).SetString(text(b))
		return x.Cmp(y)
	case design.Time:
		x, _ := time.Parse(time.RFC3339Nano, text(a))
		y, _ := time.Parse(time.RFC3339Nano, text(b))
		return x.Compare(y)
	default:
		x, isBinary := a.(*types.AttributeValueMemberB)
		if y, ok := b.(*types.AttributeValueMemberB); ok && isBinary {
			return bytes.Compare(x.Value, y.Value)
		}
		return strings.Compare(text(a), text(b))
	}
}
