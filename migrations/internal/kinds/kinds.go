// Package kinds says how each kind of step is applied, cut over, taken back and aborted. It
// is as pure as package protocol, and every write of the route that a step makes is here.
//
//	managed.go   every writer is a store:  check, deploy, copy, backfill, verify, ready
//	mirror.go    the runner follows a stream:  check, deploy, copy, backfill, follow, ready
//	contract.go  the old layout goes:  audit, cleanup, deploy
//	data.go      records change, and the design does not:  deploy, list, apply
//	keep.go      kept records are made from their owners:  deploy, list, apply
//
// The other files hold phases that kinds share. To add a kind, write a [protocol.Kind] in a
// file of its own, and list it in [All].
package kinds

import (
	"github.com/keyshift-dev/keyshift/internal/codec"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// All returns the kinds in order of precedence. The last takes any step.
func All() []p.Kind {
	return []p.Kind{
		contract{},
		data{p.Rewrite},
		data{p.Purge},
		seed{data{p.Seed}},
		keep{},
		mirror{},
		managed{p.Copy, func(s p.Step) bool { return len(codec.Moved(s.Base, s.Target)) > 0 || s.Scope.Regroups() }},
		managed{p.InPlace, p.Step.TouchesItems},
		managed{p.Schema, func(p.Step) bool { return true }},
	}
}
