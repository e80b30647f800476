package tables

import (
	"context"
	"fmt"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// expiryCooldown is how long DynamoDB refuses a second change of a table's time to live.
// The extra minute allows for the Date of a reply being rounded, and from any server.
const expiryCooldown = time.Hour + time.Minute

// noteExpiry records when each table was first seen with the time to live that the
// survey's step gave it. The time is DynamoDB's, so any machine can wait out the rest.
func (c *Tables) noteExpiry(ctx context.Context, t *survey) error {
	for table, live := range t.owned() {
		before := ""
		if was := t.before.Table(table.Name); was != nil && t.route.Version > 0 {
			before = was.Expiry
		}
		if before == table.Expiry || live.Expiry != table.Expiry {
			continue
		}
		last, err := c.Ledger.ExpiryChange(ctx, live.Name)
		if err == nil && (last == nil || last.Attribute != live.Expiry) {
			err = c.Ledger.PutExpiryChange(ctx, live.Name, ledger.ExpiryChange{Attribute: live.Expiry, At: live.Seen})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cooldown says why DynamoDB would refuse the step's change to a time to live now, and
// for how long if that is known. The reason is empty if it would not.
func (c *Tables) cooldown(ctx context.Context, s *survey) (reason string, left time.Duration, err error) {
	for t, live := range s.owned() {
		if live.Expiry == t.Expiry {
			continue
		}
		last, err := c.Ledger.ExpiryChange(ctx, live.Name)
		if err != nil {
			return "", 0, err
		}
		if last != nil && last.At.Add(expiryCooldown).After(live.Seen) {
			until := last.At.Add(expiryCooldown)
			return fmt.Sprintf("DynamoDB allows one change an hour to the time to live of %s, so the next must wait until %s",
				live.Name, until.UTC().Format(time.RFC3339)), until.Sub(live.Seen), nil
		}
		if live.ExpiryChanging {
			return "DynamoDB is still applying the last change to the time to live of " + live.Name, 0, nil
		}
	}
	return "", 0, nil
}
