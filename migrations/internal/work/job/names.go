package job

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// During a rename, some foreign writers know only the attribute's old name, and some only the new.
// When an item's two names disagree, the item does not show which is newer, but the stream record
// of the write usually does. If that does not either, the mirror overwrites neither and reports it.

// newer says which name of a pair holds the value that a writer meant.
type newer int

const (
	unknown newer = iota
	oldName
	newName
)

// note is what the stream last showed of one renamed attribute of one item. Its values are hashes,
// of the old name's value and then the new's.
type note struct {
	values [2]uint64
	newer  newer
	// replaced holds the value that a repair last overwrote under each name. A writer that puts
	// back a whole item, which it read earlier, restores that value without meaning to.
	replaced [2]uint64
}

// maxNotes is more records than a mirror handles at once, so a note lasts until the repair that
// needs it.
const maxNotes = 100_000

// Names remembers which name of each renamed attribute was written last. The zero
// value is ready, and safe for concurrent use.
type Names struct {
	// TrustOld makes the old name win where the stream does not tell.
	TrustOld atomic.Bool

	mu             sync.Mutex
	recent, former map[string]note
}

func (n *Names) get(id string) (note, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if found, ok := n.recent[id]; ok {
		return found, true
	}
	found, ok := n.former[id]
	return found, ok
}

func (n *Names) set(id string, to note) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.recent == nil || len(n.recent) >= maxNotes {
		n.recent, n.former = map[string]note{}, n.recent
	}
	n.recent[id] = to
}

func noteID(f *codec.Form, p scope.Pair, item design.Item) string {
	return string(f.Table.AppendKey([]byte(f.Table.Name+" "+p.New+" "), item))
}

func hashes(p scope.Pair, item design.Item) [2]uint64 {
	return [2]uint64{xxh3.Hash(ddb.AppendValue(nil, item[p.Old])), xxh3.Hash(ddb.AppendValue(nil, item[p.New]))}
}

// disagree reports whether copying the old name would overwrite a value under the new.
func (j *Job) disagree(f *codec.Form, p scope.Pair, item design.Item) bool {
	if item[p.New] == nil {
		return false
	}
	if old, err := j.Scope.Back(f, p, item[p.New]); err == nil && ddb.Equal(old, item[p.Old]) {
		return false
	}
	update, err := j.Scope.Rewrite(f, item)
	return err != nil || update != nil && slices.Contains(update.Attributes, p.New)
}

// disputed returns the pairs of an item that disagree.
func (j *Job) disputed(f *codec.Form, item design.Item) (pairs []scope.Pair) {
	for _, p := range j.Scope.Pairs(f) {
		if j.disagree(f, p, item) {
			pairs = append(pairs, p)
		}
	}
	return pairs
}

// Note learns from a change to an item which of its names were written. It must be given one item's
// changes in order.
func (j *Job) Note(names *Names, t *design.Table, before, after design.Item) {
	f, err := j.Scope.Codec.Identify(t.Name, after)
	if err != nil {
		return // The item is gone, or it is reported as a flagged suspect.
	}
	for _, p := range j.Scope.Pairs(f) {
		id, was, now := noteID(f, p, after), hashes(p, before), hashes(p, after)
		last, known := names.get(id)
		next := note{values: now, replaced: last.replaced}
		if last.values != was {
			last.newer = unknown
		}
		switch disagreed := j.disagree(f, p, before); {
		case j.disagree(f, p, after):
			next.newer = last.judge(p, before, after, disagreed)
		case disagreed && was[0] == now[0]:
			next.replaced[1] = was[1]
		// While the old name is the newer, no repair overwrites it: a writer has changed it back.
		case disagreed && was[1] == now[1] && before[p.Old] != nil && last.newer != oldName:
			next.replaced[0] = was[0]
		case !known:
			continue
		}
		names.set(id, next)
	}
}

// judge returns which name a writer meant, for a write that left the two disagreeing.
func (last note) judge(p scope.Pair, before, after design.Item, disagreed bool) newer {
	was, now := hashes(p, before), hashes(p, after)
	setOld := after[p.Old] != nil && now[0] != was[0] && now[0] != last.replaced[0]
	setNew := now[1] != was[1] && now[1] != last.replaced[1]
	switch {
	case was == now:
		return last.newer
	case setOld && setNew:
		return unknown
	case setOld:
		return oldName
	case setNew, after[p.Old] == nil && was[1] != now[1]:
		return newName
	case after[p.Old] != nil:
		return unknown
	}
	// The old name has gone, and the new one is as it was. Either a writer removed the
	// old name, or one that knows only the new name put the item.
	others := maps.Clone(before)
	delete(others, p.Old)
	if last.newer == newName || !disagreed && !p.Optional && !ddb.EqualItems(others, after) {
		return newName
	}
	return unknown
}

// reconcile returns the update that gives both names of each disputed pair the newer value. It
// returns nil if the item has changed since the last stream record, because another is then still
// to come. The error is a [*design.ItemError].
func (j *Job) reconcile(seen *Names, f *codec.Form, item design.Item, pairs []scope.Pair) (*scope.Update, error) {
	meant := maps.Clone(item)
	var names, adopted []string
	for _, p := range pairs {
		last, known := seen.get(noteID(f, p, item))
		switch {
		case known && last.values != hashes(p, item):
			return nil, nil
		case last.newer == newName:
			old, err := j.Scope.Back(f, p, item[p.New])
			if adopted = append(adopted, p.New); err == nil { // Otherwise the two still differ below.
				meant[p.Old] = old
			}
		case last.newer == unknown && !seen.TrustOld.Load():
			return nil, namesDisagree(p.New, fmt.Sprintf("%q and its old name %q differ, and the stream does not show which a writer meant", p.New, p.Old))
		}
		names = append(names, p.Old, p.New)
	}
	record, err := j.Scope.Record(f, meant)
	if err != nil {
		return nil, err
	}
	u := &scope.Update{Inputs: slices.Concat(names, f.Attributes(f.Entity.PathFields()))}
	if u.Want, err = f.Encode(record); err != nil {
		return nil, err
	}
	for _, name := range adopted {
		if ddb.Equal(u.Want[name], item[name]) && ddb.EqualItems(f.Table.Key(u.Want), f.Table.Key(item)) {
			continue
		}
		if seen.TrustOld.Load() {
			return j.Scope.Rewrite(f, item)
		}
		return nil, namesDisagree(name, fmt.Sprintf("%q was given a value that its old name cannot hold in this item", name))
	}
	if outputs, _ := j.Scope.Rewrite(f, meant); outputs != nil { // Its error would have been that of Encode.
		names, u.Inputs = append(names, outputs.Attributes...), append(u.Inputs, outputs.Inputs...)
	}
	if adopted != nil { // The earlier design's index keys may hold the value too.
		for _, path := range f.Copy.Paths {
			for _, t := range path.Templates() {
				names = append(names, t.Attribute)
			}
		}
	}
	u.Attributes = slices.DeleteFunc(distinct(names), func(name string) bool { return ddb.Equal(u.Want[name], item[name]) })
	u.Inputs = distinct(u.Inputs)
	return u, nil
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func namesDisagree(name, message string) error {
	return &design.ItemError{
		Code: scope.CodeNames, Field: name, Message: message + "; the mirror has overwritten neither",
		Fix: "write the right value under both names, or remove both; or run `up --accept-loss`, which gives every such item the value of its old name",
	}
}
