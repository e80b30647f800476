package codec

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/keyshift-dev/keyshift/design"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// The separator sorts below everything else in an Ordered value, because every
// byte up to the escape is written as the escape and two hex digits.
const (
	separator = '#'
	escape    = '$'
	// orderedTime has a fixed width, which RFC 3339 with nanoseconds has not.
	orderedTime = "2006-01-02T15:04:05.000000000Z"
)

var errEmpty = errors.New("is empty")

// appendOrdered appends the Ordered encoding of v, which must be of type t.
func appendOrdered(dst []byte, t design.Type, v types.AttributeValue) ([]byte, error) {
	if err := checkType(t, v); err != nil {
		return dst, err
	}
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		if t == design.String {
			dst = appendEscaped(dst, v.Value)
			break
		}
		at, err := time.Parse(time.RFC3339Nano, v.Value)
		if at = at.UTC(); err != nil || at.Year() < 0 || at.Year() > 9999 {
			return dst, errors.New("is not an RFC 3339 time in the years 0 to 9999")
		}
		dst = at.AppendFormat(dst, orderedTime)
	case *types.AttributeValueMemberN:
		d, err := ddb.ParseNumber(v.Value)
		if err != nil {
			return dst, errNumber
		}
		dst = d.AppendOrdered(dst)
	case *types.AttributeValueMemberB:
		dst = hex.AppendEncode(dst, v.Value)
	case *types.AttributeValueMemberBOOL:
		dst = strconv.AppendBool(dst, v.Value)
	}
	return append(dst, separator), nil
}

var errNumber = errors.New("is not a number that DynamoDB can store")

func appendEscaped(dst []byte, text string) []byte {
	for i := range len(text) {
		if b := text[i]; b <= escape {
			dst = hex.AppendEncode(append(dst, escape), []byte{b})
		} else {
			dst = append(dst, b)
		}
	}
	return dst
}

func unescape(text string) (string, bool) {
	var plain []byte
	for {
		before, after, found := strings.Cut(text, string(escape))
		if !found {
			return string(plain) + before, true
		}
		if len(after) < 2 {
			return "", false
		}
		var err error
		if plain, err = hex.AppendDecode(append(plain, before...), []byte(after[:2])); err != nil {
			return "", false
		}
		text = after[2:]
	}
}

func checkType(t design.Type, v types.AttributeValue) error {
	if is := ddb.TypeOf(v); is != string(t.Stored()) {
		return fmt.Errorf("is %s where %s is needed", is, t.Stored())
	}
	return nil
}

// keySize is the length of a string or binary value, and 1 for any other.
func keySize(v types.AttributeValue) int {
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		return len(v.Value)
	case *types.AttributeValueMemberB:
		return len(v.Value)
	}
	return 1
}

// appendPart appends v, of type t, in the encoding of p, which is not Raw.
func appendPart(dst []byte, p design.Part, t design.Type, v types.AttributeValue) ([]byte, error) {
	if p.Encoding == design.Ordered {
		return appendOrdered(dst, t, v)
	}
	if err := checkType(t, v); err != nil {
		return dst, err
	}
	scalar, _ := design.ValueOf(v)
	if t != design.Number && p.Width > 0 && len(scalar.Text) != p.Width {
		return dst, fmt.Errorf("is not %d characters long", p.Width)
	}
	if t != design.Number {
		return append(dst, fold(p, scalar.Text)...), nil
	}
	d, err := ddb.ParseNumber(scalar.Text)
	if err != nil {
		return dst, errNumber
	}
	if p.Width == 0 {
		return append(dst, d.String()...), nil
	}
	if n, whole := new(big.Int).SetString(d.String(), 10); whole && n.Sign() >= 0 {
		if digits := n.Text(base(p)); len(digits) <= p.Width {
			return append(append(dst, strings.Repeat("0", p.Width-len(digits))...), digits...), nil
		}
	}
	return dst, fmt.Errorf("is not a whole number from 0 up that fits in %d digits of base %d", p.Width, base(p))
}

// parsePart undoes appendPart, given text without its closing separator. It
// returns nil for text that appendPart would not have written.
func parsePart(text string, p design.Part, t design.Type) types.AttributeValue {
	value, ok := design.Value{Type: t.Stored(), Text: text}, true
	switch {
	case p.Encoding == design.Ordered && t == design.String:
		value.Text, ok = unescape(text)
	case p.Encoding == design.Ordered && t == design.Number:
		var d ddb.Number
		d, ok = ddb.ParseOrderedNumber(text)
		value.Text = d.String()
	case p.Encoding == design.Ordered && t == design.Binary:
		b, err := hex.DecodeString(text)
		value, _ = design.ValueOf(&types.AttributeValueMemberB{Value: b})
		ok = err == nil
	case p.Width > 0 && t == design.Number:
		var n *big.Int
		n, ok = new(big.Int).SetString(text, base(p))
		value.Text = n.String()
	}
	v := value.AttributeValue()
	if !ok || v == nil {
		return nil
	}
	var buf [64]byte
	again, err := appendPart(buf[:0], p, t, v)
	if p.Encoding == design.Ordered && err == nil {
		again = again[:len(again)-1]
	}
	if err != nil || string(again) != text {
		return nil
	}
	return v
}

// fold changes case as JavaScript and Python do, which differ from package strings
// for a few letters, such as a final sigma.
func fold(p design.Part, text string) string {
	if !p.Folds() {
		return text
	}
	ascii := !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
	switch {
	case ascii && p.Encoding == design.LowerCase:
		return strings.ToLower(text)
	case ascii:
		return strings.ToUpper(text)
	case p.Encoding == design.LowerCase:
		return cases.Lower(language.Und).String(text)
	}
	return cases.Upper(language.Und).String(text)
}

func base(p design.Part) int {
	if p.Encoding == design.Hex {
		return 16
	}
	return 10
}

// PartText returns what a field part puts in a key, as text, for a value of type t.
// It reports false for a value that the part cannot hold.
func PartText(p design.Part, t design.Type, v types.AttributeValue) (string, bool) {
	text, err := appendPart(nil, p, t, v)
	return string(text), err == nil
}

// Compare orders two values of a field of type t as its keys are ordered.
// A value of another type sorts first.
func Compare(t design.Type, a, b types.AttributeValue) int {
	x, okA := a.(*types.AttributeValueMemberS)
	y, okB := b.(*types.AttributeValueMemberS)
	if okA && okB && t == design.String {
		return strings.Compare(x.Value, y.Value)
	}
	var bufA, bufB [48]byte
	keyA, _ := appendOrdered(bufA[:0], t, a)
	keyB, _ := appendOrdered(bufB[:0], t, b)
	return bytes.Compare(keyA, keyB)
}
