package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// binding relates a program's entity to a routed design. Its field names are the
// design's, unless a comment says otherwise.
type binding struct {
	*codec.EntityCodec
	// Entity is the codec's entity, plus the fills in early and their fields.
	*design.Entity
	// early lists the program's fills whose step the stage has yet to apply.
	early []design.Fill

	codec   *codec.Codec
	program *Entity
	renamed map[string]string // from the program's name, where they differ
	known   []string          // the fields that the program declares
	key     []string          // the fields of the program's key

	// locator is the primary form whose key can be made from the program's key. During a
	// move that changes the key's fields, it may be the side that is not read.
	locator *codec.Form
	// unlocatable is why the program cannot find records by key, and unwritable why it
	// cannot write them. Both are usually nil.
	unlocatable, unwritable error
	// fixed says that a record is always one item, whose key is made from the program's key.
	fixed bool

	// related has, by ID, the entities whose records a write may have to change too.
	related map[string]*Entity

	pathFields []string
	neverNull  []string // the fields that DynamoDB or a path takes as keys

	version, created, updated string
	expiry                    design.Entity // only its Expiry is set
}

// bind returns the entity's binding to a design, or why the design does not serve it.
func (e *Entity) bind(compiled *codec.Codec) (*binding, error) {
	if b, ok := e.bindings.Load(compiled); ok {
		return b.(*binding), nil
	}
	routed := compiled.Entity(e.ID())
	switch {
	case e.internal:
	case routed == nil || routed.Pending || routed.Keep != nil && routed.Keep.State != design.KeepLive:
		return nil, fmt.Errorf("the entity %s is %w: run `migrate up` if it is new, or deploy a later release if a contract step has removed it", e.ID(), ErrNotLive)
	case routed.Retired:
		return nil, fmt.Errorf("%w, which has retired %s: deploy a later release", ErrTooOld, e.ID())
	}
	b := &binding{EntityCodec: routed, Entity: routed.Entity, codec: compiled, program: e, renamed: map[string]string{}, pathFields: routed.PathFields()}
	b.bindFields()
	b.bindFills()
	b.bindStamps()
	b.bindKey()
	b.bindRelated()
	if err := b.outgrown(); err != nil {
		return nil, err
	}
	e.bindings.Store(compiled, b)
	return b, nil
}

// bindFields matches the program's fields with the design's, through renames in either.
func (b *binding) bindFields() {
	declared := b.program.declared
	for _, own := range declared.Fields {
		f := b.Field(own.Name)
		for i := len(own.Was) - 1; f == nil && i >= 0; i-- {
			f = b.Field(own.Was[i])
		}
		if f != nil && f.Name != own.Name {
			b.renamed[own.Name] = f.Name
		}
		if f != nil && f.Type.Stored() != own.Type.Stored() && f.Type != design.Document && own.Type != design.Document {
			b.unwritable = fmt.Errorf("%w, where %q is %s and not %s: deploy the release that matches it", ErrTooOld, f.Name, f.Type, own.Type)
		}
		if f != nil && f.Type == design.Number && own.Type == design.Number && f.Format != own.Format && (f.Format.OfTime() || own.Format.OfTime()) {
			b.unwritable = fmt.Errorf("%w, where %q has another unit: deploy the release that matches it", ErrTooOld, f.Name)
		}
		b.known = append(b.known, b.name(own.Name))
	}
	b.neverNull = slices.Clone(b.pathFields)
	for _, f := range b.Forms {
		for _, a := range f.Table.KeyAttributes() {
			b.neverNull = append(b.neverNull, a.Name)
			if field := b.Field(a.Name); field != nil {
				b.neverNull = append(b.neverNull, field.Name)
			}
		}
	}
	slices.Sort(b.neverNull)
	b.neverNull = slices.Compact(b.neverNull)
}

// bindStamps finds the version, timestamp and expiry fields.
func (b *binding) bindStamps() {
	declared := b.program.declared
	b.version = cmp.Or(b.Version, b.name(declared.Version))
	b.created = b.ownSide(cmp.Or(b.Created, b.name(declared.Created)))
	b.updated = b.ownSide(cmp.Or(b.Updated, b.name(declared.Updated)))
	b.expiry.Expiry = cmp.Or(b.Expiry, b.name(declared.Expiry))
}

// bindKey finds the form in which a record is looked up.
func (b *binding) bindKey() {
	for _, name := range b.program.declared.Layout.Key {
		b.key = append(b.key, b.name(name))
	}
	makes := func(l *design.Layout) bool {
		return !slices.ContainsFunc(l.Key, func(name string) bool { return !slices.Contains(b.key, name) })
	}
	switch {
	case makes(&b.Layout):
		b.locator = b.Forms[0]
		b.fixed = len(b.Forms) == 1 && len(b.key) == len(b.Layout.Key)
	case makes(b.Source.Layout):
		b.locator = b.Source
	case b.Layout.Generation <= firstGeneration || b.Shadow != nil && makes(b.Shadow):
		b.unlocatable = fmt.Errorf("the key %v of %s is %w, where it is %v: finish `migrate up`", b.key, b.ID, ErrNotLive, b.Layout.Key)
	default:
		b.unlocatable = fmt.Errorf("%w, or its key is %w yet: the key of %s is %v there, and %v here", ErrTooOld, ErrNotLive, b.ID, b.Layout.Key, b.key)
	}
}

// firstGeneration is that of an entity whose key has never changed.
const firstGeneration = 1

// name returns the design's name for a field of the program.
func (b *binding) name(field string) string { return cmp.Or(b.renamed[field], field) }

// fieldType returns the type of a field that the design or the program declares.
func (b *binding) fieldType(name string) design.Type {
	if f := b.Field(name); f != nil {
		return f.Type
	}
	if f := b.program.declared.Field(name); f != nil {
		return f.Type
	}
	return design.Document
}

// attribute returns the attribute that holds a field. A field that is stored only
// inside a key has none, and the result then names nothing.
func (b *binding) attribute(name string) string {
	if f := b.Field(name); f != nil {
		return f.Attribute()
	}
	return name
}

// routed returns the program's record under the design's names. It may be the
// same map.
func (b *binding) routed(record design.Item) design.Item {
	if len(b.renamed) == 0 {
		return record
	}
	out := maps.Clone(record)
	for own, name := range b.renamed {
		delete(out, own)
		set(out, name, record[own])
	}
	return out
}

// own changes a record, which may be nil, to the program's names.
func (b *binding) own(record design.Item) design.Item {
	if len(b.renamed) == 0 || record == nil {
		return record
	}
	for own, name := range b.renamed {
		set(record, own, record[name])
		delete(record, name)
	}
	return record
}

func set(item design.Item, name string, v types.AttributeValue) {
	if v == nil {
		delete(item, name)
	} else {
		item[name] = v
	}
}
