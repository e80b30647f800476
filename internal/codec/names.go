// Package codec turns records into items and back, and plans queries, under a frozen design.
package codec

import "github.com/keyshift-dev/keyshift/design"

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
