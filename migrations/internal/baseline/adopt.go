package baseline

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// Adopt writes the proved route. Like the rest of the protocol, it makes no request itself.
func (a *adoption) Adopt(t *protocol.Turn) {
	if a.leavesOldSides {
		// A write that read the old side could land later, and overwrite one made under the new route.
		if open := t.Route.Open; open != nil && open.Step == a.step.Number {
			a.commit(t, a.both, t.Route.TableIDs)
		}
		t.Settle()
	}
	for _, number := range a.stale {
		t.Do(protocol.ForgetRecord{Number: number})
	}
	a.commit(t, a.proved, nil)
	if a.rebuilds && !a.live {
		fix := "if other programs write these tables, give the next `up` --foreign-writers"
		if a.foreign {
			fix = "the stage has had a mirror, so it is taken to have foreign writers: if it has none, give the next `up` --no-foreign-writers"
		}
		t.Warn(codeRebuilt, fmt.Sprintf("the route was rebuilt at step %d, without what only the old one knew: --foreign-writers, and the digests of tables that were left", a.step.Number), fix)
	}
}

// commit gives stores the design d. Tables that ids lacks are taken as they now are.
func (a *adoption) commit(t *protocol.Turn, d *design.Design, ids map[string]string) {
	version := t.Route.Version
	restored := slices.ContainsFunc(a.records, func(record ledger.Applied) bool { return record.Version > version })
	lost := version == 0 && (a.rebuilds || a.step.Number > 1) // Stores may have followed a route before.
	c := protocol.Change{Design: d, RaiseGuards: t.Route.Mirror && !a.stays, Replaces: restored || lost}
	if t.Route.Step != a.step.Number {
		c.Record = protocol.Applied(a.step)
	}
	if !a.live {
		t.Route.Design, t.Route.Periods = "", nil // They name designs that are lost.
	}
	open, last := a.steps(t, d)
	c.Edit = func(r *ledger.Route) {
		r.TableIDs, r.Filled = ids, slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Filled, a.filled))))
		if a.stays {
			r.Open.Refused = ""
			return
		}
		r.Unchecked = r.Unchecked || c.Replaces || r.Open != nil // A copy or a cleanup may have been under way.
		r.Directions = ledger.Directions{Design: r.Design, Switches: r.Switches}
		if r.Step, r.Open, r.Last, r.Aborted = a.step.Number, open, last, 0; !a.live {
			r.Digests, r.Retained, r.Foreign = nil, nil, a.foreign
		}
	}
	t.Commit(c)
}

// steps returns the route's open step and the one that can go back, if there are such.
func (a *adoption) steps(t *protocol.Turn, d *design.Design) (open, last *ledger.Migration) {
	switch n := len(a.path); {
	case a.begun != nil && d != a.both:
		// It goes on from its deploy, since its check would refuse what it has written itself.
		open = t.Open(*a.begun, ledger.Deploy)
		open.Prepared, open.WroteBoth = true, true
	case n == 0 && t.Route.Design == d.Checksum():
		last = t.Route.Last
	case a.step.Data != nil:
		// Its earlier values are unknown. An abort would put nothing back, and `up` would then apply it twice.
	case n > 0 && a.path[n-1].Scope != nil && !a.parted() && len(a.path[n-1].MovedAgain) == 0 && a.path[n-1].After().Checksum() == d.Checksum():
		last = t.Open(a.path[n-1], ledger.Ready)
		last.Repaired, last.Prepared, last.WroteBoth, last.CutOver = true, true, true, true
	}
	return open, last
}
