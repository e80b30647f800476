package job

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// checkDeletes refuses a repair that would delete a large part of the new side, before it writes
// anything. A repair takes the old side as the truth. If that side was emptied by mistake, the
// items that the repair would delete are the only copy.
func (p *Comparison) checkDeletes(ctx context.Context) error {
	// A mirror's first comparison deletes too, whether it goes forward or back.
	if !p.mode().repair && p.open.Phase != ledger.Follow || p.MayDelete {
		return nil
	}
	joined := p.Scope.Tables(p.Scope.Joined)
	census, err := p.files.Census(ctx, names(joined), names(p.tables())...)
	if err != nil {
		return err
	}
	for _, t := range joined {
		c := census[t.Name]
		if !tooMany(c, c.Unwanted, c.Unwanted, p.open.Bypassed) {
			continue
		}
		keys, records, err := p.confirmOrphans(ctx, c.Orphans)
		if err != nil {
			return err
		}
		if deletes := c.Unwanted * len(keys) / len(c.Orphans); tooMany(c, deletes, records, p.open.Bypassed) {
			return p.deletion("the repair", t, 100*deletes/c.Found, keys, "`up --accept-loss`")
		}
	}
	return nil
}

// sample calls see for the first items of a table whose form passes the test. An abort may be
// urgent, so it reads only a few pages.
func (j *Job) sample(ctx context.Context, t *design.Table, test func(*codec.Form) bool, see func(*codec.Form, design.Item)) error {
	const mostPages, mostItems = 8, 100
	pages := dynamodb.NewScanPaginator(j.Pacer.Client(), &dynamodb.ScanInput{TableName: new(j.Physical(t))})
	for n, seen := 0, 0; n < mostPages && seen < mostItems && pages.HasMorePages(); n++ {
		page, err := pages.NextPage(pace.Until(ctx, j.Stop))
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			if f, err := j.Scope.Codec.Identify(t.Name, item); err == nil && test(f) && seen < mostItems {
				seen++
				see(f, item)
			}
		}
	}
	return nil
}

// CheckNames refuses to go on if many items hold a renamed attribute only under its new name,
// because both a repair and an abort would remove that value. Call it only if stores have written
// both names ever since they were equal. accept is the command with which the user can go on
// anyway.
func (j *Job) CheckNames(ctx context.Context, accept string) error {
	renames := func(f *codec.Form) bool { return len(j.Scope.Pairs(f)) > 0 }
	for _, t := range j.Scope.Tables(renames) {
		var found int
		var keys []design.ItemKey
		var lone scope.Pair
		err := j.sample(ctx, t, renames, func(f *codec.Form, item design.Item) {
			found++
			for _, p := range j.disputed(f, item) {
				if item[p.Old] == nil {
					keys, lone = append(keys, j.ItemKey(t, t.Key(item))), p
					break
				}
			}
		})
		if err != nil {
			return err
		}
		if tooMany(&spill.Census{Found: found, Wanted: found - len(keys)}, len(keys), len(keys), true) {
			return design.Findings{{
				Code: scope.CodeDeletes, Keys: keys,
				Message: fmt.Sprintf("about %d%% of the items of step %d in %s have lost an old name such as %q, so going on would delete the last copy of its value, in %q; nothing was deleted",
					100*len(keys)/found, j.open.Step, j.Physical(t), lone.Old, lone.New),
				Fix: "stop what removes the old name, write each value under it again, and repeat this command; only if the values were meant to go, run " + accept,
			}}
		}
	}
	return nil
}

// CheckUndo refuses an abort whose cleanup would delete many items that the old side no longer has.
// Call it only if stores have written both sides ever since they were equal.
func (j *Job) CheckUndo(ctx context.Context, tables []*design.Table) error {
	const accept = "`abort --accept-loss`"
	for _, t := range tables {
		if err := j.checkUndoParts(ctx, t, accept); err != nil {
			return err
		}
		var sample []spill.Key
		err := j.sample(ctx, t, j.Scope.Joined, func(_ *codec.Form, item design.Item) {
			sample = append(sample, spill.KeyOf(t, item))
		})
		if err != nil {
			return err
		}
		keys, records, err := j.confirmOrphans(ctx, sample)
		if err != nil {
			return err
		}
		if tooMany(&spill.Census{Found: len(sample), Wanted: len(sample) - len(keys)}, len(keys), records, true) {
			return j.deletion("the abort", t, 100*len(keys)/len(sample), keys, accept)
		}
	}
	return j.CheckNames(ctx, accept)
}

func (j *Job) deletion(what string, t *design.Table, percent int, keys []design.ItemKey, accept string) design.Findings {
	if j.open.Back {
		return design.Findings{{
			Code: scope.CodeDeletes, Keys: keys,
			Message: fmt.Sprintf("the records of about %d%% of the items that step %d left in %s are gone from the new side, so going back would delete their last copy; nothing was deleted",
				percent, j.open.Step, j.Physical(t)),
			Fix: "find out what removed those records: if it was a mistake, `load` them from a scan of that table, which has them as they were at the cutover; only if they were meant to go, run `cutover --back --accept-loss`",
		}}
	}
	return design.Findings{{
		Code: scope.CodeDeletes, Keys: keys,
		Message: fmt.Sprintf("the records of about %d%% of the items of step %d in %s are gone from the old side, so %s would delete their last copy; nothing was deleted",
			percent, j.open.Step, j.Physical(t), what),
		Fix: fmt.Sprintf("find out what removed those records: if it was a mistake, `baseline --to %d` makes stores use the new side; only if they were meant to go, run %s", j.open.Step, accept),
	}}
}

// tooMany reports whether deleting this many items, which belong to this many records, needs the
// user's consent. wereEqual says that an earlier comparison found the sides equal.
func tooMany(c *spill.Census, deletes, records int, wereEqual bool) bool {
	switch {
	case wereEqual: // Stores have written both sides since, so none of them removed these records.
		return records >= 3 && deletes > c.Found/10 || records >= 2 && deletes > c.Found/3 || records > 0 && c.Wanted == 0
	case c.Wanted == 0:
		return records >= 2
	}
	// It is normal for stores to delete records while the bulk copy runs. A queue may even replace
	// all of its records meanwhile. So the old side must also have shrunk.
	return records >= 20 && min(deletes, c.Found-c.Wanted) > c.Found/2
}

// confirmOrphans reads each key again with its source, because scans are not snapshots. It returns
// the items that a repair would really delete, and the number of their records.
func (j *Job) confirmOrphans(ctx context.Context, orphans []spill.Key) (keys []design.ItemKey, records int, _ error) {
	ctx, owners := pace.Until(ctx, j.Stop), map[string]bool{}
	for _, key := range orphans {
		s, err := j.readKey(ctx, mode{}, key, nil, j.Together)
		if err == nil && !s.complete {
			s, err = j.readKey(ctx, mode{}, key, s.sources, j.Together)
		}
		if err != nil {
			return nil, 0, err
		}
		if s.complete && s.holder != nil && s.ownerItem == nil && len(s.claims) == 0 && !s.holder.Form.Entity.Expired(s.item, time.Now()) {
			keys, owners[j.ItemKey(s.owner.Table, s.owner.Key).String()] = append(keys, j.ItemKey(key.Table, key.Key)), true
		}
	}
	return keys, len(owners), nil
}

func names(tables []*design.Table) []string {
	var all []string
	for _, t := range tables {
		all = append(all, t.Name)
	}
	return all
}
