package baseline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// This file works out, from the history and from what is left of a ledger, the route
// that `baseline` is to prove and write.

// adoption is a route that a stage could be given.
type adoption struct {
	step *design.Step
	// rebuilds says that the stage has had a route, and live that stores still follow one.
	rebuilds, live bool
	// stays says that the live route has an open step and is kept, with the tables as they now are.
	stays bool
	// route and records are the ledger as it was found.
	route   ledger.Route
	records []ledger.Applied
	// filled lists the later steps' tables that hold items, which the operator has given up.
	filled []string
	// begun is the next step, if it has written among the step's items and is to go on.
	begun *protocol.Step
	// foreign is [ledger.Route.Foreign].
	foreign bool

	// kept is the routed design that uses the step's layouts alone. both is the one
	// that also writes the old sides of the moves that led there.
	kept, both *design.Design
	// path holds the steps that lead there, from the live route or from the first step.
	path []protocol.Step

	// [Examiner.Prove] sets these: the design to give stores, the records of steps that it
	// disproves, and whether it ends the writing of an old side.
	proved         *design.Design
	stale          []int
	leavesOldSides bool
}

// newAdoption returns what a baseline has to do, or nil if that is nothing.
func (c *Examiner) newAdoption(ctx context.Context, stored protocol.Stored) (_ *adoption, err error) {
	route, records, o := stored.Route, stored.Records, c.Goal
	a := &adoption{route: route, records: records, foreign: route.Foreign, rebuilds: route.Version > 0 || len(records) > 0}
	if route.Version > 0 {
		if a.live, err = c.restoreDesigns(ctx, route); err != nil {
			return nil, err
		}
	}
	if route.Version == 0 { // The route knew of --foreign-writers. A mirror's guards outlive it.
		if a.foreign, err = c.Ledger.HasMirrored(ctx); err != nil {
			return nil, err
		}
	}
	number, err := c.LastStep(cmp.Or(o.To, route.Step, c.certainStep(records)))
	if err != nil {
		return nil, err
	}
	if a.step = c.History.Step(number); !a.live {
		return a, c.fold(a, &c.History.Step(1).Design, 2, ledger.Route{Foreign: a.foreign})
	}

	err = c.Intact(ctx, route, nil)
	switch _, damaged := errors.AsType[design.Findings](err); {
	case err != nil && !damaged:
		return nil, err
	case !damaged && number <= route.Step && (!protocol.Doubted(route.Open) || !o.AcceptLoss):
		return nil, nil // A pipeline may repeat its baseline.
	case !damaged && !protocol.Doubted(route.Open):
		return nil, protocol.Refusal("baseline-late", fmt.Sprintf("stage %s is at step %d already, and a baseline would skip the work up to step %s", c.Stage.Name, route.Step, a.step.ID()),
			"apply those steps with `up`")
	case number < route.Step:
		return nil, protocol.Refusal("baseline-late", fmt.Sprintf("stage %s is at step %d, and a baseline never takes a route back", c.Stage.Name, route.Step),
			"run `baseline` without --to; or go back with `cutover --back`")
	}
	from := route.Design
	if a.stays = route.Open != nil && number == route.Step; route.Open != nil && route.Open.Step > route.Step && !a.stays {
		from = route.Open.Base
	}
	base, err := c.Ledger.Design(ctx, from)
	if err != nil {
		return nil, err
	}
	return a, c.fold(a, base, route.Step+1, route)
}

// certainStep returns the latest step that the records prove a stage to have stayed at or
// passed: its first, or a contract step. Any other may have been taken back.
func (c *Examiner) certainStep(records []ledger.Applied) int {
	step := 1
	for i, record := range records {
		if i == 0 || c.IsContract(record) {
			step = record.Number
		}
	}
	return step
}

// fold sets the adoption's designs, by taking base through the steps from first on.
func (c *Examiner) fold(a *adoption, base *design.Design, first int, route ledger.Route) (err error) {
	if a.path, err = c.chain(base, first, a.step.Number, route, a.applied); err != nil {
		return err
	}
	a.kept, a.both = base, base
	for _, step := range a.path {
		switch {
		case step.Scope == nil:
		case step.Contract && step.Number == a.step.Number && !a.applied(step.Number):
			a.kept = step.Target // The sides that it gave up are still to be compared.
		case step.Contract:
			a.kept, a.both = step.Target, step.Target
		default:
			a.kept, a.both = step.After(), codec.Cutover(codec.Release(a.both, codec.Moved(a.both, step.Target)...), step.Target)
		}
	}
	if !a.stays {
		a.kept = codec.Release(a.kept, protocol.TwoSided(a.kept)...)
	}
	return nil
}

