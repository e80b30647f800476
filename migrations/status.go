package migrations

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/executor"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/tables"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/mirror"
)

// Status says where the stage is. It takes no lease and writes nothing. A history
// that the stage did not go through, a damaged ledger and a lost table or index are no error,
// but show in the findings.
func (r *Runner) Status(ctx context.Context) (*Status, error) {
	s := &Status{Stage: r.config.Stage.Name, Head: len(r.config.History), Steps: []StepStatus{}}
	err := r.look(ctx, func(t *tables.Tables) error { return s.fill(ctx, t) })
	s.Findings = listed(s.Findings)
	return s, err
}

func (s *Status) fill(ctx context.Context, t *tables.Tables) error {
	stored, err := read(ctx, t)
	if err != nil {
		return err
	}
	route := stored.Route
	runner, err := t.Ledger.Runner(ctx)
	if err != nil {
		return err
	}
	damage, err := call.Split(t.Intact(ctx, route, nil))
	if s.Findings = append(t.Disagreements(stored), damage...); err == nil && route.Version > 0 && route.Open == nil && len(s.Findings) == 0 {
		s.Findings, err = t.LostIndexes(ctx, t.History.Step(route.Step))
	}
	if err != nil {
		return err
	}
	s.Step, s.Current = route.Step, route.Step == s.Head && route.Open == nil && len(s.Findings) == 0
	s.CanGoBack, s.Paused = route.Open == nil && route.Last != nil, runner.Paused
	for _, step := range t.History {
		s.Steps = append(s.Steps, stepStatus(step, stored))
	}
	if runner.Token != "" {
		s.Runner = &RunnerStatus{Holder: runner.Holder, Since: runner.Since, Seen: runner.Seen}
		s.Limits = Limits{runner.WCU, runner.RCU}
		_ = json.Unmarshal([]byte(runner.Progress), &s.Runner.Progress) // There is none before the first heartbeat.
	}
	if route.Open == nil {
		return nil
	}
	s.Migration = forecastMigration(t.Call, stored, runner.News)
	if s.Migration.Mirror, err = mirrorStatus(ctx, t.Ledger, route); err != nil {
		return err
	}
	s.explain(t.Call, route)
	return nil
}

func stepStatus(step *design.Step, stored protocol.Stored) StepStatus {
	s := StepStatus{Number: step.Number, Name: step.Name, State: "applied"}
	at := slices.IndexFunc(stored.Records, func(a ledger.Applied) bool { return a.Number == step.Number })
	switch route := stored.Route; {
	case route.Open != nil && route.Open.Step == step.Number:
		s.State = "begun"
	case step.Number > route.Step:
		s.State = "pending"
	case at < 0: // The stage was created at a later step.
	case stored.Records[at].Skipped:
		s.State = "skipped"
	default:
		s.Applied = stored.Records[at].At
	}
	return s
}

// shownPhases names the ledger's phases that results call something else.
var shownPhases = map[ledger.Phase]Phase{ledger.Release: PhaseVerify, ledger.Audit: PhaseVerify, ledger.Leave: PhaseWatch, ledger.Undo: PhaseCleanup, ledger.CopyBoth: PhaseCopy}

// forecastMigration describes the open step by the first thing that `up --hold` would
// wait for, if it were run now.
func forecastMigration(c *call.Call, stored protocol.Stored, news ledger.News) *Migration {
	open, dated := stored.Route.Open, news.Dated == stored.Route.Changed && news.Date != 0
	news = news.For(stored.Route)
	m := &Migration{
		Step: open.Step, Name: open.Name, Kind: Kind(open.Kind), Phase: cmp.Or(shownPhases[open.Phase], Phase(open.Phase)),
		Waiting: "no runner is at work", Next: "run `up`",
	}
	goal := protocol.Goal{Command: protocol.Up, To: open.Step, Hold: open.Phase == ledger.Ready}
	if open.Back && open.Phase == ledger.Ready {
		goal = protocol.Goal{Command: protocol.Back}
	}
	for s := range c.Start(stored, goal).Forecast(protocol.Event{}) {
		switch a := s.Next().(type) {
		case protocol.Wait:
			if left := executor.Remaining(c.Waits, s.Route, news, a.Landing); left > 0 {
				m.Phase, m.Waiting = PhaseSettle, fmt.Sprintf("no runner is at work, and one has yet to watch the route for %s", left.Round(time.Second))
				// A route whose date nobody has stored yet is dated only when a runner comes.
				if until := executor.Until(c.Waits, s.Route, news, a.Landing); !until.IsZero() && dated {
					m.Until, m.Waiting = until, fmt.Sprintf("%s, for another %s", a.Reason, left.Round(time.Second))
					m.Next = "run `up`, now or from " + until.Format(time.RFC3339)
				}
				return m
			}
		case protocol.Deploy:
			m.Waiting, m.Next = "its tables may need a deploy", "run `up`, which says what they need"
		case protocol.Stop:
			if w, ok := errors.AsType[*protocol.WaitingError](a.Err); ok {
				m.Waiting, m.Next = w.Reason, w.Next
			}
		}
		if now := s.Route.Open; now == nil || now.Phase != open.Phase {
			break
		}
	}
	return m
}

