package kinds

import (
	"errors"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// This file proves that an old side can be given up. A comparison cannot see a write that
// lands behind its scan, so the old side's streams are watched from before the comparison
// until no store writes that side.

// audit proves that the side which stores are about to stop writing holds nothing that the
// other lacks. Either side may be the right one, so it repairs nothing.
func audit(t *p.Turn, step p.Step) {
	t.Settle()
	closeIfRefused(t, func() { markWatch(t, step) })
	if compared := t.Do(p.Compare{Activity: p.Verifying}); compared.Rejects > 0 {
		bypass := bypassed(compared, "move that writer to the store, then write each record named as it should be, with `load` or a put that has no condition or version, or delete its old item if the record should not exist; or, to take the old side as the truth and overwrite the new, run `cutover --back`, then `cutover` and `up` as they say")
		closeIfRefused(t, func() { t.Fail(append(bypass, compared.Findings...)) })
	}
	closeIfRefused(t, func() {
		checkDigests(t, t.Route.Digests...)
		readWatch(t, step, p.AfterComparing)
	})
}

// closeIfRefused closes the open step if a check has findings. The step has then not begun,
// and the one before it can still go back.
func closeIfRefused(t *p.Turn, check func()) {
	err := t.Try(check)
	if found, ok := errors.AsType[design.Findings](err); ok {
		t.Reject(found, p.Change{Edit: func(r *ledger.Route) { r.Open = nil }})
	}
	t.Fail(err)
}

// bypassed returns the finding that explains the differences of a comparison, if it had any.
func bypassed(compared p.Event, fix string) design.Findings {
	if !slices.ContainsFunc(compared.Findings, scope.IsDifference) {
		return nil
	}
	return p.Refusal("writer-bypass", "items changed in a way that no store would have changed them: something writes to the tables without the store, or a function is not pure", fix)
}

// markWatch begins the watch, unless that is done. Its commit gives the route a version
// under which no comparison has begun.
func markWatch(t *p.Turn, step p.Step) {
	if t.Route.Open.Watched != 0 {
		return
	}
	if marked := t.Do(p.MarkWatch{Step: step}); marked.Findings != nil {
		giveUpWatch(t, marked.Findings)
	} else if !marked.Skipped {
		t.Edit(func(r *ledger.Route) { r.Open.Watched = r.Version })
	}
}

// readWatch refuses if a writer has bypassed the store since the watch was last read.
func readWatch(t *p.Turn, step p.Step, at p.Moment) {
	if read := t.Do(p.ReadWatch{Step: step, At: at}); read.Findings != nil {
		giveUpWatch(t, read.Findings)
	}
}

// giveUpWatch goes on without the streams, but only if that risk is accepted.
func giveUpWatch(t *p.Turn, why design.Findings) {
	if !t.Goal.AcceptLoss {
		t.Fail(why)
	}
	t.Do(p.Warn{Finding: p.Accepted(why[0])})
	t.Edit(func(r *ledger.Route) { r.Open.Watched = ledger.Unwatched })
}

// checkDigests refuses if a side has been written since stores left it, unless that loss is
// accepted. A name of 0 is no digest.
func checkDigests(t *p.Turn, names ...int64) {
	if !t.Goal.AcceptLoss && slices.ContainsFunc(names, func(name int64) bool { return name != 0 }) {
		t.Do(p.CheckDigests{Names: names})
	}
}
