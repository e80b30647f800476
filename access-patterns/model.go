// Package accesspatterns declares a DynamoDB application's entities and access patterns, and
// derives the keys and indexes that serve them. Import it as ap.
//
// Declare a [Model], its tables, an [Entity] for each kind of record, and a [Query], [Lookup],
// [Collection] or [Feed] for each way that the application reads them. Options name fields as they
// are stored: by their dynamodbav tags. In a pattern or a [UniqueBy], a name such as "address.city"
// reaches inside a struct or a map, unless a field has that very name.
//
// Only stored names and the IDs of the model, its tables and its entities are frozen. Renaming a
// Go field, or editing a rate or a size, needs no step.
//
// Declaring only takes notes, so it is cheap, and its order does not matter. It never panics:
// [Model.Check] reports a bad declaration, with its place in the source. Declare everything before
// using the model from several goroutines.
//
// In the source, read model.go first. The resolve files turn the notes into the checked values
// of internal/decl, from which internal/derive chooses keys and internal/steps makes steps.
package accesspatterns

import (
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/access-patterns/cost"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Model is the declarations that share one history and one ledger.
type Model struct {
	origin
	source
	options  []ModelOption
	tables   []*Table
	entities []*entityNote
	patterns []*patternNote
	// data holds a function for each data step, which adds it once the entities are resolved.
	data []func(*resolution)
	// resolved reads the notes once. Each new declaration replaces it.
	resolved func() *resolution
}

// source is embedded under this name so that the field is not exported.
type source = decl.Source

// NewModel starts a model. Its name is frozen, and is part of the name of each stage's ledger.
func NewModel(name string, options ...ModelOption) *Model {
	m := &Model{origin: declared(name), options: options}
	m.source = decl.NewSource(m.under)
	m.changed()
	return m
}

func (m *Model) changed() {
	m.resolved = sync.OnceValue(func() *resolution { return m.resolve(new(design.Design)) })
}

// Name returns the model's name.
func (m *Model) Name() string { return m.id }

// Patterns describes every pattern and feed, in order of ID.
func (m *Model) Patterns() (all []*PatternInfo) {
	for _, p := range m.resolved().Patterns {
		all = append(all, infoOf(p))
	}
	return all
}

// Transforms returns the model's functions, for a migration's runner: those given to [Fill],
// [Computed], [Converted], [Reshape] and [Link], and for each entity what its struct can read and
// which of its fields are [Sensitive].
func (m *Model) Transforms() design.Transforms {
	return slices.Concat(m.resolved().Transforms, m.resolved().descriptions)
}

// Workload returns the rates and sizes that the model declares. From them come a stage's
// capacity and its cost.
func (m *Model) Workload() cost.Workload { return m.resolved().Workload() }

// ModelOption is an option of [NewModel].
type ModelOption func(*modelSpec)

// Retire lets a contract step delete the records of these entities, which are no longer declared.
// Until that step the records stay.
func Retire(entities ...string) ModelOption {
	return func(m *modelSpec) { m.Retired = append(m.Retired, entities...) }
}

// Reshape retires the entity from, which is no longer declared, and turns its records into those
// of the new entities to. Make t with [design.Reshape].
func Reshape(t design.Transform, from string, to ...string) ModelOption {
	return func(m *modelSpec) {
		m.Reshapes = append(m.Reshapes, design.Reshaping{Name: t.Name, From: from, To: to})
		m.Retired, m.Transforms = append(m.Retired, from), append(m.Transforms, t)
	}
}

// Link keeps functions in the program that no declaration uses any more. A stage that has yet to
// apply the steps that name them still needs them.
func Link(transforms ...design.Transform) ModelOption {
	return func(m *modelSpec) { m.Transforms = append(m.Transforms, transforms...) }
}
