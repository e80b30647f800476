package migrations

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// move is what one step means for a stage that runs under base.
type move struct {
	base, target *design.Design
	// reopened lists the entities whose earlier move must end first. The scope is
	// that of the step once it has.
	reopened []string
	scope    *scope.Scope
}

func (r *Runner) newMove(base, target *design.Design, reshapes ...design.Reshaping) (m *move, err error) {
	m = &move{base: base, target: target, reopened: scope.Reopened(base, target)}
	m.scope, err = scope.Adding(m.released(), target, r.config.Transforms, reshapes...)
	return m, err
}

// openMove returns the move of a migration, from the ledger alone.
func (r *Runner) openMove(ctx context.Context, open *ledger.Migration) (*move, error) {
	base, err := r.ledger.Design(ctx, open.Base)
	if err != nil {
		return nil, err
	}
	target, err := r.ledger.Design(ctx, open.Target)
	if err != nil {
		return nil, err
	}
	return r.newMove(base, target, open.Reshapes...)
}

func (m *move) released() *design.Design { return codec.Release(m.base, m.reopened...) }

func (m *move) touchesItems() bool { return m.scope.Copies() || m.scope.Rewrites() }

func (m *move) kind(step *design.Step, foreignWriters bool) Kind {
	switch {
	case step.Contract:
		return KindContract
	case m.scope.Reshapes(), (foreignWriters || m.adopted()) && m.scope.Writes():
		return KindMirror
	case len(codec.Moved(m.base, m.target)) > 0:
		return KindCopy
	case m.touchesItems():
		return KindInPlace
	}
	return KindSchema
}

// adopted reports whether the step works on items of another stack's table, which
// is taken to have foreign writers.
func (m *move) adopted() bool {
	return slices.ContainsFunc(m.scope.Tables(m.scope.Compared), func(t *design.Table) bool { return t.Existing })
}

// newcomers reports whether a table of base gets items that base cannot identify.
func (m *move) newcomers() bool {
	return slices.ContainsFunc(m.base.Tables, func(t design.Table) bool {
		return slices.ContainsFunc(m.scope.Codec.Forms(t.Name), func(f *codec.Form) bool {
			return m.scope.Joined(f) || m.base.Entity(f.Entity.ID) == nil
		})
	})
}

// newKeyFills returns the Go functions without which a store will refuse some writes.
func (m *move) newKeyFills() ([]string, error) {
	before, err := codec.Compile(m.base)
	if err != nil {
		return nil, err
	}
	known := scope.Needed(before)
	return slices.DeleteFunc(scope.Needed(m.scope.Codec), func(name string) bool { return slices.Contains(known, name) }), nil
}

// obstacles returns what keeps this program from running the step at all.
func (m *move) obstacles(step *design.Step, kind Kind) design.Findings {
	switch {
	case slices.ContainsFunc(step.Reshapes, m.stale):
		return refusal("history-broken", fmt.Sprintf("step %s reshapes records that this stage has already left for others", step.ID()),
			"take the earlier reshape back with `cutover --back` and `abort`, or reshape its results in a new step")
	case kind == KindContract && m.touchesItems():
		return refusal("history-broken", fmt.Sprintf("the contract step %s needs items that this stage was never given", step.ID()),
			"restore the step that superseded the one that this stage skipped")
	}
	return unlinked(m.scope)
}

// stale reports whether a reshape would fill a new entity from one that is retired.
func (m *move) stale(r design.Reshaping) bool {
	from := m.base.Entity(r.From)
	return from != nil && from.Retired && slices.ContainsFunc(r.To, func(id string) bool { return m.base.Entity(id) == nil })
}

func unlinked(s *scope.Scope) design.Findings {
	if names := s.Unlinked(); names != nil {
		return scope.Missing(names)
	}
	return nil
}

func awaitRelease(step *design.Step, fills []string) error {
	return &WaitingError{
		For: AwaitRelease, Step: step.Number,
		Reason: fmt.Sprintf("from step %s writes need the function %s, and an application that does not link it will have them refused", step.ID(), strings.Join(fills, " and ")),
		Next:   fmt.Sprintf("release the application everywhere, then run `up --released`, or `up --released-step %d` in a pipeline", step.Number),
	}
}

func applied(step *design.Step) *ledger.Applied {
	return &ledger.Applied{Number: step.Number, Name: step.Name, Checksum: step.Checksum(), At: time.Now().UTC()}
}

// unapplied returns the record of a step whose cutover is taken back.
func unapplied(m *ledger.Migration) *ledger.Applied {
	return &ledger.Applied{Number: m.Step, Name: m.Name, Checksum: m.Checksum, At: time.Now().UTC(), TakenBack: true}
}

// disagreements returns where the history is not the one that the stage went through.
func (r *Runner) disagreements(route ledger.Route, records []ledger.Applied) design.Findings {
	const restore = "restore it from version control; to change the design, add a step with `new`"
	h, stage := r.config.History, r.config.Stage.Name
	edited := func(step *design.Step, what, fix string) design.Findings {
		return design.Findings{{Code: "step-edited", Place: step.ID() + ".json", Message: "the step is not the one that " + what, Fix: fix}}
	}
	for _, record := range records {
		if step := h.Step(record.Number); step != nil && record.Number <= route.Step && step.Checksum() != record.Checksum {
			return edited(step, "stage "+stage+" applied", restore)
		}
	}
	for i := 1; i < len(h); i++ {
		if h[i].Parent != h[i-1].Checksum() {
			return edited(h[i-1], h[i].ID()+" was frozen after", restore)
		}
	}
	if route.Step > len(h) {
		return refusal("stage-ahead", fmt.Sprintf("stage %s is at step %d, and this history ends at step %d", stage, route.Step, len(h)),
			"run the command from the commit that has the later steps")
	}
	switch open := route.Open; {
	case open == nil || open.Phase == ledger.Undo:
	case open.Step > len(h):
		return refusal("stage-ahead", fmt.Sprintf("stage %s has begun step %d (%s), which this history lacks", stage, open.Step, open.Name),
			"run the command from the commit that has the step, or `abort` it")
	case open.Checksum != h.Step(open.Step).Checksum():
		return edited(h.Step(open.Step), "stage "+stage+" has begun", "restore it from version control, or `abort` what was begun")
	}
	return nil
}

// agree refuses a history that the stage did not go through.
func (r *Runner) agree(ctx context.Context, route ledger.Route) error {
	records, err := r.ledger.Steps(ctx)
	if err != nil {
		return err
	}
	return r.disagreements(route, records).Err()
}
