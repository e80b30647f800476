package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// PrepareBaseline refuses tables that are not the step's, and then provides the ledger and any
// tables of the stage's own stack. kept is the design that stores are to run under, and
// rebuilds says that the stage has had a route before.
func (c *Tables) PrepareBaseline(ctx context.Context, step *design.Step, kept *design.Design, rebuilds bool) error {
	t, err := c.awaitTables(ctx, step, true)
	if err != nil {
		return err
	}
	if rebuilds { // A table that stores no longer use need not come back.
		t.differences = t.where(func(d schema.Difference) bool {
			return d.Gap != schema.MissingTable || slices.Contains(Read(kept), d.Table.Name)
		})
	}
	found := t.unadoptable(rebuilds || len(c.History) > 1)
	if lost := t.lost(kept); rebuilds && len(lost) > 0 {
		found = lost
	}
	if err := found.Err(); err != nil {
		return err
	}
	c.Warn(found...)
	c.Progress.Step(step.Number, step.Name, protocol.Adopted)
	err = c.ProvideLedger(ctx, step)
	if err == nil && !rebuilds {
		err = c.provideOwnTables(ctx, step)
	}
	if w, ok := errors.AsType[*protocol.WaitingError](err); ok && w.For == protocol.ForDeploy && c.usesCDK() {
		if w.Next = "run `baseline --deploy`"; c.DescribeDeploy != nil {
			w.Next += ", or " + c.HowToDeploy(step) + " and then this command again"
		}
	}
	return err
}

func (c *Tables) provideOwnTables(ctx context.Context, step *design.Step) error {
	t, err := c.survey(ctx, step)
	if err != nil {
		return err
	}
	t.differences = t.where(func(d schema.Difference) bool { return d.Gap == schema.MissingTable })
	if len(t.differences) == 0 {
		return nil
	}
	if err := c.deployable(t); err != nil {
		return err
	}
	if t.local {
		return c.deployLocally(ctx, t)
	}
	return c.runDeploy(ctx, step)
}

// unadoptable compares the tables with the step. What no read or write depends on
// is a warning. If the history is in use, the fixes do not advise changing it.
func (s *survey) unadoptable(inUse bool) design.Findings {
	const refreeze = ", and freeze the first step afresh"
	var found design.Findings
	none := !slices.ContainsFunc(s.tables, (*schema.Live).Exists)
	for _, d := range s.differences {
		f := design.Finding{Code: "schema-differs", Message: fmt.Sprintf("table %s is not as step %s has it", d.Name, s.step.ID())}
		switch d.Gap {
		case schema.MissingTable:
			if !d.Table.Existing && !none {
				continue
			}
			f.Message, f.Fix = "table "+d.Name+" does not exist", "give its name in the stage's Tables, or check the endpoint and Region; `up` starts a stage that has no data"
		case schema.Conflict:
			f.Message, f.Fix = d.Text, "pin what the table has"+refreeze
		case schema.MissingStream:
			f = protocol.Warning("stream-missing", "table "+d.Name+" has no stream of old and new images, which moving its data needs", "nothing yet: `up` says when to turn it on")
		case schema.ExtraIndex:
			f = protocol.Warning("index-undeclared", fmt.Sprintf("table %s has the GSI %s, which is not declared, so nothing keeps its keys", d.Name, d.Index), "pin it with ap.GSI"+refreeze)
		case schema.ExtraExpiry:
			f.Message, f.Fix = "table "+d.Name+" has a time to live that no entity declares", "declare it with ap.Expiry"+refreeze+"; or "+d.Text
		default:
			f.Fix = d.Text + "; or take that out of the declarations" + refreeze
		}
		if inUse && strings.Contains(f.Fix, refreeze) {
			if f.Fix = "check the stage's names; if the tables are at another step, name it with --to"; !f.Warning && d.Gap != schema.Conflict {
				f.Fix += "; if they are at this one, " + d.Text
			}
		}
		found = append(found, f)
	}
	return found
}
