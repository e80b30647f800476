package baseline

import (
	"context"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// checkRewrites refuses a step that leaves a rewrite for `up` to run, unless the ledger shows that
// the stage has not run it. Items cannot show that, and a second run would change them again.
func (c *Examiner) checkRewrites(ctx context.Context, a *adoption) error {
	if c.Goal.RewritesPending || a.live && c.CheckLedger(ctx, a.route) == nil {
		return nil
	}
	for _, s := range c.History[a.step.Number:] {
		if s.Data == nil || s.Data.Kind != design.Rewrite {
			continue
		}
		// This is how another stack's table is first adopted.
		if table := s.Design.Table(s.Design.Entity(s.Data.Entity).Layout.Table); table.Existing && !a.rebuilds && c.Goal.To == 1 {
			continue
		}
		return protocol.Refusal("baseline-early",
			fmt.Sprintf("nothing shows whether stage %s has run the rewrite %q of step %s, and after a baseline at step %d `up` would run it", c.Stage.Name, s.Data.ID, s.ID(), a.step.Number),
			fmt.Sprintf("look at some records of %s: if it has run, pass --to %d or a later step; if it has changed none, add --rewrites-pending", s.Data.Entity, s.Number))
	}
	return nil
}
