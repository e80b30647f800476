package decl

import "github.com/keyshift-dev/keyshift/design"

// Source lets Keyshift's own packages read a user's model without the model exporting a
// method for it. The public Model embeds a Source, and [Of] takes anything that does.
type Source struct {
	read func(frozen *design.Design) *Model
}

// NewSource returns a Source whose declarations come from read.
func NewSource(read func(frozen *design.Design) *Model) Source { return Source{read} }

func (s Source) source() Source { return s }

// Of returns the declarations of an *accesspatterns.Model. Callers must not change them.
//
// frozen is the design that stores the records, or nil. It matters for a field that was frozen
// before it had a json tag or a MarshalText method: such a field keeps the name and the type
// that its records were stored with.
func Of(model interface{ source() Source }, frozen *design.Design) *Model {
	return model.source().read(frozen)
}
