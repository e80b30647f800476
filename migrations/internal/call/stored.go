package call

import (
	"context"
	"errors"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// Route reads the route. That of a stage with no design has version 0.
func (c *Call) Route(ctx context.Context) (ledger.Route, error) {
	route, err := c.Ledger.Route(ctx)
	if errors.Is(err, ledger.ErrNoRoute) {
		return route, nil
	}
	return route, err
}

// Stored reads all that the protocol needs of the ledger. It leaves out a design that is
// lost, which the command's check of the ledger then reports.
func (c *Call) Stored(ctx context.Context) (s protocol.Stored, err error) {
	if s.Route, err = c.Route(ctx); err != nil {
		return s, err
	}
	s.Route.Unchecked = s.Route.Unchecked || mayHaveDroppedUnchecked(s.Route)
	s.Designs = map[string]*design.Design{}
	err = Together(func() (err error) {
		s.Records, err = c.Ledger.Steps(ctx)
		return err
	}, func() error {
		for _, checksum := range s.Route.Designs() {
			if d, err := c.Ledger.Design(ctx, checksum); err == nil {
				s.Designs[checksum] = d
			} else if !errors.Is(err, ledger.ErrDesignLost) {
				return err
			}
		}
		return nil
	})
	return s, err
}

// mayHaveDroppedUnchecked reports whether the first release wrote a route under which a write of a copy or a
// cleanup may be on its way. That release stores no TableIDs. After a cutover, the step has waited for such writes.
func mayHaveDroppedUnchecked(r ledger.Route) bool {
	justCutOver := r.Last != nil && r.Open == nil && r.Aborted == 0
	return len(r.TableIDs) == 0 && r.Changed != 0 && !justCutOver
}
