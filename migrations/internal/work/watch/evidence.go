package watch

import (
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
)

// apart is the most by which the times of one transaction's stream records may differ. Values that
// the new side held only longer before a change do not explain it.
const apart = 30 * time.Second

// About how much memory a suspect and a change take, apart from their keys and names.
const suspectBytes, changeBytes, nameBytes = 900, 64, 16

// present is the time of evidence that comes from a fresh read.
const present = math.MaxInt64

// suspects holds the changes to old sides, until evidence from the new sides explains them. It
// makes no request, and is safe for concurrent use.
type suspects struct {
	*Watch
	entities map[*codec.EntityCodec]bool
	since    time.Time
	look     Look
	// regroupings holds the [codec.Group] of each entity that is in one.
	regroupings sync.Map

	mu    sync.Mutex
	byKey map[string]*suspect
	bytes int
}

// suspect is a key of an old side, with its changes that are not yet explained.
type suspect struct {
	id     string
	entity *codec.EntityCodec
	table  *design.Table
	// newKey is where the new side should have the record that was last at key. It is nil if that
	// record makes no key.
	key, newKey design.Item
	changes     []change
}

// change says that some attributes of an item were given values, or were removed.
type change struct {
	names []string
	hash  uint64
	// from is the earliest time of evidence that can explain the change, in Unix seconds.
	from int64
}

func keyID(t *design.Table, item design.Item) string {
	return string(t.AppendKey([]byte(t.Name), item))
}

func hashOf(item design.Item, names []string) uint64 {
	var values []byte
	for _, name := range names {
		values = ddb.AppendValue(append(values, 0), item[name])
	}
	return xxh3.Hash(values)
}

// place returns an image with its form. It is zero unless the form is of a watched
// entity, and passes the test.
func (ss *suspects) place(t *design.Table, item design.Item, test func(*codec.Form) bool) codec.Placed {
	if item != nil {
		if f, err := ss.Codec.Identify(t.Name, item); err == nil && ss.entities[f.Entity] && test(f) {
			return codec.Placed{Form: f, Item: item}
		}
	}
	return codec.Placed{}
}

func oldSide(f *codec.Form) bool { return f.Layout == f.Entity.Shadow }
func newSide(f *codec.Form) bool { return f.Layout == &f.Entity.Layout }
func isRead(f *codec.Form) bool  { return newSide(f) && f.Primary }

// noteChanges notes the changes in a page of an old side's stream that need explaining.
func (ss *suspects) noteChanges(t *design.Table, page []stream.Record) {
	for _, r := range page {
		if r.At.Before(ss.since.Add(-stream.Rounding)) {
			continue
		}
		was, now := ss.place(t, r.Old, oldSide), ss.place(t, r.New, oldSide)
		from := r.At.Add(-apart).Unix()
		ss.noteParts(t, r, from)
		expired := func(p codec.Placed) bool {
			return p.Form == nil || p.Form.Entity.Expired(p.Item, r.At.Add(stream.Rounding))
		}
		switch kept := ss.place(t, r.New, newSide); {
		case kept.Form != nil:
			// A new side's item, which may have taken an old item's key. What needs explaining here
			// is a write to an old name. This same stream shows the values that it overwrote, so
			// only a fresh read counts as evidence.
			ss.note(kept, kept.Item, ss.strayNames(kept.Form.Entity, r), present)
		case expired(was) && expired(now):
		case now.Form != nil:
			ss.note(now, now.Item, ss.changedNames(was.Item, now.Item), from)
		case ss.look != Cleaned || ss.Target.Table(t.Name) == nil: // Otherwise it is the cleanup's.
			ss.note(was, nil, []string{t.Partition.Name}, from)
		}
	}
}

// changedNames returns the attributes that a write changed. A store marks an old item that it finds
// changed by someone else, and nothing explains that mark, so it is reported. But after the first
// look some stores may have stopped writing the old side, and the others then mark items that are
// only stale, so the mark is ignored.
func (ss *suspects) changedNames(was, now design.Item) (names []string) {
	for name := range was {
		if now[name] == nil {
			names = append(names, name)
		}
	}
	for name, v := range now {
		if !ddb.Equal(was[name], v) {
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == codec.BypassMark && ss.look != Verified })
}

// strayNames returns the old names under which a write put a value that the new name lacks. A store
// never does that, though it may remove an old name or leave it stale, even as it moves the item.
func (ss *suspects) strayNames(e *codec.EntityCodec, r stream.Record) (names []string) {
	for _, f := range e.Fields {
		v := r.New[f.Alias]
		if v != nil && !ddb.Equal(v, r.New[f.Name]) && (r.New[f.Name] == nil || r.Old != nil && !ddb.Equal(v, r.Old[f.Alias])) {
			names = append(names, f.Alias)
		}
	}
	for _, f := range e.Fills {
		if f.Kind != design.Converted {
			continue
		}
		if old := e.Current(f.Inputs[0]); r.New[old] != nil && !ddb.Equal(r.New[old], r.Old[old]) && !ss.Transforms.InStep(e.Entity, f, r.New) {
			names = append(names, old)
		}
	}
	return names
}

