package migrations

import (
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// deletes returns [PlannedStep.Deletes].
func (c planner) deletes(step protocol.Step) ([]string, error) {
	if step.Contract {
		return c.cleansUp(step)
	}
	if d := step.Data; d != nil && d.Kind == design.Purge {
		return []string{fmt.Sprintf("the records of %s that the function %q picks, which `abort` can put back until the next step", d.Entity, d.ID)}, nil
	}
	var texts []string
	for _, t := range step.Target.Tables {
		if was := step.Base.Table(t.Name); was != nil && t.Expiry != "" && was.Expiry != t.Expiry {
			texts = append(texts, fmt.Sprintf("every item of %s whose %q is a past time, through DynamoDB's time to live", c.Stage.TableName(&t), t.Expiry))
		}
	}
	for _, e := range step.Target.Entities {
		was := step.Base.Entity(e.ID)
		if was == nil {
			continue
		}
		for _, fill := range e.FillsSince(was) {
			for _, output := range fill.Outputs {
				if fill.Kind == design.Computed && was.Field(output) != nil {
					texts = append(texts, fmt.Sprintf("the values of %q in every record of %s, which are computed anew", output, e.ID))
				}
			}
		}
	}
	return texts, nil
}

// cleansUp says what a contract step deletes. It asks the cleanup itself, so the two cannot disagree.
func (c planner) cleansUp(step protocol.Step) (texts []string, _ error) {
	cleanup, err := scope.AfterContract(step.Base, step.Target)
	if err != nil {
		return nil, err
	}
	for _, t := range cleanup.Tables() {
		table := c.Stage.TableName(t)
		for _, f := range cleanup.Codec.Forms(t.Name) {
			removed := design.Item{}
			for _, name := range f.Entity.Removed {
				removed[name] = design.Value{Type: design.String}.AttributeValue()
			}
			var text string
			switch names := cleanup.Strips(f, removed); {
			case cleanup.Drops(f) && step.Target.Entity(f.Entity.ID) == nil:
				text = fmt.Sprintf("every record of %s in %s", f.Entity.ID, table)
			case cleanup.Drops(f):
				text = fmt.Sprintf("the items of %s in %s that stores no longer read; the records stay, in their other items", f.Entity.ID, table)
			case len(names) > 0:
				text = fmt.Sprintf("the attributes %q from every item of %s in %s", names, f.Entity.ID, table)
			}
			if text != "" && !slices.Contains(texts, text) {
				texts = append(texts, text)
			}
		}
	}
	return texts, nil
}

// transactionLimits returns [PlannedStep.Transactions].
func transactionLimits(step protocol.Step) (limits []TransactionLimit) {
	const most = 100
	items := func(e *design.Entity) int {
		if e.Shadow == nil {
			return len(e.Layout.Copies)
		}
		return len(e.Layout.Copies) + len(e.Shadow.Copies)
	}
	for _, e := range step.After().Entities {
		was, final := step.Base.Entity(e.ID), step.Target.Entity(e.ID)
		if was == nil || final == nil || e.Retired || items(&e) <= items(was) {
			continue
		}
		l := TransactionLimit{Entity: e.ID, Before: most / items(was), During: most / items(&e), After: most / items(final)}
		l.Text = fmt.Sprintf("a record of %s will take up to %d of a transaction's %d items, so one holds at most %d records, down from %d", e.ID, items(&e), most, l.During, l.Before)
		if l.After != l.During {
			l.Text += fmt.Sprintf(", until the contract step makes that %d", l.After)
		}
		l.Text += "; each item also counts towards its 4 MB, and a change of key takes twice as many. A larger one fails with ErrTooLarge"
		limits = append(limits, l)
	}
	return limits
}
