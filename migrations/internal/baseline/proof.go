package baseline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/tables"
	"github.com/keyshift-dev/keyshift/migrations/internal/verify"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// The tables alone cannot always say which step a stage is at: a copy that is half done
// looks much like an old table that was left long ago. So the operator names the step,
// and this file proves that adopting it gives up no item.

// checkLater refuses if the stage has been past the step, since stores would be sent back
// to items that may be stale. It returns the later steps' tables that hold items.
func (c *Examiner) checkLater(ctx context.Context, a *adoption) (filled []string, _ error) {
	reached, why := 0, ""
	for _, record := range a.records {
		// A live route accounts for the record of a cutover that was taken back.
		if record.Number > a.step.Number && !record.Skipped && (!a.live || c.Outruns(record, a.step.Number, a.route.Version)) {
			reached, why = record.Number, fmt.Sprintf("the ledger records step %d", record.Number)
		}
	}
	seen := tables.Written(a.kept)
	for _, step := range c.History {
		for _, table := range tables.Read(&step.Design) {
			if slices.Contains(seen, table) {
				continue
			}
			t := step.Design.Table(table)
			if seen = append(seen, table); step.Number <= a.step.Number || t.Existing && c.declaresAnew(step, table) {
				continue
			}
			name := c.Stage.TableName(t)
			if used, err := c.HoldsItems(ctx, name); err != nil {
				return nil, err
			} else if used {
				filled, reached, why = append(filled, table), max(reached, step.Number), fmt.Sprintf("table %s of step %d holds items", name, step.Number)
			}
		}
	}
	if reached == 0 || c.Goal.AcceptLoss {
		return filled, nil
	}
	return nil, wentFurther(a, why, reached)
}

// declaresAnew reports whether a step moves no entity into a table. Another stack's table
// that it only adopts held its items before.
func (c *Examiner) declaresAnew(step *design.Step, table string) bool {
	return len(step.Reshapes) == 0 && !slices.ContainsFunc(codec.Moved(&c.History.Step(step.Number-1).Design, &step.Design),
		func(id string) bool { return step.Design.Entity(id).Layout.Table == table })
}

func wentFurther(a *adoption, why string, reached int) design.Findings {
	return protocol.Refusal("baseline-early", fmt.Sprintf("%s, so the stage has been past step %d, whose items may be stale", why, a.step.Number),
		fmt.Sprintf("run `baseline --to %d`, or name the later step that the stage had reached: it refuses if that would give up a record; only if other programs still write step %d's layout, add --accept-loss here instead", reached, a.step.Number))
}

// checkLeft refuses items in an earlier step's table that no comparison will account for,
// unless the step's own tables show that the move away from it took place.
func (c *Examiner) checkLeft(ctx context.Context, a *adoption) error {
	if a.live || a.applied(a.step.Number) {
		return nil
	}
	moved := !slices.ContainsFunc(a.sinceContract(), func(p protocol.Step) bool { return len(p.Reshapes) > 0 && !a.applied(p.Number) })
	for _, table := range tables.Read(a.kept) {
		used, err := c.HoldsItems(ctx, c.Stage.TableName(a.kept.Table(table)))
		if err != nil {
			return err
		}
		moved = moved && used
	}
	accounted, known := append(tables.Written(a.both), tables.Written(a.kept)...), map[string]*design.Table{}
	for _, step := range c.History[:a.step.Number] {
		if moved {
			accounted = append(accounted, tables.Read(&step.Design)...)
		}
		for i, t := range step.Design.Tables {
			known[t.Name] = &step.Design.Tables[i]
		}
	}
	for _, table := range slices.Sorted(maps.Keys(known)) {
		if slices.Contains(accounted, table) {
			continue
		}
		name := c.Stage.TableName(known[table])
		if used, err := c.HoldsItems(ctx, name); err != nil {
			return err
		} else if used {
			return protocol.Refusal(protocol.CodeNotEmpty, fmt.Sprintf("table %s holds items, step %d keeps no entity there, and nothing shows that they were moved", name, a.step.Number),
				"run `baseline` at the step that the items are stored by, and then `up`; only if the stage had finished this step, add --accept-loss")
		}
	}
	return nil
}