// chain returns the steps from first to last, for a stage that runs under base. A superseded
// step is skipped, unless applied says that the stage has moved its data.
func (c *Examiner) chain(base *design.Design, first, last int, route ledger.Route, applied func(int) bool) (steps []protocol.Step, _ error) {
	for n := first; n <= last; n++ {
		frozen := c.History.Step(n)
		if !applied(n) && c.History.SupersededBy(n, last) != nil {
			steps = append(steps, protocol.Step{Step: frozen, Kind: protocol.Skipped})
			continue
		}
		asBegun := route
		asBegun.Foreign = route.Foreign || route.Open.IsMirror() && route.Open.Step == n
		step, err := c.Pending(base, frozen, asBegun)
		if err != nil {
			return nil, err
		}
		steps, base = append(steps, step), step.After()
	}
	return steps, nil
}

// applied reports whether the ledger records that the stage moved a step's data, and stayed with it.
func (a *adoption) applied(number int) bool {
	return slices.ContainsFunc(a.records, func(r ledger.Applied) bool { return r.Number == number && !r.Skipped && !r.TakenBack })
}

// parted reports whether stores left the old sides on the way, so that those are rightly stale.
func (a *adoption) parted() bool {
	return a.step.Contract || slices.ContainsFunc(a.sinceContract(), func(p protocol.Step) bool { return p.Kind == protocol.Mirror })
}

// sinceContract returns the path's steps after the last contract step before its end.
func (a *adoption) sinceContract() []protocol.Step {
	for i, step := range slices.Backward(a.path) {
		if step.Contract && step.Number < a.step.Number {
			return a.path[i+1:]
		}
	}
	return a.path
}

// restoreDesigns writes again the designs that the route names and the ledger has lost,
// and reports whether it has them all. A design is stored under its checksum, so one that
// the history leads to is proved right, and no lease is needed.
func (c *Examiner) restoreDesigns(ctx context.Context, route ledger.Route) (whole bool, _ error) {
	var past []string // Feeds read these.
	for _, p := range route.Periods.Ending(route.Design) {
		past = append(past, p.Design)
	}
	lost, err := c.LostDesigns(ctx, route, past...)
	if err != nil || len(lost) == 0 {
		return true, err
	}
	known := routedDesigns(c.History[:min(route.Step+1, len(c.History))])
	for _, checksum := range lost {
		if known[checksum] == nil {
			return false, nil
		}
		if _, err := c.Ledger.PutDesign(ctx, known[checksum]); err != nil {
			return false, err
		}
	}
	c.Warn(protocol.Warning(codeRebuilt, "the designs that the ledger had lost were restored from the history", "find out what deleted them: only Keyshift should write the ledger"))
	return true, nil
}

const codeRebuilt = "ledger-rebuilt"

// routedDesigns returns, by checksum, the designs that a stage can run under in the
// course of a history, whichever step it began at and however it took each.
func routedDesigns(h design.History) map[string]*design.Design {
	const mostBases = 256
	all, bases := map[string]*design.Design{}, map[string]*design.Design{}
	add := func(to map[string]*design.Design, designs ...*design.Design) {
		for _, d := range designs {
			to[d.Checksum()] = d
		}
	}
	for _, step := range h {
		to, next := &step.Design, map[string]*design.Design{}
		for _, sum := range slices.Sorted(maps.Keys(bases)) {
			base := bases[sum]
			from := codec.Release(base, scope.Reopened(base, to)...)
			add(all, base, from, codec.Prepare(from, to), codec.WriteBoth(from, to), codec.Mirrored(from, to), codec.Contract(base, to))
			if !step.Contract && len(next) < mostBases {
				add(next, codec.Cutover(from, to), codec.Switched(from, to))
				if h.SupersededBy(step.Number, len(h)) != nil {
					add(next, base)
				}
			}
		}
		add(next, to)
		bases = next
	}
	maps.Copy(all, bases)
	return all
}
