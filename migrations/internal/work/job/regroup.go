package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// findParts notes what an item is in a split or a merge. Before the step, it only checks that
// the item can be taken.
func (x *examined) findParts(s *scope.Scope, m mode, item design.Item) (err error) {
	switch {
	case !s.Regroups():
	case m.precheck:
		_, err = s.Makes(x.form, item)
	default:
		x.part, x.parts, err = s.Parts(x.form, item)
	}
	return err
}

// noteParts adds to a comparison the part that an item is, or the parts that it calls for.
func (x *examined) noteParts(item design.Item, b *spill.Batch) {
	if x.part != nil {
		b.Found(x.part.Table, x.part.Image)
	}
	for _, want := range x.parts {
		b.Want(want.Table, want.Image, x.form.Table, item)
	}
}

// partState is the part at one key, and the part that its whole calls for, at one moment.
type partState struct {
	key, whole    spill.Key
	found, wanted *scope.Part // nil for none
	// wholeExists says that there is an item at whole.
	wholeExists bool
	// bad is the key that an error about an item is about.
	bad spill.Key
}

var errNoPart = errors.New("the key has nothing to do with a split or a merge")

// part follows up a suspect in a split or a merge. For any other, the error is errNoPart.
func (r *rechecker) part(ctx context.Context, suspect spill.Suspect) error {
	if !r.Scope.Regroups() || r.precheck {
		return errNoPart
	}
	for range maxAttempts {
		s, err := r.readPart(ctx, suspect)
		if bad := badItem(err); bad != nil {
			r.reject(bad.Finding(r.ItemKey(s.bad.Table, s.bad.Key)))
			return nil
		}
		if err != nil || s.found == nil && s.wanted == nil {
			return cmp.Or(err, errNoPart)
		}
		difference := r.partDifference(s)
		switch {
		case difference.Code == "":
			return nil
		case !r.repair:
			r.reject(difference)
			return nil
		}
		if done, err := r.mend(ctx, s, difference); done || err != nil {
			return err
		}
	}
	r.reject(r.busy(suspect.Target))
	return nil
}

// readPart reads a suspect together with its whole. Both are nil in the result if the key
// has nothing to do with a split or a merge.
func (j *Job) readPart(ctx context.Context, suspect spill.Suspect) (s partState, err error) {
	s.key, s.bad = suspect.Target, suspect.Target
	// All that can want a part's key is its whole, so any source of the scan is that.
	keys := append([]spill.Key{s.key}, suspect.Sources[:min(1, len(suspect.Sources))]...)
	if len(keys) > 1 && keys[1].Equal(s.key) {
		return s, nil
	}
	for {
		items, err := j.Together(ctx, keys)
		if err == nil {
			s.found, _, err = j.partsAt(s.key, items[0])
		}
		if err != nil {
			return s, err
		}
		if s.found != nil {
			if s.whole.Table, s.whole.Key, err = j.Scope.WholeOf(s.found); err != nil {
				return s, err
			}
			if len(keys) == 1 || !keys[1].Equal(s.whole) {
				keys = []spill.Key{s.key, s.whole}
				continue
			}
		}
		if len(keys) == 1 {
			return s, nil
		}
		s.whole, s.bad, s.wholeExists = keys[1], keys[1], items[1] != nil
		_, wanted, err := j.partsAt(s.whole, items[1])
		if i := slices.IndexFunc(wanted, func(p *scope.Part) bool { return s.key.Equal(spill.KeyOf(p.Table, p.Image)) }); i >= 0 {
			s.wanted = wanted[i]
		}
		return s, err
	}
}

func (j *Job) partsAt(key spill.Key, item design.Item) (found *scope.Part, wanted []*scope.Part, err error) {
	if item == nil {
		return nil, nil, nil
	}
	form, err := j.Scope.Codec.Identify(key.Table.Name, item)
	if err != nil {
		return nil, nil, err
	}
	return j.Scope.Parts(form, item)
}

