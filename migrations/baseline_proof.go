package migrations

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// The tables alone cannot always say which step a stage is at: a copy that is half done
// looks much like an old table that was left long ago. So the operator names the step,
// and this file proves that adopting it gives up no item.

// checkLater refuses if the stage has been past the step, since stores would be sent back
// to items that may be stale. It returns the later steps' tables that hold items.
func (c *call) checkLater(ctx context.Context, a *adoption, acceptLoss bool) (filled []string, _ error) {
	reached, why := 0, ""
	for _, record := range a.records {
		// A live route accounts for the record of a cutover that was taken back.
		if record.Number > a.step.Number && !record.Skipped && (!a.live || c.outruns(record, a.step.Number, a.version)) {
			reached, why = record.Number, fmt.Sprintf("the ledger records step %d", record.Number)
		}
	}
	seen := tablesWritten(a.kept)
	for _, step := range c.config.History {
		for _, table := range tablesRead(&step.Design) {
			if slices.Contains(seen, table) {
				continue
			}
			t := step.Design.Table(table)
			if seen = append(seen, table); step.Number <= a.step.Number || t.Existing && c.declaresAnew(step, table) {
				continue
			}
			name := c.config.Stage.TableName(t)
			if used, err := c.holdsItems(ctx, name); err != nil {
				return nil, err
			} else if used {
				filled, reached, why = append(filled, table), max(reached, step.Number), fmt.Sprintf("table %s of step %d holds items", name, step.Number)
			}
		}
	}
	if reached == 0 || acceptLoss {
		return filled, nil
	}
	return nil, wentFurther(a, why, reached)
}

// declaresAnew reports whether a step moves no entity into a table. Another stack's table
// that it only adopts held its items before.
func (r *Runner) declaresAnew(step *design.Step, table string) bool {
	return len(step.Reshapes) == 0 && !slices.ContainsFunc(codec.Moved(&r.config.History.Step(step.Number-1).Design, &step.Design),
		func(id string) bool { return step.Design.Entity(id).Layout.Table == table })
}

func wentFurther(a *adoption, why string, reached int) design.Findings {
	return refusal("baseline-early", fmt.Sprintf("%s, so the stage has been past step %d, whose items may be stale", why, a.step.Number),
		fmt.Sprintf("run `baseline --to %d`, or name the later step that the stage had reached: it refuses if that would give up a record; only if other programs still write step %d's layout, add --accept-loss here instead", reached, a.step.Number))
}

// checkLeft refuses items in an earlier step's table that no comparison will account for,
// unless the step's own tables show that the move away from it took place.
func (c *call) checkLeft(ctx context.Context, a *adoption) error {
	if a.live || a.applied(a.step.Number) {
		return nil
	}
	moved := !slices.ContainsFunc(a.sinceContract(), func(p pending) bool { return len(p.Reshapes) > 0 && !a.applied(p.Number) })
	for _, table := range tablesRead(a.kept) {
		used, err := c.holdsItems(ctx, c.config.Stage.TableName(a.kept.Table(table)))
		if err != nil {
			return err
		}
		moved = moved && used
	}
	accounted, tables := append(tablesWritten(a.both), tablesWritten(a.kept)...), map[string]*design.Table{}
	for _, step := range c.config.History[:a.step.Number] {
		if moved {
			accounted = append(accounted, tablesRead(&step.Design)...)
		}
		for i, t := range step.Design.Tables {
			tables[t.Name] = &step.Design.Tables[i]
		}
	}
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		if slices.Contains(accounted, table) {
			continue
		}
		name := c.config.Stage.TableName(tables[table])
		if used, err := c.holdsItems(ctx, name); err != nil {
			return err
		} else if used {
			return refusal(codeNotEmpty, fmt.Sprintf("table %s holds items, step %d keeps no entity there, and nothing shows that they were moved", name, a.step.Number),
				"run `baseline` at the step that the items are stored by, and then `up`; only if the stage had finished this step, add --accept-loss")
		}
	}
	return nil
}