// checkCopied refuses to leave a table that is lost for a copy that was never verified.
// Nothing remains to compare the copy with.
func (c *Examiner) checkCopied(ctx context.Context, a *adoption) error {
	open := a.route.Open
	if !a.live || a.step.Number == a.route.Step || open != nil && (open.Repaired || open.Bypassed || open.WasReady || open.CutOver) {
		return nil
	}
	if _, damaged := errors.AsType[design.Findings](c.CheckLedger(ctx, a.route)); damaged {
		return nil // Its route does not say how far the copy came.
	}
	routed, err := c.Ledger.Design(ctx, a.route.Design)
	if err != nil {
		return err
	}
	err = c.CheckTables(ctx, a.route, func(table string) bool {
		return slices.Contains(tables.Read(routed), table) && !slices.Contains(tables.Read(a.kept), table)
	})
	if lost, ok := errors.AsType[design.Findings](err); ok {
		return protocol.Refusal(lost[0].Code, fmt.Sprintf("%s; step %d had not verified its copy, which may lack records or have old values", lost[0].Message, a.route.Step+1),
			"check the stage's names; restore that table from a backup, and run `baseline` without --to; only if the copy is the best that there is, add --accept-loss")
	}
	return err
}

// checkSwitched refuses to switch a mirror by the way. Its foreign writers may still write the old side.
func (a *adoption) checkSwitched() error {
	step := a.unswitched()
	if step == nil {
		return nil
	}
	return protocol.Refusal("writers-active", fmt.Sprintf("step %d is a mirror, and nothing shows that the programs which write its old side without the store have stopped", step.Number),
		fmt.Sprintf("if they have, add --accept-loss; if they still write there, run `baseline --to %d --accept-loss`, and `up` overwrites the mirror from the old side", step.Number-1))
}

// unswitched returns a mirror on the way whose switch is not certain, or nil. Stores may
// still have been writing its old side.
func (a *adoption) unswitched() *protocol.Step {
	for _, step := range a.sinceContract() {
		if step.Kind == protocol.Mirror && !a.step.Contract && (a.live || !a.applied(step.Number)) {
			return &step
		}
	}
	return nil
}

// checkEmptied refuses a table that was made again and is empty, which proves nothing by having no bad item.
func (c *Examiner) checkEmptied(ctx context.Context, a *adoption) error {
	step, d := a.step.Number, a.proved
	for _, table := range tables.Read(d) {
		name := c.Stage.TableName(d.Table(table))
		id, err := c.TableID(ctx, name)
		if err != nil {
			return err
		}
		if _, listed := a.route.TableIDs[name]; !listed && a.route.Step != step || !a.route.Replaced(name, id) {
			continue // A later step's table is not listed yet.
		}
		if used, err := c.HoldsItems(ctx, name); err != nil {
			return err
		} else if !used {
			return protocol.Refusal(tables.CodeReplaced, "table "+name+" was made again, and is empty",
				"restore its items from a backup, and run this command again; only if they are meant to be gone, add --accept-loss")
		}
	}
	return nil
}

