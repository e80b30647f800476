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

// apart is the most by which the dates of one transaction's records may differ. Values
// that the new side gave up longer before a change do not explain it.
const apart = 30 * time.Second

// What a slot and a change take in memory, beside their keys and names.
const slotBytes, changeBytes, nameBytes = 900, 64, 16

// present is the date of an item that has just been read.
const present = math.MaxInt64

// judge holds changes to old sides until evidence clears them. It makes no request,
// and is safe for concurrent use.
type judge struct {
	*Watch
	entities map[*codec.EntityCodec]bool
	since    time.Time
	look     Look

	mu    sync.Mutex
	slots map[string]*slot
	bytes int
}

// slot is a key with changes that are not cleared.
type slot struct {
	id     string
	entity *codec.EntityCodec
	table  *design.Table
	// newKey is where the record was last to be read, or nil if it makes no key.
	key, newKey design.Item
	changes     []change
}

// change says that some attributes of an item were given values, or were removed.
type change struct {
	names  []string
	digest uint64
	// from is the earliest date of evidence, in Unix seconds.
	from int64
}

func slotID(t *design.Table, item design.Item) string {
	return string(t.AppendKey([]byte(t.Name), item))
}

func digest(item design.Item, names []string) uint64 {
	var values []byte
	for _, name := range names {
		values = ddb.AppendValue(append(values, 0), item[name])
	}
	return xxh3.Hash(values)
}

// place returns an image with its form. It is zero unless the form is of a watched
// entity, and passes the test.
func (j *judge) place(t *design.Table, item design.Item, test func(*codec.Form) bool) codec.Placed {
	if item != nil {
		if f, err := j.Codec.Identify(t.Name, item); err == nil && j.entities[f.Entity] && test(f) {
			return codec.Placed{Form: f, Item: item}
		}
	}
	return codec.Placed{}
}

func oldSide(f *codec.Form) bool { return f.Layout == f.Entity.Shadow }
func newSide(f *codec.Form) bool { return f.Layout == &f.Entity.Layout }
func isRead(f *codec.Form) bool  { return newSide(f) && f.Primary }

// accuse notes the changes of a page that need evidence.
func (j *judge) accuse(t *design.Table, page []stream.Record) {
	for _, r := range page {
		if r.At.Before(j.since.Add(-stream.Rounding)) {
			continue
		}
		was, now := j.place(t, r.Old, oldSide), j.place(t, r.New, oldSide)
		from := r.At.Add(-apart).Unix()
		expired := func(p codec.Placed) bool {
			return p.Form == nil || p.Form.Entity.Expired(p.Item, r.At.Add(stream.Rounding))
		}
		switch kept := j.place(t, r.New, newSide); {
		case kept.Form != nil: // It may have taken an old item's key, as a contracted store does.
			// The stream shows the values that were overwritten too, so only the item itself can clear these.
			j.note(kept, kept.Item, j.strayNames(kept.Form.Entity, r), present)
		case expired(was) && expired(now):
		case now.Form != nil:
			j.note(now, now.Item, j.changedNames(was.Item, now.Item), from)
		case j.look != Cleaned || j.Target.Table(t.Name) == nil: // Otherwise it is the cleanup's.
			j.note(was, nil, []string{t.Partition.Name}, from)
		}
	}
}

// changedNames counts the stores' mark, which nothing explains, until some of them may
// have left the old side. The others then mark items that are only stale.
func (j *judge) changedNames(was, now design.Item) (names []string) {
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
	return slices.DeleteFunc(names, func(name string) bool { return name == codec.BypassMark && j.look != Verified })
}

// strayNames returns the old names of fields that a write gave a value which the new
// name lacks. A store may remove an old name, or leave it stale, even as it moves the item.
func (j *judge) strayNames(e *codec.EntityCodec, r stream.Record) (names []string) {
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
		if old := e.Current(f.Inputs[0]); r.New[old] != nil && !ddb.Equal(r.New[old], r.Old[old]) && !j.Transforms.InStep(e.Entity, f, r.New) {
			names = append(names, old)
		}
	}
	return names
}

