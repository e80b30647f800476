package watch

import (
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
)

// A split or a merge is watched part by part, whichever side is old. An item of either side stands
// for some parts: itself, or those that it splits into. A change to a part on the old side is
// explained once the new side stands for the same values.

// shared is the one attribute that a part has here. It holds the values that both sides have.
const shared = "shared"

// groups returns the splits and merges whose old sides the step gives up.
func (w *Watch) groups() (all []*codec.Group) {
	for _, r := range w.Codec.Design.Regroupings {
		if g := codec.NewGroup(w.Codec, r.Whole, w.Transforms); g.Linked() && !g.Pending() && w.Target.Regrouping(r.Whole) == nil {
			all = append(all, g)
		}
	}
	return all
}

// coverGroups adds the streams of the splits and merges.
func (w *Watch) coverGroups(c *Coverage) {
	tables := func(ids []string) (names []string) {
		for _, id := range ids {
			names = append(names, w.Codec.Entity(id).Layout.Table)
		}
		return names
	}
	for _, g := range w.groups() {
		older, newer := g.Sides()
		old, evidence := tables(older), tables(newer)
		lacking := slices.DeleteFunc(slices.Concat(old, evidence), func(name string) bool { return !w.Codec.Design.Table(name).NoStream })
		if c.Streamless = union(c.Streamless, lacking); len(lacking) > 0 {
			continue
		}
		c.Old, c.New = union(c.Old, old), union(c.New, evidence)
		for _, id := range slices.Concat(older, newer) {
			c.entities[w.Codec.Entity(id)] = true
		}
	}
}

// part is a record of a part, with its shared values as an item. Those are nil if the function cannot carry the item.
type part struct {
	design.Record
	values design.Item
}

// partsOf returns, by identity, the parts that an image on the new or the old side stands for.
func (ss *suspects) partsOf(t *design.Table, image design.Item, isNew bool) (g *codec.Group, parts map[string]part) {
	p := ss.place(t, image, isRead)
	if p.Form == nil || ss.Codec.Design.Regrouping(p.Form.Entity.ID) == nil {
		return nil, nil
	}
	known, ok := ss.regroupings.Load(p.Form.Entity)
	if !ok {
		known, _ = ss.regroupings.LoadOrStore(p.Form.Entity, codec.NewGroup(ss.Codec, p.Form.Entity.ID, ss.Transforms))
	}
	readings := ss.records(p)
	if g = known.(*codec.Group); !g.Linked() || g.IsNew(p.Form.Entity.ID) != isNew {
		return nil, nil
	}
	// An item that the function cannot carry stands for itself, and nothing explains it.
	unreadable := map[string]part{"item " + keyID(t, image): {}}
	if readings == nil {
		return g, unreadable
	}
	records := []design.Record{{Entity: p.Form.Entity.ID, Item: readings[len(readings)-1]}}
	if records[0].Entity == g.Whole {
		split, err := g.Split(records[0].Item)
		if err != nil {
			return g, unreadable
		}
		records = split.Records()
	}
	parts = map[string]part{}
	for _, r := range records {
		id, _ := g.Identity(r) // It is stored, or Split has made its key.
		values, err := g.Shared(r)
		if err != nil {
			return g, unreadable
		}
		parts["part "+id] = part{r, design.Item{shared: &types.AttributeValueMemberM{Value: values}}}
	}
	return g, parts
}

// noteParts notes the parts that a change to the old side of a split or a merge has changed.
func (ss *suspects) noteParts(t *design.Table, r stream.Record, from int64) {
	before, was := ss.partsOf(t, r.Old, false)
	g, now := ss.partsOf(t, r.New, false)
	image := r.New
	if g == nil {
		if g, image = before, r.Old; ss.look == Cleaned && ss.Target.Table(t.Name) != nil {
			return // It is the cleanup's.
		}
	}
	either := map[string]part{}
	maps.Copy(either, was)
	maps.Copy(either, now)
	for id, p := range either {
		s := &suspect{id: id, table: t, key: t.Key(image)}
		switch _, stays := now[id]; {
		case p.values == nil && !stays, p.values != nil && ddb.EqualItems(was[id].values, now[id].values):
			continue
		case p.values == nil:
			ss.add(s, change{from: present})
			continue
		case g.Merge:
			s.entity, p.Item = ss.Codec.Entity(g.Whole), g.WholeKey(p.Record)
		default:
			s.entity = ss.Codec.Entity(p.Entity)
		}
		s.newKey, _ = s.entity.Forms[0].Key(p.Item) // Without one, there is nothing to read.
		names := []string{shared}
		ss.add(s, change{names, hashOf(now[id].values, names), from})
	}
}
