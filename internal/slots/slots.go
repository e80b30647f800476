// Package slots has moved into the codec.
package slots

import "github.com/keyshift-dev/keyshift/internal/codec"

// BypassMark is the codec's.
const BypassMark = codec.BypassMark

// Holder is the codec's.
type Holder = codec.Holder

// The codec's functions.
var (
	Hold            = codec.Hold
	KeyInputs       = codec.KeyInputs
	KeyInputsAsRead = codec.KeyInputsAsRead
	AsRead          = codec.AsRead
	Owned           = codec.Owned
)