// partDifference describes how a part and its whole differ. The finding has no code if they agree.
func (j *Job) partDifference(s partState) design.Finding {
	f := design.Finding{Keys: []design.ItemKey{j.ItemKey(s.key.Table, s.key.Key), j.ItemKey(s.whole.Table, s.whole.Key)}, Fix: rewriteIt}
	switch {
	case s.found == nil:
		f.Code, f.Message = scope.CodeMissing, fmt.Sprintf("there is no %s at the first key, where the record at the second has that part", s.wanted.Entity)
	case s.wanted == nil:
		f.Code, f.Message = scope.CodeExtra, fmt.Sprintf("the %s at the first key is no part of a record at the second", s.found.Entity)
	default:
		if names := s.found.Differing(s.wanted); names != nil {
			return differs(names, "the record that it is a part of", f.Keys...)
		}
	}
	return f
}

// mend has the engine make the new side agree with the old, as a store's write would. It
// returns false if the part must be read again.
func (r *rechecker) mend(ctx context.Context, s partState, difference design.Finding) (done bool, err error) {
	// If the sides have been equal, no store removed this record, and the new side has its last copy.
	if r.onlyOnNewSide(s) && r.open.Bypassed && !r.MayDelete {
		difference.Code, difference.Message = scope.CodeDeletes, difference.Message+", so the repair would delete the last copy of a record"
		difference.Fix = "find out what removed it from the old side, and write it again through the store; only if it was meant to go, run `up --accept-loss`"
		return true, design.Findings{difference} // An error, so that the ledger goes on saying that the sides were equal.
	}
	r.tally.Changed = 1
	switch err = r.engine.Mend(ctx, cmp.Or(s.found, s.wanted).Record); {
	case err == nil:
		r.Counts.Written.Add(1)
	case errors.Is(err, engine.ErrBusy), errors.Is(err, engine.ErrUnknownOutcome) && ctx.Err() == nil:
		return false, nil
	case badItem(err) != nil:
		r.reject(badItem(err).Finding(difference.Keys...))
	case errors.Is(err, engine.ErrTaken):
		r.reject(design.Finding{Code: "key-collision", Message: err.Error(), Fix: "give one of the two records other key values", Keys: difference.Keys})
	case engine.Refused(err), errors.Is(err, engine.ErrInvalid):
		r.reject(design.Finding{Code: "item-refused", Message: err.Error(), Fix: "correct or delete the item", Keys: difference.Keys})
	default:
		return false, err
	}
	return true, nil
}

// onlyOnNewSide reports whether the old side's record is gone.
func (j *Job) onlyOnNewSide(s partState) bool {
	if s.found == nil {
		return s.wanted != nil && j.Scope.Merges(s.wanted)
	}
	return !s.wholeExists && !j.Scope.Merges(s.found)
}

// checkUndoParts refuses an abort that would delete the last copy of a record, as far as a
// sample of a table's new side shows. Stores must have written both sides since those were equal.
func (j *Job) checkUndoParts(ctx context.Context, t *design.Table, accept string) error {
	if !j.Scope.Regroups() {
		return nil
	}
	var suspects []spill.Suspect
	err := j.sample(ctx, t, j.Scope.NewSide, func(f *codec.Form, item design.Item) {
		// An item that does not fit the function cannot be judged.
		if found, wanted, _ := j.Scope.Parts(f, item); found != nil {
			suspects = append(suspects, spill.Suspect{Target: spill.KeyOf(t, item)})
		} else if wanted != nil {
			suspects = append(suspects, spill.Suspect{Target: spill.KeyOf(wanted[0].Table, wanted[0].Image), Sources: []spill.Key{spill.KeyOf(t, item)}})
		}
	})
	var keys []design.ItemKey
	for i := 0; err == nil && i < len(suspects); i++ {
		var s partState
		if s, err = j.readPart(ctx, suspects[i]); badItem(err) != nil {
			err = nil
		} else if err == nil && j.onlyOnNewSide(s) {
			keys = append(keys, j.ItemKey(s.key.Table, s.key.Key))
		}
	}
	if err != nil || keys == nil {
		return err
	}
	return j.deletion("the abort", t, 100*len(keys)/len(suspects), keys, accept)
}
