package codec

import (
	"errors"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
)

// The codes of an [design.ItemError].
const (
	CodeKeyMissing     = "key-missing"
	CodeKeyEmpty       = "key-empty"
	CodeKeyType        = "key-type"
	CodeKeyTooLong     = "key-too-long"
	CodeKeyAmbiguous   = "key-ambiguous"
	CodeCopiesCollide  = "copies-collide"
	CodeItemTooLarge   = "item-too-large"
	CodeAttributeClash = "attribute-clash"
	CodeAttributeGone  = "attribute-removed"
	CodeItemUnknown    = "item-unknown"
	CodeItemAmbiguous  = "item-ambiguous"
	CodeTransform      = "transform-failed"
	CodeValueType      = "value-type"
	CodeKeySpelling    = "key-spelling"
	CodeExpiryUnit     = "expiry-unit"
)

var errMissing = errors.New("is missing")

func keyError(code, field string, cause error) error {
	return &design.ItemError{
		Code: code, Field: field,
		Message: fmt.Sprintf("%q is part of a key, and %v", field, cause),
		Fix:     fmt.Sprintf("give the item a valid %q", field),
	}
}
