package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Entity is an entity as a program declares it, which may be older or newer
// than the stage's design. Make one and keep it: it caches how the two relate.
type Entity struct {
	declared *design.Entity
	// Show, if not nil, spells a key field for a message as the application prints it.
	Show func(field string, v design.Value) string
	// computedKey says that a function makes a field of the key.
	computedKey bool
	bindings    sync.Map // by *codec.Codec
}

// Declare returns the entity with e's ID, fields, key, fills and fields with jobs.
// The rest of e is ignored.
func Declare(e *design.Entity) *Entity {
	own := *e
	own.Fills = slices.Clone(e.Fills)
	own.OrderFills() // It fails only for a model that `check` refuses.
	keys := func(f design.Fill) bool { return f.Kind == design.Computed && e.Overlap(f.Outputs, e.Layout.Key) }
	return &Entity{declared: &own, computedKey: slices.ContainsFunc(e.Fills, keys)}
}

// ID returns the entity's ID.
func (e *Entity) ID() string { return e.declared.ID }

// Key returns the key fields of a record.
func (e *Entity) Key(record design.Item) design.Item {
	key := make(design.Item, len(e.declared.Layout.Key))
	for _, name := range e.declared.Layout.Key {
		if v := record[name]; v != nil {
			key[name] = v
		}
	}
	return key
}

// Fail returns the error of an operation on the record with this key.
func (e *Entity) Fail(op string, key design.Item, cause error) *OpError {
	return &OpError{Op: op, Entity: e.ID(), Key: design.NewItemKey("", e.Key(key)).Key, Err: cause, show: e.Show}
}

// identity returns text that is equal for two keys of one record.
func (e *Entity) identity(key design.Item) string {
	text := []byte(e.ID())
	for _, name := range e.declared.Layout.Key {
		text = ddb.AppendValue(append(text, 0), key[name])
	}
	return string(text)
}

// same reports whether two records, or nils, are equal in the declared fields.
func (e *Entity) same(a, b design.Item) bool {
	return (a == nil) == (b == nil) && !slices.ContainsFunc(e.declared.Fields, func(f design.Field) bool {
		x, y := a[f.Name], b[f.Name]
		return !ddb.Equal(x, y) && (!codec.Absent(x) || !codec.Absent(y))
	})
}

// binding relates a declared entity to a routed design. Unless it says
// otherwise, its names are the design's.
type binding struct {
	*codec.EntityCodec
	// Entity is the codec's, with the fills of early and their fields.
	*design.Entity
	// early lists the program's fills whose step the stage has yet to apply.
	early []design.Fill

	codec   *codec.Codec
	program *Entity
	renamed map[string]string // from the program's name, where they differ
	known   []string          // the fields that the program declares
	key     []string          // the fields of the program's key

	// locator is the primary form whose key the program's key can make.
	locator *codec.Form
	// unlocatable and unwritable say why the program cannot do that, if so.
	unlocatable, unwritable error
	// fixed says that a record is always one item, at the program's own key.
	fixed bool

	pathFields []string
	neverNull  []string // the fields that DynamoDB or a path takes as keys

	version, created, updated string
	expiry                    design.Entity // only its Expiry is set
}

func (e *Entity) bind(compiled *codec.Codec) (*binding, error) {
	if b, ok := e.bindings.Load(compiled); ok {
		return b.(*binding), nil
	}
	routed := compiled.Entity(e.ID())
	switch {
	case routed == nil || routed.Pending:
		return nil, fmt.Errorf("the entity %s is %w: run `migrate up` if it is new", e.ID(), ErrNotLive)
	case routed.Retired:
		return nil, fmt.Errorf("%w, which has retired %s: deploy a later release", ErrTooOld, e.ID())
	}
	b := &binding{EntityCodec: routed, Entity: routed.Entity, codec: compiled, program: e, renamed: map[string]string{}, pathFields: routed.PathFields()}
	b.bindFields()
	b.bindFills()
	b.bindJobs()
	b.bindKey()
	if err := b.outgrown(); err != nil {
		return nil, err
	}
	e.bindings.Store(compiled, b)
	return b, nil
}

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

func (b *binding) bindJobs() {
	declared := b.program.declared
	b.version = cmp.Or(b.Version, b.name(declared.Version))
	b.created = b.ownSide(cmp.Or(b.Created, b.name(declared.Created)))
	b.updated = b.ownSide(cmp.Or(b.Updated, b.name(declared.Updated)))
	b.expiry.Expiry = cmp.Or(b.Expiry, b.name(declared.Expiry))
}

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

// attribute returns the attribute that a field is read from, unless it is held
// only in a key.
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

// own gives a record, or nil, the program's names in place.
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
