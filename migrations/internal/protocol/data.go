package protocol

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// The kinds of data step.
const (
	Rewrite = KindName(design.Rewrite)
	Purge   = KindName(design.Purge)
	Seed    = KindName(design.Seed)
	// Keep fills kept entities. It works as a data step does, but has no [design.DataChange].
	Keep KindName = "keep"
)

// The activities of a data step.
const (
	Listing   Activity = "list"
	Applying  Activity = "apply"
	Restoring Activity = "restore"
)

// Data steps. Their progress is kept under the open step's Began, so a commit does not discard it.
type (
	// ChangeData lists the keys of the open step's records, changes those records, or puts them
	// back, as its activity says. It sets Changed, Rejects and Findings.
	ChangeData struct{ Activity }
	// DiscardData deletes the earlier values of the data steps that can no longer be aborted.
	DiscardData struct{}
)

func (ChangeData) action()  {}
func (DiscardData) action() {}

// IsData reports whether a step that has begun, which may be nil, is a data step.
func IsData(m *ledger.Migration) bool {
	return m != nil && slices.Contains([]KindName{Rewrite, Purge, Seed, Keep}, KindName(m.Kind))
}

// appliedBefore reports whether a data step repeats an earlier one, which the stage did not skip.
func (t *Turn) appliedBefore(step *design.Step) bool {
	return slices.ContainsFunc(t.History[:step.Number-1].Holding(step.Data), func(earlier *design.Step) bool {
		return !slices.ContainsFunc(t.Records, func(r ledger.Applied) bool { return r.Number == earlier.Number && r.Skipped })
	})
}

// SeedsUpTo returns the seeds among the steps up to this one, unless they are superseded by then.
func (p *Protocol) SeedsUpTo(number int) []*design.Step {
	return slices.DeleteFunc(slices.Clone(p.History[:number]), func(s *design.Step) bool {
		return s.Data == nil || s.Data.Kind != design.Seed || p.History.SupersededBy(s.Number, number) != nil
	})
}
