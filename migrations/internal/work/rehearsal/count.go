package rehearsal

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Count is what one step would do.
type Count struct {
	Records, Written, Deleted, Rejects, Collisions int64
	// Writes is in capacity units. An LSI's units count as its table's.
	Writes map[design.Resource]float64

	// before and after are the bytes of each table.
	before, after map[string]int64
}

// Reads returns the capacity units of the step's scans, by table.
func (s *Step) Reads() map[design.Resource]float64 {
	const unit = 4096
	units := map[design.Resource]float64{}
	before, after := s.scans()
	for _, t := range before {
		units[design.Resource{Table: t.Name}] += float64(s.Count.before[t.Name]) / unit
	}
	for _, t := range after {
		units[design.Resource{Table: t.Name}] += float64(s.Count.after[t.Name]) / unit
	}
	return units
}

func (c *Count) add(s *Step, v visit) {
	if c.Writes == nil {
		c.Writes, c.before, c.after = map[design.Resource]float64{}, map[string]int64{}, map[string]int64{}
	}
	t, size := v.Form.Table, int64(ddb.ItemSize(v.Item))
	if v.Form == v.Form.Entity.Source && (s.Cleanup != nil || s.Scope.Compared(v.Form)) {
		c.Records++
	}
	c.before[t.Name] += size
	switch {
	case v.gone:
		c.Deleted++
		c.Write(t, v.Item, nil)
	case v.after != nil:
		c.Write(t, v.Item, v.after)
		c.after[t.Name] += int64(ddb.ItemSize(v.after))
	case !v.Form.Pending():
		c.after[t.Name] += size
	}
	for _, want := range v.wants {
		c.Write(want.Form.Table, nil, want.Item)
		c.after[want.Form.Table.Name] += int64(ddb.ItemSize(want.Item))
	}
}

// Write counts a write that turns was into now, either of which may be nil.
func (c *Count) Write(t *design.Table, was, now design.Item) {
	c.Written++
	c.Writes[design.Resource{Table: t.Name}] += float64(ddb.WriteUnits(max(ddb.ItemSize(was), ddb.ItemSize(now))))
	for i := range t.Indexes {
		x, resource := &t.Indexes[i], design.Resource{Table: t.Name}
		if !x.Local {
			resource.Index = x.Name
		}
		c.Writes[resource] += float64(indexUnits(t, x, was, now))
	}
}

// indexUnits returns the write units that an index takes when an item changes from was to now. An
// entry whose key changes is deleted and put again.
func indexUnits(t *design.Table, x *design.Index, was, now design.Item) int {
	units := func(item design.Item) int {
		if !x.Holds(item) {
			return 0
		}
		return ddb.WriteUnits(t.EntrySize(x, item))
	}
	changed := func(a design.Attribute) bool { return !ddb.Equal(was[a.Name], now[a.Name]) }
	if !x.Holds(was) || !x.Holds(now) || slices.ContainsFunc(x.Keys(), changed) {
		return units(was) + units(now)
	}
	for _, item := range []design.Item{was, now} {
		for name := range item {
			if t.Projects(x, name) && changed(design.Attribute{Name: name}) {
				return max(units(was), units(now))
			}
		}
	}
	return 0
}
