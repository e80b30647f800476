package kinds_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// This test runs every command from every route that any command can leave behind. A runner
// can be killed after any commit, so each committed route counts. In each command, any one
// action may end in any of the ways that it can.

func goals() []p.Goal {
	all := []p.Goal{
		{To: 2, Hold: true}, {To: 3}, {To: 3, AcceptLoss: true}, {To: 3, Follow: true}, {To: 3, ForeignWriters: true},
		{Command: p.Follow}, {Command: p.Abort}, {Command: p.Abort, AcceptLoss: true},
		{Command: p.Cutover, Reads: true}, {Command: p.Cutover, NoVerify: true},
	}
	for _, c := range []p.Command{p.Cutover, p.Back} {
		all = append(all, p.Goal{Command: c}, p.Goal{Command: c, WritersStopped: true}, p.Goal{Command: c, WritersStopped: true, CloseStream: true})
	}
	return all
}

var errBroken = errors.New("broken")

// mishaps returns the ways in which an action can end, other than plain success.
func mishaps(a p.Action) []p.Event {
	rejected := func(code string) p.Event { return p.Event{Rejects: 1, Findings: p.Refusal(code, "m", "f")} }
	switch a := a.(type) {
	case p.Compare:
		return []p.Event{{Changed: 1}, rejected(scope.CodeDiffers), rejected("key-missing"), {Err: p.Refusal(scope.CodeDeletes, "m", "f")}}
	case p.Scan:
		if a.Overlap {
			return []p.Event{{Rejects: 1}, {Unanswered: true}, {Paused: true}}
		}
		return []p.Event{{Changed: 1}, {Rejects: 1}}
	case p.FinishScan:
		return []p.Event{{Rejects: 1}, {Unanswered: true}, {Err: errBroken}}
	case p.CompareMirror, p.CatchUp, p.KeepFresh, p.AwaitFreeze, p.Drain:
		return []p.Event{{Err: p.ErrPlaceLost}, {Err: errBroken}}
	case p.ProveStill:
		return []p.Event{{Writes: 1}, {Changed: 1}, {Err: p.ErrPlaceLost}, {Err: ledger.ErrFreezeLapsed}}
	case p.MarkWatch, p.ReadWatch:
		return []p.Event{rejected(p.CodeUnwatched), {Err: p.Refusal("late-write", "m", "f")}}
	case p.FindItems, p.FindLostDigest:
		return []p.Event{{Found: true}}
	}
	return []p.Event{{Err: errBroken}}
}

// shape is a route without its version numbers, of which there is no end.
func shape(r ledger.Route) string {
	step := func(m *ledger.Migration) string {
		if m == nil {
			return ""
		}
		c := *m
		c.Watched, c.Marked, c.Digest, c.CopyVersion, c.Pulsed = min(c.Watched, 1), min(c.Marked, 1), min(c.Digest, 1), 0, false
		return fmt.Sprint(c)
	}
	return fmt.Sprint(r.Step, r.Design, r.Queries, r.Mirror, r.Frozen, r.Foreign, r.Aborted, len(r.Digests) > 0, len(r.Retained), step(r.Open), step(r.Last))
}

// witness is what one command has done so far.
type witness struct {
	leased, mishap bool
	// These are since the stores were last given new directions.
	settled, proved bool
	// compared is since the last commit.
	compared bool
	commits  int
	actions  []string
}

type explorer struct {
	*testing.T
	protocol *p.Protocol
	seen     map[string]bool
	queue    []p.Stored
}

func TestEveryCommandFromEveryRoute(t *testing.T) {
	t.Parallel()
	for _, c := range changes() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			x := &explorer{T: t, protocol: c.protocol(t), seen: map[string]bool{}}
			phases := map[ledger.Phase]bool{}
			for x.note(created(x.protocol)); len(x.queue) > 0 && !t.Failed(); x.queue = x.queue[1:] {
				stored := x.queue[0]
				if open := stored.Route.Open; open != nil {
					phases[open.Phase] = true
				}
				x.canFinish(stored)
				for _, g := range goals() {
					x.walk(x.protocol.Start(stored, g), witness{})
				}
			}
			if t.Logf("%d routes", len(x.seen)); !phases[ledger.Undo] || !phases[ledger.Ready] || !phases[ledger.Cleanup] {
				t.Errorf("it reached only the phases %v", phases)
			}
		})
	}
}

func (x *explorer) note(s p.Stored) {
	if key := shape(s.Route); !x.seen[key] {
		x.seen[key], x.queue = true, append(x.queue, s)
	}
}

