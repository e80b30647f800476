package engine

import (
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Entity is an entity as a program declares it, which may be older or newer
// than the stage's design. Make one and keep it: it caches how the two relate.
type Entity struct {
	// Numbered lists the fields to which the program expects a put to give the next number.
	Numbered []string

	declared *design.Entity
	// computedKey says that a function makes a field of the key.
	computedKey bool
	// internal says that only the engine writes through it, so the design need not serve it.
	internal bool
	bindings sync.Map // by *codec.Codec
}

// Declare returns the entity with e's ID, fields, key, fills, and version, timestamp and
// expiry fields. It ignores the rest of e: the route says how records are stored.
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

// identity returns text that is equal for two keys of one record.
func (e *Entity) identity(key design.Item) string {
	text := append(make([]byte, 0, 128), e.ID()...)
	for _, name := range e.declared.Layout.Key {
		text = ddb.AppendValue(append(text, 0), key[name])
	}
	return string(text)
}

// same reports whether two records, or nils, are equal in the declared fields.
func (e *Entity) same(a, b design.Item) bool {
	return (a == nil) == (b == nil) && !slices.ContainsFunc(e.declared.Fields, func(f design.Field) bool {
		x, y := a[f.Name], b[f.Name]
		return !ddb.Equal(x, y) && (!ddb.Absent(x) || !ddb.Absent(y))
	})
}
