// Package codec turns records into items and back, and plans queries, under a frozen design.
package codec

import (
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
)

// The codec's types.
type (
	Codec        = design.Codec
	EntityCodec  = design.EntityCodec
	Form         = design.Form
	Placed       = design.Placed
	Owner        = design.Owner
	Range        = design.Range
	KeyCondition = design.KeyCondition
	ItemError    = design.ItemError
)

// Its functions.
var (
	Compile   = design.Compile
	Absent    = design.Absent
	Compare   = design.Compare
	Prepare   = design.Prepare
	WriteBoth = design.WriteBoth
	Cutover   = design.Cutover
	Contract  = design.Contract
	Release   = design.Release
	Moved     = design.Moved
	Mirrored  = design.Mirrored
	Switched  = design.Switched
)

// Its constants.
const (
	OwnerAttribute     = design.OwnerAttribute
	CodeAttributeClash = design.CodeAttributeClash
	CodeAttributeGone  = design.CodeAttributeGone
	CodeCopiesCollide  = design.CodeCopiesCollide
	CodeExpiryUnit     = design.CodeExpiryUnit
	CodeItemAmbiguous  = design.CodeItemAmbiguous
	CodeItemTooLarge   = design.CodeItemTooLarge
	CodeItemUnknown    = design.CodeItemUnknown
	CodeKeyAmbiguous   = design.CodeKeyAmbiguous
	CodeKeyEmpty       = design.CodeKeyEmpty
	CodeKeyMissing     = design.CodeKeyMissing
	CodeKeySpelling    = design.CodeKeySpelling
	CodeKeyTooLong     = design.CodeKeyTooLong
	CodeKeyType        = design.CodeKeyType
	CodeTransform      = design.CodeTransform
	CodeValueType      = design.CodeValueType
)

// Methods that become functions.
var (
	Applied     = design.History.Applied
	CheckItem   = design.Transforms.CheckItem
	CheckRecord = design.Transforms.CheckRecord
	CheckLimits = (*design.Table).Check
	PartText    = design.Part.Text
)

// Leg is a leg of a plan, ready to make key conditions.
type Leg struct{ *design.Leg }

// CompileLeg prepares a leg.
func CompileLeg(l *design.Leg) *Leg { return &Leg{l} }

// Accepts is [design.Source.Accepts].
func Accepts(s *design.Source, record design.Item, params []types.AttributeValue, r Range) bool {
	return s.Accepts(record, params, r)
}
