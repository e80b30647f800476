package dump

import (
	"context"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
)

// Each is [Source.Scan] for a load: it yields the records one at a time, until yield returns false.
// An item that is no record is yielded as [design.Findings]. That omits its key, which is not masked.
func (s *Source) Each(ctx context.Context, yield func(itemfile.Record, error) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type part struct {
		records []itemfile.Record
		fault   error
	}
	parts := make(chan part)
	var err error
	go func() {
		defer close(parts)
		err = s.Scan(ctx, func(_ context.Context, records []itemfile.Record) error {
			parts <- part{records: records}
			return nil
		}, func(f design.Finding) {
			f.Keys, f.Fix = nil, "`migrate verify --stage "+s.config.Stage.Name+"` names the item; "+f.Fix
			parts <- part{records: make([]itemfile.Record, 1), fault: design.Findings{f}}
		})
	}()
	wanted := true
	for p := range parts { // This goes on after the caller has stopped, so that the scan can end.
		for _, record := range p.records {
			record.Place.File = "stage " + s.config.Stage.Name
			if wanted = wanted && yield(record, p.fault); !wanted {
				cancel()
			}
		}
	}
	if !wanted {
		return nil
	}
	return err
}
