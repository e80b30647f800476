package accesspatterns

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// A note is a declaration as the user wrote it. Resolving it applies its options to a spec,
// which wraps the value of package decl that it fills in.
type (
	modelSpec struct{ decl.Model }
	tableSpec struct{ decl.Table }
)

// origin is a declaration's ID, and the call in the user's program that made it.
type origin struct {
	id string
	pc [1]uintptr
}

// declared must be called directly by the exported function that the user called.
func declared(id string) origin {
	o := origin{id: id}
	runtime.Callers(3, o.pc[:])
	return o
}

func (o origin) name() string { return o.id }

func (o origin) site(noun string) decl.Site {
	frame, _ := runtime.CallersFrames(o.pc[:]).Next()
	return decl.Site{Noun: noun, ID: o.id, Place: fmt.Sprintf("%s:%d", frame.File, frame.Line)}
}

// resolution is a model's declarations, with the spec that each note gave.
type resolution struct {
	modelSpec
	entityOf  map[*entityNote]*entitySpec
	patternOf map[*patternNote]*patternSpec
	// descriptions tells a runner about each entity's struct: how it reads a record, and what is sensitive.
	descriptions design.Transforms
}

// resolve reads and validates the notes. frozen is the design that stores the records, and may be empty.
func (m *Model) resolve(frozen *design.Design) *resolution {
	r := &resolution{entityOf: map[*entityNote]*entitySpec{}, patternOf: map[*patternNote]*patternSpec{}}
	r.Site = m.site("model")
	apply(&r.modelSpec, m.options)
	for _, note := range byID(m.tables) {
		t := &tableSpec{decl.Table{Site: note.site("table")}}
		apply(t, note.options)
		r.Tables = append(r.Tables, &t.Table)
	}
	entities := byID(m.entities)
	for _, note := range entities {
		e := note.resolve(frozen.Entity(note.id))
		e.Tenant = r.Table(note.table.id).Tenant
		e.checkPinnedNames(r.Table(note.table.id))
		e.resolveUniques()
		r.entityOf[note], r.Entities = e, append(r.Entities, &e.Entity)
		r.Transforms = append(r.Transforms, e.transforms...)
	}
	for _, note := range byID(m.patterns) {
		p := note.resolve(r, entities)
		r.patternOf[note], r.Patterns = p, append(r.Patterns, &p.Pattern)
	}
	r.noteUniques()
	for _, add := range m.data {
		add(r)
	}
	r.Validate()
	for _, note := range entities {
		r.descriptions = append(r.descriptions, note.reader())
		// A copy to another stage refuses an entity that has no list, so a mistake in Sensitive cannot leak a value.
		if e := r.entityOf[note]; e.Sensitive == nil || len(e.Faults) == 0 {
			r.descriptions = append(r.descriptions, codec.Sensitive(e.ID, e.sensitiveNames()))
		}
	}
	return r
}

func byID[T interface{ name() string }](notes []T) []T {
	return slices.SortedStableFunc(slices.Values(notes), func(a, b T) int { return cmp.Compare(a.name(), b.name()) })
}

func apply[T any, O ~func(*T)](target *T, options []O) {
	for _, option := range options {
		if option != nil {
			option(target)
		}
	}
}

// put sets an entry of a map that may be nil.
func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
