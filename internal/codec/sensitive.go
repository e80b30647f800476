package codec

import "github.com/keyshift-dev/keyshift/design"

const sensitivePrefix = "keyshift:sensitive:"

// Sensitive returns the entry of a model's transforms that lists the fields of an entity which
// `migrate copy` masks. It travels with the transforms because, like them, it is not frozen.
func Sensitive(entity string, fields []string) design.Transform {
	return design.Transform{Name: sensitivePrefix + entity, Inputs: fields}
}

// SensitiveFields returns what [Sensitive] listed for an entity, and whether it was called for it.
func SensitiveFields(ts design.Transforms, entity string) (fields []string, declared bool) {
	if t := ts.Named(sensitivePrefix + entity); t != nil {
		return t.Inputs, true
	}
	return nil, false
}