// note records a change: the key of p came to hold item, in these attributes. A nil item is a
// delete.
func (ss *suspects) note(p codec.Placed, item design.Item, names []string, from int64) {
	if len(names) == 0 {
		return
	}
	e, t := p.Form.Entity, p.Form.Table
	names = append(names, t.Partition.Name) // This tells an item without them from a deleted one.
	var newKey design.Item
	if records := ss.records(p); records != nil {
		newKey, _ = e.Forms[0].Key(records[len(records)-1]) // Without one, there is nothing to read.
	}
	ss.add(&suspect{id: keyID(t, p.Item), entity: e, table: t, key: t.Key(p.Item), newKey: newKey}, change{names, hashOf(item, names), from})
}

// add records a change of a suspect, which may be known already.
func (ss *suspects) add(latest *suspect, c change) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byKey[latest.id]
	if s == nil {
		s = latest
		ss.byKey[s.id], ss.bytes = s, ss.bytes+suspectBytes+3*len(s.id)
	}
	s.newKey, s.changes = latest.newKey, append(s.changes, c)
	ss.bytes += changeBytes + 2*nameBytes*len(c.names)
}

// records returns the record of an item and, if its entity has fills, that record with its defaults
// too. A store that does not link a default's function writes the first.
func (ss *suspects) records(p codec.Placed) []design.Item {
	if p.Form == nil {
		return nil
	}
	record, err := p.Form.View(p.Item)
	if err != nil {
		return nil
	}
	// A store may leave out a default, but never writes a stale computed or converted value.
	kept := *p.Form.Entity.Entity
	kept.Fills = slices.DeleteFunc(slices.Clone(kept.Fills), func(f design.Fill) bool { return f.Kind == design.Default })
	if record, _, err = ss.Transforms.Fill(&kept, record); err != nil {
		return nil
	}
	if filled, _, err := ss.Transforms.Fill(p.Form.Entity.Entity, record); err == nil && len(p.Form.Entity.Fills) > 0 {
		return []design.Item{record, filled}
	}
	return []design.Item{record}
}

// implied returns, by key, the items that a store may write together with an item of the new side.
func (ss *suspects) implied(t *design.Table, image design.Item) map[string][]design.Item {
	p, items := ss.place(t, image, isRead), map[string][]design.Item{}
	_, parts := ss.partsOf(t, image, true)
	for id, part := range parts {
		items[id] = []design.Item{part.values}
	}
	for _, record := range ss.records(p) {
		for _, f := range p.Form.Entity.Forms {
			if item, err := f.Encode(record); item != nil && err == nil {
				id := keyID(f.Table, item)
				items[id] = append(items[id], item)
			}
		}
	}
	return items
}

// explainByStream clears the changes that a page of a new side's stream explains.
func (ss *suspects) explainByStream(t *design.Table, page []stream.Record) {
	for _, r := range page {
		was, now := ss.implied(t, r.Old), ss.implied(t, r.New)
		for _, image := range []map[string][]design.Item{was, now} {
			for id := range image {
				ss.clear(id, was[id], r.At.Unix())
				ss.clear(id, now[id], r.At.Unix())
			}
		}
	}
}

// explainByItem clears the changes that the item now at a suspect's new key explains.
func (ss *suspects) explainByItem(s *suspect, item design.Item) {
	ss.clear(s.id, ss.implied(s.entity.Forms[0].Table, item)[s.id], present)
}

// clear drops the changes to a key that one of the items explains. No items means that a store left
// the key empty.
func (ss *suspects) clear(id string, items []design.Item, at int64) {
	if items == nil {
		items = []design.Item{nil}
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byKey[id]
	if s == nil {
		return
	}
	s.changes = slices.DeleteFunc(s.changes, func(c change) bool {
		return at >= c.from && slices.ContainsFunc(items, func(item design.Item) bool { return hashOf(item, c.names) == c.hash })
	})
	if len(s.changes) == 0 {
		delete(ss.byKey, id)
	}
}

// size returns about the most memory that the changes have taken, or 0 if none is left.
func (ss *suspects) size() int {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return ss.bytes * min(len(ss.byKey), 1)
}

func (ss *suspects) open() []*suspect {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return slices.Collect(maps.Values(ss.byKey))
}

// keys names the items whose changes are not explained.
func (ss *suspects) keys() (keys []design.ItemKey) {
	named := map[string]bool{}
	for _, s := range slices.SortedFunc(slices.Values(ss.open()), func(a, b *suspect) int { return strings.Compare(a.id, b.id) }) {
		// Several parts may have changed in one item.
		if id := keyID(s.table, s.key); !named[id] {
			keys, named[id] = append(keys, design.NewItemKey(ss.Tables[s.table.Name], s.key)), true
		}
	}
	return keys
}