// note records that the key of p came to hold item, in these attributes.
func (j *judge) note(p codec.Placed, item design.Item, names []string, from int64) {
	if len(names) == 0 {
		return
	}
	e, t := p.Form.Entity, p.Form.Table
	names = append(names, t.Partition.Name) // It tells an item that lacks them from none.
	var newKey design.Item
	if records := j.records(p); records != nil {
		newKey, _ = e.Forms[0].Key(records[len(records)-1]) // Without one, there is nothing to read.
	}
	id, c := slotID(t, p.Item), change{names, digest(item, names), from}
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.slots[id]
	if s == nil {
		s = &slot{id: id, entity: e, table: t, key: t.Key(p.Item)}
		j.slots[id], j.bytes = s, j.bytes+slotBytes+3*len(id)
	}
	s.newKey, s.changes = newKey, append(s.changes, c)
	j.bytes += changeBytes + 2*nameBytes*len(names)
}

// records returns the record of an item and, if its entity has fills, the same filled.
// A store that does not link a fill writes the first.
func (j *judge) records(p codec.Placed) []design.Item {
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
	if record, _, err = j.Transforms.Fill(&kept, record); err != nil {
		return nil
	}
	if filled, _, err := j.Transforms.Fill(p.Form.Entity.Entity, record); err == nil && len(p.Form.Entity.Fills) > 0 {
		return []design.Item{record, filled}
	}
	return []design.Item{record}
}

// implied returns, by slot, the items that a store may write with an image of the new side.
func (j *judge) implied(t *design.Table, image design.Item) map[string][]design.Item {
	p, items := j.place(t, image, isRead), map[string][]design.Item{}
	for _, record := range j.records(p) {
		for _, f := range p.Form.Entity.Forms {
			if item, err := f.Encode(record); item != nil && err == nil {
				id := slotID(f.Table, item)
				items[id] = append(items[id], item)
			}
		}
	}
	return items
}

// hear clears the changes that a page of a new side's stream explains.
func (j *judge) hear(t *design.Table, page []stream.Record) {
	for _, r := range page {
		was, now := j.implied(t, r.Old), j.implied(t, r.New)
		for _, image := range []map[string][]design.Item{was, now} {
			for id := range image {
				j.clear(id, was[id], r.At.Unix())
				j.clear(id, now[id], r.At.Unix())
			}
		}
	}
}

// show clears the changes that the item now at a slot's new key explains.
func (j *judge) show(s *slot, item design.Item) {
	j.clear(s.id, j.implied(s.entity.Forms[0].Table, item)[s.id], present)
}

// clear drops a slot's changes that one of the items explains. None means that it was empty.
func (j *judge) clear(id string, items []design.Item, at int64) {
	if items == nil {
		items = []design.Item{nil}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.slots[id]
	if s == nil {
		return
	}
	s.changes = slices.DeleteFunc(s.changes, func(c change) bool {
		return at >= c.from && slices.ContainsFunc(items, func(item design.Item) bool { return digest(item, c.names) == c.digest })
	})
	if len(s.changes) == 0 {
		delete(j.slots, id)
	}
}

// size returns about the most memory that the changes have taken, or 0 if none is left.
func (j *judge) size() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.bytes * min(len(j.slots), 1)
}

func (j *judge) open() []*slot {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Values(j.slots))
}

// keys names the items whose changes are not cleared.
func (j *judge) keys() (keys []design.ItemKey) {
	for _, s := range slices.SortedFunc(slices.Values(j.open()), func(a, b *slot) int { return strings.Compare(a.id, b.id) }) {
		keys = append(keys, design.NewItemKey(j.Tables[s.table.Name], s.key))
	}
	return keys
}