// explain replaces the forecast's account of the open step with what is more pressing.
func (s *Status) explain(c *call.Call, route ledger.Route) {
	m, open, mirror := s.Migration, route.Open, s.Migration.Mirror
	// This compares two clocks, which is good enough for advice.
	alive := s.Runner != nil && time.Since(s.Runner.Seen) < c.Waits.RunnerLease
	if mirror != nil {
		s.Findings = append(s.Findings, mirror.Findings...)
		if lag := mirror.LagSeconds; mirror.Reads && (lag == nil && !alive || lag != nil && *lag > c.Waits.RunnerLease.Seconds()) {
			s.Findings = append(s.Findings, protocol.Warning(protocol.CodeReadsLag, "nothing keeps the mirror fresh: "+c.ReadsFallBack(),
				"run `up --follow`; or `cutover --back`, to return queries to the old side for good"))
		}
	}
	if s.Runner != nil && !s.Paused && s.Runner.Progress.Step == open.Step {
		m.Phase = cmp.Or(s.Runner.Progress.Phase, m.Phase)
	}
	switch {
	case route.SwitchCutShort() && alive:
		m.Waiting, m.Next = "stores hold their writes while the cutover is proved", "wait: if the runner dies, they write again by themselves"
	case route.Frozen && open.Pulsed:
		m.Waiting, m.Next = "a cutover was cut short, and stores hold their writes until they notice", "run the same `cutover` to begin it again, or `up` to end it at once"
	case route.Frozen:
		m.Waiting, m.Next = "a cutover was cut short, and stores still hold their writes", "run `up` to let them write again, or the same `cutover` to finish it"
	case route.SwitchCutShort():
		m.Waiting, m.Next = "a cutover was cut short, and may have left a stream disabled", "run `up`"
	case s.Paused:
		m.Waiting, m.Next = "the stage is paused", "run `resume`"
	case mirror != nil && len(mirror.Findings) > 0:
		m.Waiting, m.Next = fmt.Sprintf("%d findings block the cutover, and all else is mirrored", len(mirror.Findings)), "mend what they name, and run `up` unless a follower is at work"
	case mirror != nil && (mirror.Ready || mirror.Back && !alive):
		if mirror.Ready && !alive {
			m.Waiting += ", and nothing follows it"
		}
	case s.Runner != nil:
		m.Waiting, m.Next = s.Runner.Progress.Waiting, ""
	case open.Phase == ledger.Undo:
		m.Phase, m.Waiting, m.Next = PhaseCleanup, "its abort is not finished", "run `abort`"
	case open.Refused != "":
		m.Waiting, m.Next = "it was refused with "+open.Refused, "mend what the findings name and run `up`, or `abort`"
	}
}

// Mirror returns where the stage's running mirror stands, or nil if there is none.
func (r *Runner) Mirror(ctx context.Context) (m *MirrorStatus, err error) {
	err = r.look(ctx, func(t *tables.Tables) error {
		route, err := t.Route(ctx)
		if err == nil {
			m, err = mirrorStatus(ctx, t.Ledger, route)
		}
		return err
	})
	return m, err
}

func mirrorStatus(ctx context.Context, l *ledger.Ledger, route ledger.Route) (*MirrorStatus, error) {
	open := route.Open
	if !open.Followable() {
		return nil, nil
	}
	m := &MirrorStatus{Ready: open.Phase == ledger.Ready, Back: open.Back, Reads: route.Queries != "", Frozen: route.Frozen, Findings: listed()}
	state, err := mirror.Read(ctx, l, open.Marked)
	if state == nil {
		return m, err
	}
	if m.Seen, m.Findings = state.Seen, state.Findings(); state.Overflow {
		m.Findings = listed(m.Findings, executor.Overflowed())
	}
	if state.LagSeconds != nil && m.Ready {
		m.LagSeconds = new(*state.LagSeconds + max(0, time.Since(state.Seen).Seconds()))
	}
	return m, nil
}