// proveItems checks the items, and returns the routed design that the stage can have.
func (c *Examiner) proveItems(ctx context.Context, a *adoption) (*design.Design, error) {
	signs, err := c.otherSteps(a)
	if err != nil {
		return nil, err
	}
	both, err := c.withItems(ctx, a.both)
	if err != nil {
		return nil, err
	}
	// Values that stores cannot read refuse an adoption. They must not keep a stage down
	// while its ledger is rebuilt, so there `verify` names them afterwards.
	adopted, l := a.kept, verify.Lookout{Saw: signs.see}
	if !a.rebuilds && !c.Goal.AcceptLoss {
		l.Check = c.Readable
	}
	if len(protocol.TwoSided(both)) > 0 && !a.stays {
		if err := c.compareSides(ctx, a, both, signs); err != nil {
			return nil, err
		}
		if c.Rejects.Except() == 0 && !a.parted() {
			if adopted = both; l.Check == nil && !c.Goal.AcceptLoss {
				return adopted, signs.err(false)
			}
		}
		if lost := c.losses(a); lost != nil && !c.Goal.AcceptLoss {
			return nil, lost
		}
		c.Rejects.Discard()
	}
	if _, err := c.Against(ctx, signs.knowing(a.kept), l); err != nil {
		return nil, err
	}
	found := c.Rejects.Findings()
	switch {
	case signs.err(c.Goal.AcceptLoss) != nil:
		return nil, signs.err(c.Goal.AcceptLoss)
	case len(found) == 0 && signs.open() != nil:
		a.begun = signs.open()
		return signs.knowing(a.kept), nil
	case len(found) == 0:
		return adopted, nil
	case a.stays && c.Goal.AcceptLoss:
		c.Rejects.Discard()
		return a.kept, nil
	case a.stays:
		return nil, append(protocol.Refusal("baseline-early", "the two sides of the open step differ, and either may be the right one",
			fmt.Sprintf("to keep the new side, run `baseline --to %d`; to overwrite it from the old, run `baseline --accept-loss` and `up`", a.route.Open.Step)), found...)
	case len(c.History) > 1 && c.Rejects.Except(codec.CodeItemUnknown) < c.Rejects.Except():
		return nil, append(protocol.Refusal("baseline-early", fmt.Sprintf("some items are of no entity of step %d, and may be another step's", a.step.Number),
			"before you change an item, name the step that the stage had reached with --to; for a contract step that was cut short, name the step before it"), found...)
	}
	if n := len(a.path); n > 0 && !a.step.Contract && slices.ContainsFunc(found, scope.IsDifference) {
		return nil, append(protocol.Refusal("schema-differs", fmt.Sprintf("some items are not as step %d leaves them", a.step.Number),
			fmt.Sprintf("if the stage had not finished that step, run `baseline --to %d --accept-loss`, and `up` does it again; otherwise mend the items", a.step.Number-1)), found...)
	}
	return nil, found
}

// withItems returns d without the old sides whose table is empty or gone.
func (c *Examiner) withItems(ctx context.Context, d *design.Design) (*design.Design, error) {
	for _, id := range protocol.TwoSided(d) {
		if used, err := c.HoldsItems(ctx, c.Stage.TableName(d.Table(d.Entity(id).Shadow.Table))); err != nil {
			return nil, err
		} else if !used {
			d = codec.Release(d, id)
		}
	}
	return d, nil
}

// compareSides leaves in c.Rejects the differences between the sides of d.
func (c *Examiner) compareSides(ctx context.Context, a *adoption, d *design.Design, signs *signs) error {
	if !a.parted() {
		_, err := c.Against(ctx, d, verify.Lookout{Saw: signs.see})
		return err
	}
	// Other entities' items have been cleaned up since, and no longer fit d.
	_, err := c.Entities(ctx, d, func(e *codec.EntityCodec) bool { return e.Shadow != nil }, verify.Lookout{})
	return err
}

// losses returns the findings of [Examiner.compareSides] if an old side has what the new lacks.
// A record that only the new side has is no loss, nor is a value that stores have since changed.
func (c *Examiner) losses(a *adoption) design.Findings {
	harmless := []string{scope.CodeExtra}
	if a.parted() && a.unswitched() == nil {
		harmless = append(harmless, scope.CodeDiffers)
	}
	lost := c.Rejects.Except(harmless...)
	if lost == 0 {
		return nil
	}
	fix := "run `cutover --back`, `abort` and `up`"
	for _, step := range a.path {
		if step.Scope != nil && len(codec.Moved(step.Base, step.Target)) > 0 {
			fix = fmt.Sprintf("run `baseline --to %d --accept-loss`, after which `up` overwrites the new side", step.Number-1)
		}
	}
	fix = "decide from the items named which side is right: if the new, add --accept-loss, which leaves the old side unread; if the old, " + fix
	if next := c.History.Step(a.step.Number + 1); next != nil && next.Contract && !a.live {
		fix = fmt.Sprintf("if the stage had finished its contract step, run `baseline --to %d`; otherwise ", next.Number) + fix
	}
	found := slices.DeleteFunc(c.Rejects.Findings(), func(f design.Finding) bool { return slices.Contains(harmless, f.Code) })
	for i := range found {
		found[i].Fix = "compare it with what the application last showed, to tell which side is right"
	}
	return append(protocol.Refusal(protocol.CodeNotEmpty, fmt.Sprintf("the old side of a move has records or values that the layout of step %d lacks, in %d places", a.step.Number, lost), fix), found...)
}
