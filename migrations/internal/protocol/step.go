package protocol

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// Step is a step of the history, with what it means for one stage.
type Step struct {
	*design.Step
	Kind KindName

	// The rest is zero for a step that does not touch the stage's data.

	// Base is the design that stores run under before the step, and Target the step's own.
	Base, Target *design.Design
	// MovedAgain lists the entities that still have the old side of an earlier move. Stores
	// must stop writing that before the entity can move again.
	MovedAgain []string
	// Scope is the items that the step works on once they have.
	Scope *scope.Scope

	kind Kind
	// managedWriters is the stage's setting.
	managedWriters bool
}

// Start returns Base without the old sides of the entities that move again.
func (s Step) Start() *design.Design { return codec.Release(s.Base, s.MovedAgain...) }

// After returns the design that stores run under once the step is done.
func (s Step) After() *design.Design { return s.kind.After(s) }

// TouchesItems reports whether the step copies items or changes them in place.
func (s Step) TouchesItems() bool { return s.Scope.Copies() || s.Scope.Rewrites() }

// OnOthersTable reports whether the step works on the items of a table that another stack
// owns. Such a table is taken to have foreign writers, unless the stage says that it has none.
func (s Step) OnOthersTable() bool {
	return !s.managedWriters && slices.ContainsFunc(s.Scope.Tables(s.Scope.Compared), func(t *design.Table) bool { return t.Existing })
}

// Retained returns the tables that a contract step takes out of the design.
func (s Step) Retained() (tables []*design.Table) {
	for i := range s.Base.Tables {
		if t := &s.Base.Tables[i]; s.Target.Table(t.Name) == nil {
			tables = append(tables, t)
		}
	}
	return tables
}

// NewFunctions returns the Go functions that a store needs from this step on, and did not before.
func (s Step) NewFunctions() ([]string, error) {
	before, err := codec.Compile(s.Base)
	if err != nil {
		return nil, err
	}
	known := scope.Needed(before)
	return slices.DeleteFunc(scope.Needed(s.Scope.Codec), func(name string) bool { return slices.Contains(known, name) }), nil
}

// Flow returns the items that an open step derives, in the direction in which its data now flows.
func (s Step) Flow(open *ledger.Migration) (*scope.Scope, error) {
	if !open.Back {
		return s.Scope, nil
	}
	return scope.Back(s.Base, s.Target, s.Scope.Transforms, s.Reshapes...)
}

// Unlinked refuses a scope that needs Go functions which this program lacks.
func Unlinked(s *scope.Scope) design.Findings {
	if names := s.Unlinked(); names != nil {
		return scope.Missing(names)
	}
	return nil
}

// Applied returns the record that a step is cut over.
func Applied(step *design.Step) *ledger.Applied {
	return &ledger.Applied{Number: step.Number, Name: step.Name, Checksum: step.Checksum()}
}

// stepKey identifies a step on a stage, apart from its kind.
type stepKey struct {
	base, target *design.Design
	number       int
}

func (p *Protocol) newStep(base *design.Design, frozen *design.Step, target *design.Design) (s Step, err error) {
	key := stepKey{base, target, frozen.Number}
	if known, ok := p.steps[key]; ok {
		known.Step = frozen
		return known, nil
	}
	s = Step{Step: frozen, Base: base, Target: target, MovedAgain: scope.Reopened(base, target), managedWriters: p.Stage.ManagedWriters}
	if s.Scope, err = scope.Adding(s.Start(), target, p.Transforms, frozen.Reshapes...); err != nil {
		return s, err
	}
	if p.steps == nil {
		p.steps = map[stepKey]Step{}
	}
	p.steps[key] = s
	return s, nil
}

// Pending returns a step that has not begun, for a stage that runs under base.
func (p *Protocol) Pending(base *design.Design, frozen *design.Step, route ledger.Route) (Step, error) {
	s, err := p.newStep(base, frozen, &frozen.Design)
	if err == nil {
		s.kind = p.Kinds[slices.IndexFunc(p.Kinds, func(k Kind) bool { return k.Takes(s, p.Foreign(route)) })]
		s.Kind = s.kind.Name()
	}
	return s, err
}

// Begun returns a step that the ledger says has begun. The history need not have it, so that
// a step can be aborted from any commit.
func (p *Protocol) Begun(stored Stored, m *ledger.Migration) (Step, error) {
	base, target := stored.Designs[m.Base], stored.Designs[m.Target]
	if base == nil || target == nil {
		return Step{}, ledger.ErrDesignLost
	}
	frozen := p.History.Step(m.Step)
	if frozen == nil || p.checksum(frozen) != m.Checksum {
		frozen = &design.Step{Number: m.Step, Name: m.Name, Contract: m.Kind == string(Contract), Reshapes: m.Reshapes, Design: *target}
	}
	s, err := p.newStep(base, frozen, target)
	if s.Kind = KindName(m.Kind); err == nil {
		s.kind, err = p.kind(s.Kind)
	}
	return s, err
}

// Open returns the ledger's first state of a step that follows the route's.
func (t *Turn) Open(step Step, phase ledger.Phase) *ledger.Migration {
	return &ledger.Migration{
		Step: step.Number, Name: step.Name, Checksum: step.Checksum(), Kind: string(step.Kind), From: step.Number - 1,
		Base: t.Name(step.Base), Target: t.Name(step.Target), Tables: t.TableNames(step.Base, step.Target), Phase: phase,
		Mirroring: ledger.Mirroring{Reshapes: step.Reshapes},
	}
}

// Foreign reports whether programs other than the store write the stage's tables.
func (p *Protocol) Foreign(route ledger.Route) bool { return route.Foreign || p.Stage.ForeignWriters }

// TableNames returns the physical name of each table of the designs.
func (p *Protocol) TableNames(designs ...*design.Design) map[string]string {
	names := map[string]string{}
	for _, d := range designs {
		for i := range d.Tables {
			names[d.Tables[i].Name] = p.Stage.TableName(&d.Tables[i])
		}
	}
	return names
}

// TwoSided returns the entities that have an old and a new side in a routed design.
func TwoSided(d *design.Design) (ids []string) {
	for _, e := range d.Entities {
		if e.Shadow != nil {
			ids = append(ids, e.ID)
		}
	}
	return ids
}
