package tables

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// A table's key, policy, tags and other settings are no part of a design, so they do not
// follow its records to another table. This file finds what a move would leave behind.

const codeSettingLost = "setting-lost"

// crossing is a pair of tables, of which a step takes records from one to the other.
type crossing struct{ from, to *design.Table }

func crossings(step protocol.Step) (all []crossing) {
	add := func(from, to *design.Entity) {
		if from == nil || to == nil || from.Layout.Table == to.Layout.Table {
			return
		}
		if x := (crossing{step.Base.Table(from.Layout.Table), step.Target.Table(to.Layout.Table)}); !slices.Contains(all, x) {
			all = append(all, x)
		}
	}
	for _, id := range codec.Moved(step.Base, step.Target) {
		add(step.Base.Entity(id), step.Target.Entity(id))
	}
	for _, r := range step.Target.Regroupings {
		older, newer := r.Sides()
		for _, from := range older {
			for _, to := range newer {
				if step.Base.Regrouping(from) == nil {
					add(step.Base.Entity(from), step.Target.Entity(to))
				}
			}
		}
	}
	for _, r := range step.Reshapes {
		for _, id := range r.To {
			add(step.Base.Entity(r.From), step.Target.Entity(id))
		}
	}
	return all
}

// CheckSettings performs [protocol.CheckSettings].
func (c *Tables) CheckSettings(ctx context.Context, a protocol.CheckSettings) error {
	// Kinesis waits for the cutover: a destination that the new table had any sooner would be sent the whole copy.
	kinds := slices.DeleteFunc(schema.Settings(), func(kind design.Setting) bool { return a.BeforeCopy && kind == design.Kinesis })
	lost, err := c.lostSettings(ctx, a.Step, kinds)
	return cmp.Or(err, lost.Err())
}

// lostSettings returns a finding for each kind of setting that a step leaves behind,
// unless the stage accepts that.
func (c *Tables) lostSettings(ctx context.Context, step protocol.Step, kinds []design.Setting) (found design.Findings, err error) {
	stage := c.Stage
	for _, x := range crossings(step) {
		from, err := c.Describe(ctx, stage.TableName(x.from))
		if err != nil {
			return nil, err
		}
		to, err := c.Describe(ctx, stage.TableName(x.to))
		if err == nil && !to.Exists() {
			// The stack gives every table the same key, tags and protection as its ledger.
			to, err = c.Describe(ctx, c.Ledger.Table)
		}
		if err != nil {
			return nil, err
		}
		for _, kind := range kinds {
			// A deployed stage gets these two from its stack, and the local stage has no use for them.
			moot := stage.Local() && (kind == design.Recovery || kind == design.DeletionProtection)
			if moot || !from.Exists() || !to.Exists() || slices.Contains(stage.LeaveBehind[x.from.Name], kind) {
				continue
			}
			accept := fmt.Sprintf("; or accept the loss with LeaveBehind: map[string][]design.Setting{%q: {%q}} in stage %s", x.from.Name, kind, stage.Name)
			unread := fmt.Sprintf("the setting %q of tables %s and %s could not be compared", kind, from.Name, stage.TableName(x.to))
			switch lost, err := c.lacks(ctx, to, from, kind); {
			case call.Denied(err):
				found = append(found, protocol.Refusal(codeSettingLost, unread+": "+err.Error(), "deploy the stack of this role again, since constructs.Migrate allows that request"+accept)...)
			case err != nil && c.Client.Options().BaseEndpoint == nil:
				return nil, fmt.Errorf("%s: %w", unread, err)
			case err != nil && !stage.Local(): // An emulator may lack the operation.
				c.Warn(protocol.Warning(codeSettingLost, unread+" at this endpoint", "compare them yourself"))
			case len(lost) > 0:
				found = append(found, protocol.Refusal(codeSettingLost,
					fmt.Sprintf("step %s takes records from table %s to table %s, which lacks %s", step.ID(), from.Name, stage.TableName(x.to), strings.Join(lost, ", and ")),
					c.carryOver(x.to, kind)+accept)...)
			}
		}
	}
	return found, nil
}

// lacks returns what one table lacks of another's setting.
func (c *Tables) lacks(ctx context.Context, to, from *schema.Live, kind design.Setting) ([]string, error) {
	had, err := from.Setting(ctx, c.Client, kind)
	if err != nil || len(had) == 0 {
		return nil, err
	}
	has, err := to.Setting(ctx, c.Client, kind)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(had, func(s string) bool { return slices.Contains(has, s) }), nil
}

// carryOver says how the new table gets a setting.
func (c *Tables) carryOver(to *design.Table, kind design.Setting) string {
	how := fmt.Sprintf("give it to Stack.Tables[%q] in the CDK app, and deploy", to.Name)
	switch {
	case to.Existing:
		how = "have the owner of the new table add it"
	case !c.usesCDK() && (kind == design.Encryption || kind == design.Tags):
		how = "set KeyARN or Tags in the stage's Deploy, and apply its template again"
	case !c.usesCDK():
		how = "give it to the new table in your " + string(c.Stage.Deploy.Tool) + " files, and apply them"
	case kind == design.Encryption:
		how = "set KeyARN in the stage's constructs.Options, and deploy"
	case kind == design.Tags:
		how = "set Tags in the stage's constructs.Options, and deploy"
	case kind == design.Recovery, kind == design.DeletionProtection:
		how = "take Disposable out of the stage's constructs.Options, and deploy"
	}
	if kind == design.Kinesis {
		return "once the step is ready for its cutover (any sooner, consumers would get the whole copy), " + how
	}
	return how
}
