package decl

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// Named returns a design's entity with only the declared fields and fills, for looking up fields
// by their current and earlier names.
func (e *Entity) Named() *design.Entity {
	return &design.Entity{Fields: e.Fields, Fills: slices.Clone(e.Fills)}
}

// ValidateFills refuses the computed and converted fields that a store could not keep up to date.
func (e *Entity) ValidateFills() {
	named := e.Named()
	for i, f := range e.Fills {
		for _, other := range e.Fills[:i] {
			if (f.Kind != design.Default || other.Kind != design.Default) && named.Overlap(f.Written(), other.Written()) {
				e.Fault(invalid, fmt.Sprintf("has the functions %q and %q, which set the same field", other.Name, f.Name), "keep one of them")
			}
		}
		if f.Kind == design.Default {
			continue
		}
		if named.Overlap(f.Inputs, f.Outputs) {
			e.Fault(invalid, fmt.Sprintf("has the function %q, which sets a field that it reads", f.Name), "store its result in a new field")
			continue
		}
		for _, name := range f.Outputs {
			if named.Field(name) == nil {
				e.Unknown(&e.Site, name)
			}
		}
		if f.Kind == design.Computed {
			e.validateComputed(named, f)
		} else {
			e.validateConverted(named, f)
		}
	}
	if len(e.Faults) == 0 && !named.OrderFills() {
		e.Fault(invalid, "has functions that read each other's results in a circle", "compute each from fields that the application sets")
	}
}

func (e *Entity) validateComputed(named *design.Entity, f design.Fill) {
	for _, name := range f.Inputs {
		if named.Field(name) == nil {
			e.Fault("field-unknown", fmt.Sprintf("computes %q from %q, which is none of its fields, so a put would lose both", f.Outputs, name),
				"keep the field in the struct; or, to replace it, declare ap.Converted")
		}
	}
	if named.Overlap(f.Outputs, []string{e.Version, e.Created, e.Updated}) {
		e.Fault(invalid, fmt.Sprintf("computes its version or a timestamp with %q, and the store sets those", f.Name), "compute another field")
	}
}

func (e *Entity) validateConverted(named *design.Entity, f design.Fill) {
	if len(f.Inputs) != 1 || len(f.Outputs) != 1 {
		e.Fault(invalid, fmt.Sprintf("converts %q to %q, where a conversion is of one field to one", f.Inputs, f.Outputs),
			"give each struct one field; to split or join fields, keep them all and declare ap.Computed")
	}
	for _, name := range f.Inputs {
		if named.Field(name) != nil {
			e.Fault(invalid, fmt.Sprintf("converts %q, which is still one of its fields", name), "take it out of the struct; or, to keep both, declare ap.Computed")
		}
	}
	if named.Overlap(f.Outputs, e.Key) {
		e.Fault(invalid, fmt.Sprintf("converts a field of its key with %q", f.Name),
			"keep the old field in the struct, and make the new one with ap.Computed; drop the old one after the new key's contract step")
	}
	if named.Overlap(f.Outputs, []string{e.Version}) {
		e.Fault(invalid, fmt.Sprintf("converts its version with %q", f.Name), "keep the version's type: only the store counts it")
	}
}
