package cost

import (
	"cmp"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
)

// pageSize is the most that one request of a query reads.
const pageSize = 1 << 20

// unknownShare is the fraction of the records that a filter is taken to keep, if nothing is declared.
const unknownShare = 0.1

// kept returns the fraction of the records that a read's filters keep, and whether the declarations say.
func (w Entity) kept(e *design.Entity, filters []Filter) (fraction float64, known bool) {
	fraction, known = 1, true
	for _, filter := range filters {
		share := w.Presence[filter.Field]
		if f := e.Field(filter.Field); f != nil && (filter.Parameter || share == 0) {
			share = w.share(f)
		}
		fraction, known = fraction*cmp.Or(share, unknownShare), known && share > 0
	}
	return fraction, known
}

// scanned returns the number of records that one call reads, with those that its filters discard.
func (l *load) scanned(r Read, plan *design.Plan) float64 {
	records := cmp.Or(r.Returns, returns(plan))
	if r.Filters == nil {
		return records
	}
	leg := plan.Legs[0]
	e := leg.Sources[0].Entity
	kept, known := l.Entities[e.ID].kept(e, r.Filters)
	// No filter reads more than the largest partition, and one that nothing is known of may read it all.
	if most := l.Entities[e.ID].PerPartition; most > 0 && leg.Index.Name == "" && (!known || records/kept > most) {
		return max(records, most)
	}
	return records / kept
}

// largeFilters warns of a filter that must read more than one page for each call.
func (l *load) largeFilters() (found design.Findings) {
	for _, r := range l.Reads {
		if r.Filters == nil {
			continue
		}
		plan := l.design.Serve(r.Query)
		if plan == nil {
			continue
		}
		s := plan.Legs[0].Sources[0]
		records := l.scanned(r, plan)
		if bytes := records * float64(l.item(s.Entity, s.Copy).entry(s.Path.Index).size); bytes > pageSize {
			found = append(found, design.Finding{
				Code: "filter-large", Warning: true, Place: r.Place,
				Message: fmt.Sprintf("pattern %s reads about %s records, or %s MB, for each call, and discards most of them", r.ID, Count(records), Count(bytes/pageSize)),
				Fix:     "remove FilterBy, so that a key serves it",
			})
		}
	}
	return found
}
