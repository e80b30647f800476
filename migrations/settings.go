package migrations

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/schema"
)

// A table's key, policy, tags and other settings are no part of a design, so they do not
// follow its records to another table. This file finds what a move would leave behind.

const codeSettingLost = "setting-lost"

// crossing is a pair of tables, of which a step takes records from one to the other.
type crossing struct{ from, to *design.Table }

func (m *move) crossings(step *design.Step) (all []crossing) {
	add := func(from, to *design.Entity) {
		if from == nil || to == nil || from.Layout.Table == to.Layout.Table {
			return
		}
		if x := (crossing{m.base.Table(from.Layout.Table), m.target.Table(to.Layout.Table)}); !slices.Contains(all, x) {
			all = append(all, x)
		}
	}
	for _, id := range codec.Moved(m.base, m.target) {
		add(m.base.Entity(id), m.target.Entity(id))
	}
	for _, r := range step.Reshapes {
		for _, id := range r.To {
			add(m.base.Entity(r.From), m.target.Entity(id))
		}
	}
	return all
}

// keepSettings refuses to go on with the open step while a table that it fills lacks one
// of these settings of a table that it takes records from.
func (s *session) keepSettings(ctx context.Context, step *design.Step, kinds []design.Setting) error {
	open := s.route.Open
	if open == nil || open.Step != step.Number || open.Back || step.Contract {
		return nil
	}
	m, err := s.openMove(ctx, open)
	if err != nil {
		return err
	}
	lost, err := s.lostSettings(ctx, step, m, kinds)
	if err != nil {
		return err
	}
	return lost.Err()
}

// settingsBeforeCopy leaves Kinesis for the cutover: a destination that the new table had
// any sooner would be sent the whole copy.
func settingsBeforeCopy() []design.Setting {
	return slices.DeleteFunc(schema.Settings(), func(kind design.Setting) bool { return kind == design.Kinesis })
}

// lostSettings returns a finding for each kind of setting that a step leaves behind,
// unless the stage accepts that.
func (c *call) lostSettings(ctx context.Context, step *design.Step, m *move, kinds []design.Setting) (found design.Findings, err error) {
	stage := c.config.Stage
	for _, x := range m.crossings(step) {
		from, err := c.describe(ctx, stage.TableName(x.from))
		if err != nil {
			return nil, err
		}
		to, err := c.describe(ctx, stage.TableName(x.to))
		if err == nil && !to.Exists() {
			// The stack gives every table the same key, tags and protection as its ledger.
			to, err = c.describe(ctx, c.ledger.Table)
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
			case denied(err):
				found = append(found, refusal(codeSettingLost, unread+": "+err.Error(), "deploy the stack of this role again, since constructs.Migrate allows that request"+accept)...)
			case err != nil && c.client.Options().BaseEndpoint == nil:
				return nil, fmt.Errorf("%s: %w", unread, err)
			case err != nil && !stage.Local(): // An emulator may lack the operation.
				c.warn(warning(codeSettingLost, unread+" at this endpoint", "compare them yourself"))
			case len(lost) > 0:
				found = append(found, refusal(codeSettingLost,
					fmt.Sprintf("step %s takes records from table %s to table %s, which lacks %s", step.ID(), from.Name, stage.TableName(x.to), strings.Join(lost, ", and ")),
					carryOver(x.to, kind)+accept)...)
			}
		}
	}
	return found, nil
}

// lacks returns what one table lacks of another's setting.
func (c *call) lacks(ctx context.Context, to, from *schema.Live, kind design.Setting) ([]string, error) {
	had, err := from.Setting(ctx, c.client, kind)
	if err != nil || len(had) == 0 {
		return nil, err
	}
	has, err := to.Setting(ctx, c.client, kind)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(had, func(s string) bool { return slices.Contains(has, s) }), nil
}

// carryOver says how the new table gets a setting.
func carryOver(to *design.Table, kind design.Setting) string {
	how := fmt.Sprintf("give it to Stack.Tables[%q] in the CDK app, and deploy", to.Name)
	switch {
	case to.Existing:
		how = "have the owner of the new table add it"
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
