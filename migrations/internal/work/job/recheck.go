package job

import (
	"context"
	"errors"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
)

// maxAttempts is how often a key that keeps changing is read again, before it is reported as busy.
const maxAttempts = 10

// recheck follows up one suspect while stores write both sides. Scans are not snapshots, so a
// suspect is a difference only once a fresh read confirms it.
func (j *Job) recheck(ctx context.Context, suspect spill.Suspect) (tally Tally, err error) {
	r := &rechecker{Job: j, mode: j.mode()}
	if suspect.Flagged {
		err = r.item(ctx, suspect.Target)
	} else if err = r.part(ctx, suspect); errors.Is(err, errNoPart) {
		err = r.key(ctx, suspect.Target, suspect.Sources)
	}
	return r.tally, err
}

// rechecker is one call of recheck.
type rechecker struct {
	*Job
	mode
	tally Tally
}

func (r *rechecker) reject(f design.Finding) {
	r.tally.Rejects++
	r.Report(f)
}

// item reads again an item that could not be transformed, or that needed an update in place.
func (r *rechecker) item(ctx context.Context, k spill.Key) error {
	item, err := r.get(ctx, k)
	if item == nil {
		return err
	}
	x, err := r.examine(r.mode, k.Table, item)
	switch {
	case x.update == nil:
	case x.update.Lazy:
		err = r.update(ctx, k.Table, item, x.update)
	case r.repair:
		r.tally.Changed++
		err = r.update(ctx, k.Table, item, x.update)
	default:
		r.reject(unfit(x.form, item, x.update, r.ItemKey(k.Table, item)))
	}
	if bad := badItem(err); bad != nil {
		r.reject(bad.Finding(r.ItemKey(k.Table, item)))
		return nil
	}
	// If the item was corrected after the scan, nothing else will check the items derived from it.
	for _, want := range x.wants {
		if err == nil && !r.precheck {
			err = r.key(ctx, keyOf(want), []spill.Key{k})
		}
	}
	return err
}

// key reads again a key, together with the sources that the scan saw wanting it.
func (r *rechecker) key(ctx context.Context, key spill.Key, sources []spill.Key) error {
	for range maxAttempts {
		s, err := r.readKey(ctx, r.mode, key, sources, r.Together)
		if err != nil {
			return err
		}
		if sources = s.sources; !s.complete {
			continue
		}
		if done, err := r.act(ctx, s); done || err != nil {
			return err
		}
	}
	r.reject(r.busy(key))
	return nil
}

// act reports or repairs what is wrong at a key. It returns false if the key must be read again.
func (r *rechecker) act(ctx context.Context, s *keyState) (done bool, err error) {
	for _, f := range s.faults {
		r.reject(f)
	}
	switch {
	case len(s.faults) > 0:
		return true, nil
	case s.collides():
		r.reject(r.collision(s))
		return true, nil
	case r.precheck || s.occupied:
		return true, nil
	}
	finding, expired := r.difference(s)
	switch {
	case finding.Code == "":
		return true, nil
	case !r.repair:
		if !expired {
			r.reject(finding)
		}
		return true, nil
	case !expired:
		r.tally.Changed++
	}
	done, err = r.repairKey(ctx, s)
	if bad := badItem(err); bad != nil {
		r.reject(bad.Finding(finding.Keys...))
		done, err = true, nil
	}
	return done, err
}
