package migrations

import (
	"context"
	"fmt"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/mirror"
)

// MirrorStatus is where a running mirror stands.
type MirrorStatus struct {
	// Ready says that its pass is done, and Back that it copies from the new side
	// to the old.
	Ready bool `json:"ready"`
	Back  bool `json:"back"`
	// Reads says that it answers queries, and Frozen that stores hold their writes.
	Reads  bool `json:"reads"`
	Frozen bool `json:"frozen"`
	// Seen is the time of the follower's last checkpoint, by its clock.
	Seen time.Time `json:"seen,omitzero"`
	// LagSeconds is roughly how old a write may be that the mirror lacks, or nil
	// if that is not known. It grows while nothing follows.
	LagSeconds *float64 `json:"lag_seconds"`
	// Findings names the items that it cannot copy. They block the switch.
	Findings design.Findings `json:"findings"`
}

// Mirror returns where the stage's running mirror stands, or nil if there is none.
func (r *Runner) Mirror(ctx context.Context) (*MirrorStatus, error) {
	route, err := r.route(ctx)
	if err != nil {
		return nil, err
	}
	return r.mirrorStatus(ctx, route)
}

func (r *Runner) mirrorStatus(ctx context.Context, route ledger.Route) (*MirrorStatus, error) {
	open := route.Open
	if !running(open) {
		return nil, nil
	}
	m := &MirrorStatus{Ready: open.Phase == ledger.Ready, Back: open.Back, Reads: route.Queries != "", Frozen: route.Frozen, Findings: design.Findings{}}
	state, err := mirror.Read(ctx, r.ledger, open.Marked)
	if state == nil {
		return m, err
	}
	if m.Seen, m.Findings = state.Seen, state.Findings(); state.Overflow {
		m.Findings = append(m.Findings, overflowed())
	}
	if state.LagSeconds != nil && m.Ready {
		m.LagSeconds = new(*state.LagSeconds + max(0, time.Since(state.Seen).Seconds()))
	}
	return m, nil
}

func noted(f design.Finding) design.Finding {
	f.Keys = []design.ItemKey{}
	return f
}

// describeMirror completes the status of a stage whose open step is a mirror.
func (r *Runner) describeMirror(ctx context.Context, s *Status, route ledger.Route) (err error) {
	m := s.Migration
	if m.Mirror, err = r.mirrorStatus(ctx, route); m.Mirror == nil {
		return err
	}
	// By two clocks, which is good enough for advice.
	alive := s.Runner != nil && time.Since(s.Runner.Seen) < r.waits.RunnerLease
	s.Findings = append(s.Findings, m.Mirror.Findings...)
	if lag := m.Mirror.LagSeconds; m.Mirror.Reads && (lag == nil && !alive || lag != nil && *lag > r.waits.RunnerLease.Seconds()) {
		s.Findings = append(s.Findings, noted(warning(codeReadsLag, "nothing keeps the mirror fresh: "+r.readsFallBack(),
			"run `up --follow`; or `cutover --back`, to return queries to the old side for good")))
	}
	switch {
	case unfinished(route) && alive:
		m.Waiting, m.Next = "stores hold their writes while the switch is proved", "wait: if the runner dies, they write again by themselves"
	case route.Frozen && route.Open.Pulsed:
		m.Waiting, m.Next = "a switch was cut short, and stores hold their writes until they notice", "run the same `cutover` to begin it again, or `up` to end it at once"
	case route.Frozen:
		m.Waiting, m.Next = "a switch was cut short, and stores still hold their writes", "run `up` to let them write again, or the same `cutover` to finish it"
	case unfinished(route):
		m.Waiting, m.Next = "a switch was cut short, and may have left a stream disabled", "run `up`"
	case s.Paused:
	case len(m.Mirror.Findings) > 0:
		m.Waiting, m.Next = fmt.Sprintf("%d findings block the switch, and all else is mirrored", len(m.Mirror.Findings)), "mend what they name, and run `up` unless a follower is at work"
	case m.Mirror.Ready:
		w := awaitSwitch(route)
		if m.Waiting, m.Next = w.Reason, w.Next; !alive {
			m.Waiting += ", and nothing follows it"
		}
	case m.Mirror.Back && !alive:
		w := goingBack(route.Open)
		m.Waiting, m.Next = w.Reason, w.Next
	}
	return nil
}
