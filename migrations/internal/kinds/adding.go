package kinds

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// This file holds the first phases of every step that adds. Until near their end, stores
// write only the old side. Each ends with a commit, and can be repeated if it is cut short before.

// checkAdding returns what keeps this program from running a step that adds.
func checkAdding(t *p.Turn, step p.Step) design.Findings {
	stale := func(r design.Reshaping) bool {
		from := step.Base.Entity(r.From)
		return from != nil && from.Retired && slices.ContainsFunc(r.To, func(id string) bool { return step.Base.Entity(id) == nil })
	}
	if slices.ContainsFunc(step.Reshapes, stale) {
		return p.Refusal("history-broken", fmt.Sprintf("step %s reshapes records that this stage has already left for others", step.ID()),
			"take the earlier reshape back with `cutover --back` and `abort`, or reshape its results in a new step")
	}
	return append(p.Unlinked(step.Scope), duplicates(t, step)...)
}

// duplicates refuses to put a record's new items in the same table as its old one, if programs
// other than the store read that table. Stores tell the two apart, but other programs would
// get both from a scan or an index. A step that has written items already may go on.
func duplicates(t *p.Turn, step p.Step) (found design.Findings) {
	open := t.Route.Open
	if t.Stage.AllowDuplicates || !t.Foreign(t.Route) && !step.OnOthersTable() || open != nil && open.Prepared {
		return nil
	}
	for _, table := range step.Scope.Tables(step.Scope.Joined) {
		if slices.Contains(step.Scope.Tables(step.Scope.Feeds), table) {
			found = append(found, p.Refusal("readers-see-duplicates",
				fmt.Sprintf("step %s would store records a second time in table %s, so programs that read it without the store would get each of them twice", step.ID(), t.Stage.TableName(table)),
				fmt.Sprintf("declare the changed entity in another table, and run `new NAME --supersedes %d`; or, once every such program skips the new items, set AllowDuplicates on the stage", step.Number))...)
		}
	}
	return found
}

func beginAdding(t *p.Turn, step p.Step) ledger.Phase {
	t.Do(p.CheckDeployable{Step: step.Step})
	if step.Number > t.Goal.Released {
		awaitGrants(t, step)
		awaitRelease(t, step)
	}
	if t.Stage.Timing.Quick && t.Route.Unchecked {
		// What is left of this wait is less than the whole one, which the step would otherwise need.
		t.SettleBecause("a write of the last abort or contract step could still land")
	}
	if len(step.MovedAgain) > 0 {
		return ledger.Release
	}
	return firstPhase(step)
}

func firstPhase(step p.Step) ledger.Phase {
	if step.Scope.Checks() {
		return ledger.Check
	}
	return ledger.Deploy
}

// awaitGrants stops before an entity moves into a table that exists already. No table shows
// whether such a step is deployed, and until it is, stores may be denied the second table.
func awaitGrants(t *p.Turn, step p.Step) {
	if t.Stage.Local() || t.Goal.Deploy {
		return
	}
	for _, id := range codec.Moved(step.Base, step.Target) {
		from, to := step.Base.Entity(id).Layout.Table, step.Target.Entity(id).Layout.Table
		if table := step.Base.Table(to); table != nil && to != from {
			t.Do(p.Refuse{Err: &p.WaitingError{
				For: p.ForDeploy, Step: step.Number,
				Reason: fmt.Sprintf("step %s moves %s into table %s, which its writers may not be granted until the step is deployed", step.ID(), id, t.Stage.TableName(table)),
				Next:   "run " + t.DeployCommand(step.Step) + ", deploy the stacks that hold grants of their own, and run `up --released`",
			}})
		}
	}
}

// awaitRelease stops before a step under which an older release could no longer write.
func awaitRelease(t *p.Turn, step p.Step) {
	if !t.Going() {
		return
	}
	functions, err := step.NewFunctions()
	if t.Fail(err); len(functions) > 0 {
		t.Do(p.Refuse{Err: &p.WaitingError{
			For: p.ForRelease, Step: step.Number,
			Reason: fmt.Sprintf("from step %s writes need the function %s, and an application that does not link it will have them refused", step.ID(), strings.Join(functions, " and ")),
			Next:   fmt.Sprintf("release the application everywhere, then run `up --released`, or `up --released-step %d` in a pipeline", step.Number),
		}})
	}
}

