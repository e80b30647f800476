package job

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
)

// The codes of findings about a difference between two sides.
const (
	codeMissing = "item-missing"
	CodeDiffers = "item-differs"
	CodeExtra   = "item-extra"
)

const maxAttempts = 10

// hints follows up the mismatches of one partition. Scans are not snapshots, so
// nothing counts until a fresh read shows it.
type hints struct {
	*Pass
	changed, rejects atomic.Int64
}

func (h *hints) refuse(f design.Finding) {
	h.rejects.Add(1)
	h.Report(f)
}

// item looks again at an item that could not be transformed, or needs an update.
func (h *hints) item(ctx context.Context, k spill.Key) error {
	item, err := h.get(ctx, k)
	if item == nil {
		return err
	}
	x, err := h.examine(k.Table, item)
	switch {
	case x.update == nil:
	case x.update.Lazy:
		err = h.update(ctx, k.Table, item, x.update)
	case h.repair:
		h.changed.Add(1)
		err = h.update(ctx, k.Table, item, x.update)
	default:
		h.refuse(unfit(x.form, item, x.update, h.ItemKey(k.Table, item)))
	}
	if bad := badItem(err); bad != nil {
		h.refuse(bad.Finding(h.ItemKey(k.Table, item)))
		return nil
	}
	// If the item was mended after the scan, nothing else will look at its keys.
	for _, want := range x.wants {
		if err == nil && !h.inspect {
			err = h.slot(ctx, spill.Key{Table: want.Form.Table, Key: want.Key()}, []spill.Key{k})
		}
	}
	return err
}

// slot settles one key, which the scan saw these sources want.
func (h *hints) slot(ctx context.Context, key spill.Key, sources []spill.Key) error {
	for range maxAttempts {
		s, err := h.read(ctx, key, sources)
		if err != nil {
			return err
		}
		if sources = s.sources; !s.whole {
			continue
		}
		if done, err := h.judge(ctx, s); done || err != nil {
			return err
		}
	}
	h.refuse(h.busy(key))
	return nil
}

func (h *hints) busy(key spill.Key) design.Finding {
	return design.Finding{
		Code: "item-busy", Message: fmt.Sprintf("the item changed during each of %d attempts to settle it", maxAttempts),
		Fix: "run the command again", Keys: []design.ItemKey{h.ItemKey(key.Table, key.Key)},
	}
}

// judge acts on a key as it was at one moment, and reports whether that is the end of it.
func (h *hints) judge(ctx context.Context, s *slot) (done bool, err error) {
	for _, f := range s.faults {
		h.refuse(f)
	}
	switch {
	case len(s.faults) > 0:
		return true, nil
	case len(s.claims) > 1 || len(s.claims) == 1 && s.occupied:
		h.refuse(h.collision(s))
		return true, nil
	case h.inspect || s.occupied:
		return true, nil
	}
	finding, expired := h.difference(s)
	switch {
	case finding.Code == "":
		return true, nil
	case !h.repair:
		if !expired {
			h.refuse(finding)
		}
		return true, nil
	case !expired:
		h.changed.Add(1)
	}
	done, err = h.fix(ctx, s)
	if bad := badItem(err); bad != nil {
		h.refuse(bad.Finding(finding.Keys...))
		done, err = true, nil
	}
	return done, err
}

// difference describes what is wrong at a key that at most one source claims, if
// anything is. DynamoDB's expiry may explain it.
func (h *hints) difference(s *slot) (finding design.Finding, expired bool) {
	at, now := h.ItemKey(s.key.Table, s.key.Key), time.Now()
	if len(s.claims) == 0 {
		if s.holder == nil {
			return design.Finding{}, false
		}
		return design.Finding{
			Code: CodeExtra, Message: "the item is a copy of a record that does not exist, or has no copy at this key",
			Fix: "if the record should exist, write it through the store, since this item may be its only copy; if not, delete the item", Keys: []design.ItemKey{at, h.ItemKey(s.owner.Table, s.owner.Key)},
		}, s.holder.Form.Entity.Expired(s.item, now)
	}
	c := s.claims[0]
	source := h.ItemKey(c.key.Table, c.key.Key)
	if s.item == nil {
		return design.Finding{
			Code: codeMissing, Message: "there is no item at the first key, where the second should have a copy",
			Fix: rewriteIt, Keys: []design.ItemKey{at, source},
		}, c.want.Form.Entity.Expired(c.want.Item, now)
	}
	if names := h.Scope.Differences(c.want, s.item); names != nil {
		return differs(names, "the item that it is a copy of", at, source), false
	}
	return design.Finding{}, false
}

const rewriteIt = "decide what the record should be, and write that through the store or with `load`"

func differs(names []string, from string, keys ...design.ItemKey) design.Finding {
	return design.Finding{
		Code: CodeDiffers, Message: fmt.Sprintf("the item differs in %q from %s", names[:min(len(names), 10)], from),
		Fix: rewriteIt, Keys: keys,
	}
}

func (h *hints) collision(s *slot) design.Finding {
	var sources []design.ItemKey
	for _, c := range s.claims {
		sources = append(sources, h.ItemKey(c.key.Table, c.key.Key))
	}
	for _, k := range s.more {
		sources = append(sources, h.ItemKey(k.Table, k.Key))
	}
	f := Collision(h.ItemKey(s.key.Table, s.key.Key), sources)
	if len(sources) == 1 {
		f.Message = "a record needs the first key for a copy, and another record is stored there"
	}
	return f
}

// Collision is the finding that several sources claim one key.
func Collision(key design.ItemKey, sources []design.ItemKey) design.Finding {
	slices.SortFunc(sources, func(a, b design.ItemKey) int { return strings.Compare(a.String(), b.String()) })
	return design.Finding{
		Code: "key-collision", Message: fmt.Sprintf("%d records claim the first key", len(sources)),
		Fix:  "give all but one of them other key values, or delete one that is a duplicate; or, if they may share it, `abort` and supersede the step with a key that tells them apart",
		Keys: append([]design.ItemKey{key}, sources...),
	}
}

// IsDifference reports whether a finding is about two things that should agree,
// and not about a record that cannot be stored.
func IsDifference(f design.Finding) bool {
	return f.Code == codeMissing || f.Code == CodeDiffers || f.Code == CodeExtra
}
