package cost

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Describe says in sentences what applying a step costs a stage, once and each
// month after. The cost of moving data is at on-demand prices.
func (w Workload) Describe(h design.History, number int, stage design.Stage) []string {
	if h.Step(number) == nil {
		return nil
	}
	var lines []string
	if number > 1 {
		lines = w.move(h, number, stage).describe(stage.Prices.WithDefaults())
	}
	before, after := w.Estimate(h, number-1, stage).Monthly, w.Estimate(h, number, stage).Monthly
	switch {
	case after == 0:
	case number == 1:
		lines = append(lines, fmt.Sprintf("It will cost about %s a month.", Dollars(after)))
	case Dollars(before) == Dollars(after):
		lines = append(lines, fmt.Sprintf("The monthly cost stays at about %s.", Dollars(after)))
	default:
		lines = append(lines, fmt.Sprintf("The monthly cost goes from about %s to %s.", Dollars(before), Dollars(after)))
	}
	if slices.ContainsFunc(codec.Applied(h, number).Entities, func(e design.Entity) bool { return e.Shadow != nil }) {
		lines = append(lines, "Until a contract step, each write of a moved entity goes to its old and new keys, in a transaction.")
	}
	return lines
}

// move is the work of a step's migration.
type move struct {
	items float64
	units design.Rate
	// uncounted lists the entities that change, and declare no number of records.
	uncounted []string
}

// scans is how often a migration reads a table: to fill, and then to verify.
const scans = 2

func (w Workload) move(h design.History, number int, stage design.Stage) move {
	var m move
	before, after := w.lay(codec.Applied(h, number-1)), w.lay(codec.Applied(h, number))
	scanned := map[string]float64{}
	for _, e := range before.design.Entities {
		for _, it := range after.items[e.ID] {
			units, rewritten := it.change(before.items[e.ID])
			if units == 0 {
				continue
			}
			records := w.records(e.ID, stage)
			if records == 0 && !slices.Contains(m.uncounted, e.ID) {
				m.uncounted = append(m.uncounted, e.ID)
			}
			m.items += records * it.entries[0].listed
			m.units.Write += records * units
			if rewritten {
				scanned[e.Layout.Table] = scans
				scanned[it.table.Name] = max(scanned[it.table.Name], 1)
			}
		}
	}
	for _, table := range slices.Sorted(maps.Keys(scanned)) {
		items, bytes := after.stored(design.Resource{Table: table}, stage)
		m.units.Read += scanned[table] * (bytes - items*itemOverhead) / 4096
	}
	return m
}

// change returns the write units that one item of a record costs in a step, given the record's
// items before it. rewritten is false if the runner need not write the item, because DynamoDB
// builds the new index entries itself.
func (it *item) change(were []*item) (units float64, rewritten bool) {
	i := slices.IndexFunc(were, func(was *item) bool {
		return was.table.Name == it.table.Name && was.copy.ID == it.copy.ID && was.generation == it.generation
	})
	rewritten = i < 0 || len(it.entity.FillsSince(were[i].entity)) > 0 ||
		len(it.entity.Removed) > len(were[i].entity.Removed) || it.gains(were[i])
	for _, en := range it.entries {
		if i < 0 || rewritten && en.index.Projection == design.ProjectAll || were[i].entry(en.index.Name).size == 0 {
			units += en.listed * float64(ddb.WriteUnits(en.size))
		}
	}
	return units, rewritten
}

// gains reports whether the item needs a new key attribute, or a second name for a renamed field.
// A field that is only declared is not written to old items.
func (it *item) gains(was *item) bool {
	for name := range it.bytes {
		if f := it.entity.Field(name); name != undeclared && was.bytes[name] == 0 && (f == nil || f.Alias != "") {
			return true
		}
	}
	return false
}

func (m move) describe(p design.Prices) []string {
	var lines []string
	if m.items > 0 {
		dollars := (m.units.Read*p.MillionReads + m.units.Write*p.MillionWrites) / 1e6
		lines = append(lines, fmt.Sprintf("It writes or indexes about %s items, for %s write units and %s read units: %s, once.",
			Count(m.items), Count(m.units.Write), Count(m.units.Read), Dollars(dollars)))
	}
	for _, id := range m.uncounted {
		lines = append(lines, fmt.Sprintf("It writes or indexes every %s; declare its Count to see what that costs.", id))
	}
	return lines
}

// Dollars formats an amount as "$1,234", or below $100 as "$12.34".
func Dollars(v float64) string {
	switch {
	case v >= 99.995:
		return "$" + Count(v)
	case v > 0 && v < 0.005:
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", v)
}

// Count formats a quantity as "1,234", or below 100 to three significant digits.
func Count(v float64) string {
	if v >= 100 {
		return humanize.Commaf(math.Round(v))
	}
	return fmt.Sprintf("%.3g", v)
}