// checkCopied refuses to leave a table that is lost for a copy that was never verified.
// Nothing remains to compare the copy with.
func (s *session) checkCopied(ctx context.Context, a *adoption) error {
	open := s.route.Open
	if !a.live || a.step.Number == s.route.Step || open != nil && (open.Repaired || open.Bypassed || open.WasReady || open.CutOver) {
		return nil
	}
	if _, damaged := errors.AsType[design.Findings](s.checkLedger(ctx, s.route)); damaged {
		return nil // Its route does not say how far the copy came.
	}
	routed, err := s.ledger.Design(ctx, s.route.Design)
	if err != nil {
		return err
	}
	err = s.checkTables(ctx, s.route, func(table string) bool {
		return slices.Contains(tablesRead(routed), table) && !slices.Contains(tablesRead(a.kept), table)
	})
	if lost, ok := errors.AsType[design.Findings](err); ok {
		return refusal(lost[0].Code, fmt.Sprintf("%s; step %d had not verified its copy, which may lack records or have old values", lost[0].Message, s.route.Step+1),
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
	return refusal("writers-active", fmt.Sprintf("step %d is a mirror, and nothing shows that the programs which write its old side without the store have stopped", step.Number),
		fmt.Sprintf("if they have, add --accept-loss; if they still write there, run `baseline --to %d --accept-loss`, and `up` overwrites the mirror from the old side", step.Number-1))
}

// unswitched returns a mirror on the way whose switch is not certain, or nil. Stores may
// still have been writing its old side.
func (a *adoption) unswitched() *pending {
	for _, step := range a.sinceContract() {
		if step.kind == KindMirror && !a.step.Contract && (a.live || !a.applied(step.Number)) {
			return &step
		}
	}
	return nil
}

// checkEmptied refuses a table that was made again and is empty, which proves nothing by having no bad item.
func (s *session) checkEmptied(ctx context.Context, step int, d *design.Design) error {
	for _, table := range tablesRead(d) {
		name := s.config.Stage.TableName(d.Table(table))
		id, err := s.tableID(ctx, name)
		if err != nil {
			return err
		}
		if _, listed := s.route.TableIDs[name]; !listed && s.route.Step != step || !s.route.Replaced(name, id) {
			continue // A later step's table is not listed yet.
		}
		if used, err := s.holdsItems(ctx, name); err != nil {
			return err
		} else if !used {
			return refusal(codeReplaced, "table "+name+" was made again, and is empty",
				"restore its items from a backup, and run this command again; only if they are meant to be gone, add --accept-loss")
		}
	}
	return nil
}

// proveAdoption checks the items, and returns the routed design that the stage can have.
func (s *session) proveAdoption(ctx context.Context, a *adoption, acceptLoss bool) (*design.Design, error) {
	marks, err := s.otherSteps(a)
	if err != nil {
		return nil, err
	}
	both, err := s.withItems(ctx, a.both)
	if err != nil {
		return nil, err
	}
	// Values that stores cannot read refuse an adoption. They must not keep a stage down
	// while its ledger is rebuilt, so there `verify` names them afterwards.
	adopted, l := a.kept, lookout{saw: marks.see}
	if !a.rebuilds && !acceptLoss {
		l.check = s.config.Transforms.CheckItem
	}
	if len(shadowed(both)) > 0 && !a.stays {
		if err := s.compareSides(ctx, a, both, marks); err != nil {
			return nil, err
		}
		if s.rejects.except() == 0 && !a.parted() {
			if adopted = both; l.check == nil && !acceptLoss {
				return adopted, marks.err(false)
			}
		}
		if lost := s.losses(a); lost != nil && !acceptLoss {
			return nil, lost
		}
		s.rejects.discard()
	}
	if err := s.verifyDesign(ctx, marks.knowing(a.kept), new(Verification), l); err != nil {
		return nil, err
	}
	found := s.rejects.findings()
	switch {
	case marks.err(acceptLoss) != nil:
		return nil, marks.err(acceptLoss)
	case len(found) == 0 && marks.open() != nil:
		a.begun = marks.open()
		return marks.knowing(a.kept), nil
	case len(found) == 0:
		return adopted, nil
	case a.stays && acceptLoss:
		s.rejects.discard()
		return a.kept, nil
	case a.stays:
		return nil, append(refusal("baseline-early", "the two sides of the open step differ, and either may be the right one",
			fmt.Sprintf("to keep the new side, run `baseline --to %d`; to overwrite it from the old, run `baseline --accept-loss` and `up`", s.route.Open.Step)), found...)
	case len(s.config.History) > 1 && s.rejects.except(codec.CodeItemUnknown) < s.rejects.except():
		return nil, append(refusal("baseline-early", fmt.Sprintf("some items are of no entity of step %d, and may be another step's", a.step.Number),
			"before you change an item, name the step that the stage had reached with --to; for a contract step that was cut short, name the step before it"), found...)
	}
	if n := len(a.path); n > 0 && !a.step.Contract && slices.ContainsFunc(found, job.IsDifference) {
		return nil, append(refusal("schema-differs", fmt.Sprintf("some items are not as step %d leaves them", a.step.Number),
			fmt.Sprintf("if the stage had not finished that step, run `baseline --to %d --accept-loss`, and `up` does it again; otherwise mend the items", a.step.Number-1)), found...)
	}
	return nil, found
}

// withItems returns d without the old sides whose table is empty or gone.
func (c *call) withItems(ctx context.Context, d *design.Design) (*design.Design, error) {
	for _, id := range shadowed(d) {
		if used, err := c.holdsItems(ctx, c.config.Stage.TableName(d.Table(d.Entity(id).Shadow.Table))); err != nil {
			return nil, err
		} else if !used {
			d = codec.Release(d, id)
		}
	}
	return d, nil
}

// compareSides leaves in c.rejects the differences between the sides of d.
func (c *call) compareSides(ctx context.Context, a *adoption, d *design.Design, marks *stepMarks) error {
	if !a.parted() {
		return c.verifyDesign(ctx, d, new(Verification), lookout{saw: marks.see})
	}
	// Other entities' items have been cleaned up since, and no longer fit d.
	moved, err := scope.Whole(d, c.config.Transforms, func(e *codec.EntityCodec) bool { return e.Shadow != nil })
	if err == nil {
		_, err = c.compare(ctx, moved, lookout{})
	}
	return err
}

// losses returns the findings of [call.compareSides] if an old side has what the new lacks.
// A record that only the new side has is no loss, nor is a value that stores have since changed.
func (c *call) losses(a *adoption) design.Findings {
	harmless := []string{job.CodeExtra}
	if a.parted() && a.unswitched() == nil {
		harmless = append(harmless, job.CodeDiffers)
	}
	lost := c.rejects.except(harmless...)
	if lost == 0 {
		return nil
	}
	fix := "run `cutover --back`, `abort` and `up`"
	for _, step := range a.path {
		if step.move != nil && len(codec.Moved(step.base, step.target)) > 0 {
			fix = fmt.Sprintf("run `baseline --to %d --accept-loss`, after which `up` overwrites the new side", step.Number-1)
		}
	}
	fix = "decide from the items named which side is right: if the new, add --accept-loss, which leaves the old side unread; if the old, " + fix
	if next := c.config.History.Step(a.step.Number + 1); next != nil && next.Contract && !a.live {
		fix = fmt.Sprintf("if the stage had finished its contract step, run `baseline --to %d`; otherwise ", next.Number) + fix
	}
	found := slices.DeleteFunc(c.rejects.findings(), func(f design.Finding) bool { return slices.Contains(harmless, f.Code) })
	for i := range found {
		found[i].Fix = "compare it with what the application last showed, to tell which side is right"
	}
	return append(refusal(codeNotEmpty, fmt.Sprintf("the old side of a move has records or values that the layout of step %d lacks, in %d places", a.step.Number, lost), fix), found...)
}
