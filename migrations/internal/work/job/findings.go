package job

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// difference describes what is wrong at a key that at most one source claims. The finding has no
// code if nothing is. expired says that DynamoDB's time to live may explain it.
func (j *Job) difference(s *keyState) (finding design.Finding, expired bool) {
	at, now := j.ItemKey(s.key.Table, s.key.Key), time.Now()
	if len(s.claims) == 0 {
		if s.holder == nil {
			return design.Finding{}, false
		}
		return design.Finding{
			Code: scope.CodeExtra, Message: "the item is a copy of a record that does not exist, or has no copy at this key",
			Fix: "if the record should exist, write it through the store, since this item may be its only copy; if not, delete the item", Keys: []design.ItemKey{at, j.ItemKey(s.owner.Table, s.owner.Key)},
		}, s.holder.Form.Entity.Expired(s.item, now)
	}
	c := s.claims[0]
	source := j.ItemKey(c.key.Table, c.key.Key)
	if s.item == nil {
		return design.Finding{
			Code: scope.CodeMissing, Message: "there is no item at the first key, where the second should have a copy",
			Fix: rewriteIt, Keys: []design.ItemKey{at, source},
		}, c.want.Form.Entity.Expired(c.want.Item, now)
	}
	if names := j.Scope.Differences(c.want, s.item); names != nil {
		return differs(names, "the item that it is a copy of", at, source), false
	}
	return design.Finding{}, false
}

const rewriteIt = "decide what the record should be, and write that through the store or with `load`"

func differs(names []string, from string, keys ...design.ItemKey) design.Finding {
	return design.Finding{
		Code: scope.CodeDiffers, Message: fmt.Sprintf("the item differs in %q from %s", names[:min(len(names), 10)], from),
		Fix: rewriteIt, Keys: keys,
	}
}

func (j *Job) collision(s *keyState) design.Finding {
	var sources []design.ItemKey
	for _, k := range s.claimants() {
		sources = append(sources, j.ItemKey(k.Table, k.Key))
	}
	f := Collision(j.ItemKey(s.key.Table, s.key.Key), sources)
	if len(sources) == 1 {
		f.Message = "a record needs the first key for a copy, and another record is stored there"
	}
	return f
}

// Collision is the finding that several sources claim one key.
func Collision(key design.ItemKey, sources []design.ItemKey) design.Finding {
	slices.SortFunc(sources, func(a, b design.ItemKey) int { return strings.Compare(a.String(), b.String()) })
	return design.Finding{
		Code: "key-collision", Message: fmt.Sprintf("%d records would have the same key: the first key is that one, and the others are theirs now", len(sources)),
		Fix:  "give all but one of them other key values, or delete one that is a duplicate; or, if they may share it, `abort` and supersede the step with a key that tells them apart",
		Keys: append([]design.ItemKey{key}, sources...),
	}
}

func (j *Job) busy(key spill.Key) design.Finding {
	return design.Finding{
		Code: "item-busy", Message: fmt.Sprintf("the item changed during each of %d attempts to check it", maxAttempts),
		Fix: "run the command again", Keys: []design.ItemKey{j.ItemKey(key.Table, key.Key)},
	}
}

// unfit describes how an item differs from what its own record would be stored as.
func unfit(f *codec.Form, item design.Item, u *scope.Update, key design.ItemKey) design.Finding {
	finding := differs(u.Attributes, "what its other attributes call for", key)
	var faults []string
	for _, p := range f.Copy.Paths {
		if fault := pathFault(&p, item, u); fault != "" {
			faults = append(faults, fault)
		}
	}
	if faults != nil {
		finding.Message += ": " + strings.Join(faults, "; ")
		finding.Fix = "correct the item or, if it is right, the declaration of " + f.Entity.ID
	}
	return finding
}

// pathFault explains the differences in a path's key attributes, if there are any.
func pathFault(p *design.Path, item design.Item, u *scope.Update) string {
	var keys []string
	lacking, unwanted := true, true
	for _, t := range p.Templates() {
		if slices.Contains(u.Attributes, t.Attribute) {
			keys = append(keys, fmt.Sprintf("%q = %s", t.Attribute, t))
			lacking, unwanted = lacking && item[t.Attribute] == nil, unwanted && u.Want[t.Attribute] == nil
		}
	}
	switch all := strings.Join(keys, " and "); {
	case keys == nil:
		return ""
	case lacking:
		return fmt.Sprintf("it is missing from the index %s, where it needs %s", p.Index, all)
	case unwanted:
		return fmt.Sprintf("it has keys of the index %s, and not the fields of a record that belongs there", p.Index)
	default:
		return "it should have " + all
	}
}