// walk follows a command to its end, and each way in which it could go wrong.
func (x *explorer) walk(s p.State, w witness) {
	for s := range s.Forecast(p.Event{}) {
		a := s.Next()
		if r, ok := a.(p.Regardless); ok {
			a = r.Action
		}
		w.actions = append(slices.Clip(w.actions), strings.TrimPrefix(fmt.Sprintf("%T", a), "protocol."))
		if fault := w.judge(s, a); fault != "" {
			x.Fatalf("%s, after %v\n%+v\n%+v\n%+v", fault, w.actions, s.Goal, s.Route, s.Route.Open)
		}
		x.note(s.Stored)
		switch a := a.(type) {
		case p.Stop:
			return
		case p.Refuse:
			x.walk(s.Apply(p.Event{Err: a.Err}), w)
			return
		}
		for _, e := range mishaps(a) {
			// The later phases of `up` get their mishaps when it is run from their own routes.
			if failed := w; !w.mishap && (s.Goal.Command != p.Up || w.commits < 2) {
				_, compares := a.(p.Compare)
				failed.mishap, failed.compared = !e.Paused, w.compared || compares && e.Err == nil && e.Rejects == 0
				x.walk(s.Apply(e), failed)
			}
		}
		w.succeed(a)
	}
}

func (w *witness) succeed(a p.Action) {
	switch a := a.(type) {
	case p.TakeLease:
		w.leased = true
	case p.Wait:
		w.settled = w.settled || a.Landing
	case p.Compare:
		w.compared = true
	case p.ProveStill:
		w.proved = a.Digest != nil
	case p.Drain:
		w.proved = true
	case p.Commit:
		w.commits++
		if w.compared = false; a.To.Directions != a.From.Directions {
			w.settled, w.proved = false, false
		}
	}
}

// judge returns the rule of the protocol that an action would break, or "".
func (w *witness) judge(s p.State, a p.Action) string {
	open := s.Route.Open
	switch a := a.(type) {
	case p.Stop:
		if s.Route.Frozen && w.leased && !errors.Is(a.Err, errBroken) {
			return "it ends with stores holding their writes"
		}
	case p.Scan:
		if a.Activity == p.CleaningUp && !w.settled {
			return "it removes items that a write under an earlier route could still reach"
		}
	case p.Compare:
		if open.Phase != ledger.Check && open.Phase != ledger.Ready && !w.settled {
			return "it compares before the route has settled"
		}
	case p.Commit:
		return w.judgeCommit(s, a)
	}
	if len(w.actions) > 500 {
		return "it does not end"
	}
	return ""
}

func (w *witness) judgeCommit(s p.State, c p.Commit) string {
	open, forward := c.From.Open, c.To.Step > c.From.Step
	switch {
	case !w.leased:
		return "it commits without the lease"
	case c.To.Switches != c.From.Switches && (!c.From.Frozen || !w.proved || !c.RaiseGuards || !c.EndsFreeze):
		return "it switches a mirror without a freeze, a proof and raised guards"
	case forward && open.IsMirror() && c.To.Switches == c.From.Switches:
		return "it cuts a mirror over without a switch"
	case forward && open.Kind == string(p.Contract) && (!w.settled || !w.compared && !s.Goal.AcceptLoss):
		return "it gives up the old side without comparing it under a settled route"
	case forward && open.Kind != string(p.Contract) && open.Phase != ledger.Ready:
		return "it cuts over a step that is not ready"
	case forward && !open.IsMirror() && open.Kind != string(p.Contract) && c.From.Foreign:
		return "it cuts over a step whose new side the foreign writers do not write"
	case open != nil && open.Phase == ledger.Undo && open.CutOver && !open.IsMirror() && c.To.Design != c.From.Design && len(p.TwoSided(s.Designs[c.From.Design])) > 0 && !w.settled:
		return "it stops writing a side that a store may still be reading"
	}
	return ""
}

// canFinish checks that no route is a dead end: from each, the commands that the messages
// name lead to the last step.
func (x *explorer) canFinish(stored p.Stored) {
	goal := p.Goal{To: 3, NoForeignWriters: true}
	end := x.protocol.Start(stored, goal)
	for s := range end.ForecastAll(p.Event{}) {
		if refused, ok := s.Next().(p.Refuse); ok {
			if found, _ := errors.AsType[design.Findings](refused.Err); found != nil {
				x.Fatalf("from %+v, %+v: %v", stored.Route, stored.Route.Open, found)
			}
		}
		end = s
	}
	if r := end.Route; r.Step != 3 || r.Open != nil || r.Design != x.protocol.History.Head().Design.Checksum() || r.Mirror || r.Frozen {
		x.Fatalf("from %+v, %+v, `up` ends at %+v with %+v", stored.Route, stored.Route.Open, r, end.Next())
	}
}