// prepare does one of the first phases. keepUp returns the change that begins to keep the new
// side up to date, which each kind does in its own way.
func prepare(t *p.Turn, step p.Step, keepUp func(*p.Turn, p.Step) p.Change) {
	var prepared bool
	switch t.Route.Open.Phase {
	case ledger.Release: // Giving up the old side of an earlier move takes the same proof as a contract step.
		audit(t, step)
		t.Commit(p.Change{Design: step.Start(), Edit: func(r *ledger.Route) { r.Open.Phase, r.Last = ledger.Leave, nil }})
	case ledger.Leave:
		t.Settle()
		readWatch(t, step, p.AfterSettling)
		t.Edit(func(r *ledger.Route) { r.Open.Base, r.Open.Phase, r.Open.Watched = r.Design, firstPhase(step), 0 })
	case ledger.Check:
		prepared = checkItems(t)
	case ledger.Deploy:
		prepared = deploy(t, step, keepUp)
	case ledger.Copy, ledger.CopyBoth:
		prepared = copyItems(t, step, keepUp)
	default:
		t.UnknownPhase(step)
	}
	switch {
	case !prepared:
	case step.TouchesItems():
		t.Commit(keepUp(t, step))
	default:
		t.MoveOn(ledger.Ready, nil)
	}
}

// checkItems names the items that the step cannot take, while stores can still write them.
// Like the next two phases, it reports whether the new side is prepared.
func checkItems(t *p.Turn) bool {
	if compared := t.Do(p.Compare{Activity: p.Checking}); compared.Rejects > 0 {
		t.Reject(compared.Findings, p.Change{})
	} else if t.Route.Open.Prepared {
		return true
	}
	t.MoveOn(ledger.Deploy, nil)
	return false
}

func deploy(t *p.Turn, step p.Step, keepUp func(*p.Turn, p.Step) p.Change) bool {
	// CloudFormation can take hours to build an index. Stores need nothing of that to write the
	// index's attributes, so the wait for their earlier writes runs meanwhile.
	onlyAttributes := step.Scope.Rewrites() && !step.Scope.Copies() && !addsUnknownItems(step) && len(step.Target.Tables) == len(step.Base.Tables)
	if open := t.Route.Open; onlyAttributes && t.Goal.Deploy && !open.IsMirror() && !open.Prepared {
		t.Commit(keepUp(t, step).Also(func(r *ledger.Route) { r.Open.Phase = ledger.Deploy }))
	}
	t.Do(p.Deploy{Step: step.Step})
	t.Do(p.CheckSettings{Step: step, BeforeCopy: true})
	for _, table := range step.Scope.Tables(step.Scope.NewSide) {
		isNew := step.Base.Table(table.Name) == nil && !slices.Contains(t.Route.Filled, table.Name)
		if name := t.Stage.TableName(table); isNew && t.Do(p.FindItems{Table: name}).Found {
			t.Reject(p.Refusal(p.CodeNotEmpty, fmt.Sprintf("the new table %s already holds items that the ledger does not know of, which the copy would overwrite or delete", name),
				fmt.Sprintf("if the stage has been at step %d before, they may be its only copy: run `baseline --to %[1]d`; if they are another program's, give the step another table in the stage's Tables", step.Number)), p.Change{})
		}
	}
	if open := t.Route.Open; open.IsMirror() {
		t.Do(p.CheckStreams{Scope: step.Scope, Open: open})
	}
	if !step.Scope.Copies() && !addsUnknownItems(step) {
		return true
	}
	t.BeganCopy = true
	t.MoveOn(ledger.Copy, codec.Prepare(step.Base, step.Target))
	return false
}

// addsUnknownItems reports whether a table that stores already read gets items that they cannot yet identify.
func addsUnknownItems(step p.Step) bool {
	return slices.ContainsFunc(step.Base.Tables, func(table design.Table) bool {
		return slices.ContainsFunc(step.Scope.Codec.Forms(table.Name), func(f *codec.Form) bool {
			return step.Scope.Joined(f) || step.Base.Entity(f.Entity.ID) == nil
		})
	})
}

// awaitIndexes waits until a step's indexes can be read. Every cutover comes through here,
// so a step that is ready has its tables' settings compared again.
func awaitIndexes(t *p.Turn, step p.Step) {
	t.Do(p.AwaitIndexes{Step: step.Step})
	if t.Route.Open.Phase == ledger.Ready {
		t.Do(p.CheckSettings{Step: step})
	}
}

// takenBack returns the record that a step's cutover was taken back.
func takenBack(m *ledger.Migration) *ledger.Applied {
	return &ledger.Applied{Number: m.Step, Name: m.Name, Checksum: m.Checksum, TakenBack: true}
}
