package accesspatterns

import (
	"reflect"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Pattern is a [Query], [Lookup], [Collection] or [Feed] of any types.
type Pattern interface {
	ID() string
	Model() *Model
	Info() *PatternInfo
}

// PatternInfo describes a declared pattern. It must not be changed.
type PatternInfo struct {
	// Place is the declaration's file and line.
	ID, Place string
	// Query is what [design.Design.Serve] takes. A feed's has one member, and needs no plan.
	Query design.Query
	// Faults says what is wrong with the declaration. With any, do not use it.
	Faults design.Findings
}

func infoOf(p *decl.Pattern) *PatternInfo { return &PatternInfo{p.ID, p.Place, p.Query, p.Faults} }

// All is the parameter type of a pattern that takes none. Such a pattern needs an order, a
// condition or [Shards], unless a pinned key puts all the entity's records in one partition.
type All struct{}

// Unordered is the range type of a query that has no order.
type Unordered struct{}

// Query is a pattern that lists results of type T, given the parameters P, in
// an order whose bounds have the type R.
type Query[T, P, R any] struct{ pattern }

// NewQuery declares a query of one entity: the records whose fields equal those
// of the struct P, by their stored names.
//
// R is the type of the one field in [OrderBy]; or a struct of the order fields,
// which compares as a tuple and needs no OrderBy; or [Unordered]. A bound stops
// at the first nil pointer in such a struct.
func NewQuery[P, R, T, K any](entity *Entity[T, K], id string, options ...PatternOption) *Query[T, P, R] {
	n := &patternNote{origin: declared(id), kind: decl.Query, params: reflect.TypeFor[P](), bounds: reflect.TypeFor[R](), options: options}
	return &Query[T, P, R]{entity.declare(n)}
}

// NewView is [NewQuery] for results that need only the fields of the struct V,
// so that an index that is added for it projects only those.
func NewView[V, P, R, T, K any](entity *Entity[T, K], id string, options ...PatternOption) *Query[V, P, R] {
	n := &patternNote{origin: declared(id), kind: decl.Query, params: reflect.TypeFor[P](), bounds: reflect.TypeFor[R](), result: reflect.TypeFor[V](), options: options}
	return &Query[V, P, R]{entity.declare(n)}
}

// NewUnion is [NewQuery] for several entities of a table, in one order and one
// request. V is a struct with a pointer to each entity's struct, and each result
// has one of them set.
func NewUnion[V, P, R any](table *Table, id string, options ...PatternOption) *Query[V, P, R] {
	n := &patternNote{origin: declared(id), kind: decl.Union, params: reflect.TypeFor[P](), bounds: reflect.TypeFor[R](), result: reflect.TypeFor[V](), options: options}
	return &Query[V, P, R]{table.declare(n)}
}

// Lookup is a pattern that finds one record of type T by the parameters P.
type Lookup[T, P any] struct{ pattern }

// NewLookup declares a read of one record by the fields of the struct P, which
// need not be its key. Nothing makes their values unique.
func NewLookup[P, T, K any](entity *Entity[T, K], id string, options ...PatternOption) *Lookup[T, P] {
	n := &patternNote{origin: declared(id), kind: decl.Lookup, params: reflect.TypeFor[P](), options: options}
	return &Lookup[T, P]{entity.declare(n)}
}

// Collection is a pattern that reads records of several entities, given the
// parameters P, as one value of type V.
type Collection[P, V any] struct{ pattern }

// NewCollection declares a read, in one request, of the records of several
// entities whose fields equal those of the struct P.
//
// Each exported field of the struct V is the struct of an entity of the table,
// a pointer to one, or a slice. Where two entities share a struct, the tag
// `keyshift:"ID"` says which is meant.
func NewCollection[P, V any](table *Table, id string, options ...PatternOption) *Collection[P, V] {
	n := &patternNote{origin: declared(id), kind: decl.Collection, params: reflect.TypeFor[P](), result: reflect.TypeFor[V](), options: options}
	return &Collection[P, V]{table.declare(n)}
}

// Feed is the changes to the records of type T, from their table's stream.
type Feed[T any] struct{ pattern }

// NewFeed declares a reader of an entity's changes.
func NewFeed[T, K any](entity *Entity[T, K], id string, options ...PatternOption) *Feed[T] {
	return &Feed[T]{entity.declare(&patternNote{origin: declared(id), kind: decl.Feed, options: options})}
}

func (e *Entity[T, K]) declare(n *patternNote) pattern {
	if e == nil {
		return (*Table)(nil).declare(n)
	}
	n.entity = e.note
	return e.note.table.declare(n)
}

func (t *Table) declare(n *patternNote) pattern {
	n.table = t.orNameless()
	m := n.table.model
	m.patterns = append(m.patterns, n)
	m.changed()
	return pattern{n}
}

type pattern struct{ note *patternNote }

// ID returns the pattern's ID.
func (p pattern) ID() string { return p.note.id }

// Model returns the model that the pattern belongs to.
func (p pattern) Model() *Model { return p.note.table.model }

// Info describes the pattern.
func (p pattern) Info() *PatternInfo { return infoOf(&p.Model().resolved().patternOf[p.note].Pattern) }
