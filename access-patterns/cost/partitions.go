package cost

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
)

// DynamoDB's limits on one partition.
const (
	partitionReads  = 3000
	partitionWrites = 1000
	collectionLimit = 10 * gigabyte
)

// partition is the busiest value of one partition key. Entities whose partition keys have the same
// literals are assumed to share it, as an album and its tracks do.
type partition struct {
	resource design.Resource
	shape    string
	path     *design.Path
	entities []string
	units    design.Rate
	// worst is the most write units that it could take. See [Entity.worst].
	worst float64
	bytes float64
}

type partitions []*partition

// at returns the partition of an item's entry, which must have a path.
func (all *partitions) at(it *item, en entry) *partition {
	var shape strings.Builder
	for _, t := range en.path.Partition {
		for _, part := range t.Parts {
			fmt.Fprintf(&shape, "%q", part.Literal)
		}
	}
	r := billed(it.table, en.index)
	i := slices.IndexFunc(*all, func(p *partition) bool { return p.resource == r && p.shape == shape.String() })
	if i < 0 {
		i, *all = len(*all), append(*all, &partition{resource: r, shape: shape.String(), path: en.path})
	}
	p := (*all)[i]
	if !slices.Contains(p.entities, it.entity.ID) {
		p.entities = append(p.entities, it.entity.ID)
	}
	return p
}

func (p *partition) String() string {
	var keys []string
	for _, t := range p.path.Partition {
		keys = append(keys, t.String())
	}
	return fmt.Sprintf("the busiest partition %s of %s (%s)", strings.Join(keys, ", "), p.resource, strings.Join(p.entities, ", "))
}

// hotPartitions reports partition keys that take more than a partition can.
func (l *load) hotPartitions(stage design.Stage) design.Findings {
	var all partitions
	for _, op := range l.operations {
		for _, c := range op.charges {
			if c.hottest > 0 || c.worst > 0 {
				p := all.at(c.item, c.entry)
				p.units = plus(p.units, c.units, op.peak()*trafficScale(stage)*c.hottest)
				p.worst += c.units.Write * op.peak() * trafficScale(stage) * max(c.hottest, c.worst)
			}
		}
	}
	var found design.Findings
	for _, p := range all {
		over, units, verb, limit := p.units.Write/partitionWrites, p.units.Write, "write", partitionWrites
		if p.units.Read/partitionReads > over {
			over, units, verb, limit = p.units.Read/partitionReads, p.units.Read, "read", partitionReads
		}
		if over <= 1+rounding {
			found = append(found, l.mayBeHot(p)...)
			continue
		}
		f := design.Finding{
			Code: "hot-partition", Place: l.Entities[p.entities[0]].Place,
			Message: fmt.Sprintf("%s takes %s %s units a second at peak, and a partition allows %s", p, Count(units), verb, Count(float64(limit))),
			Fix:     fmt.Sprintf("spread it over %d shards, or partition by a field with more values", int(math.Ceil(over*float64(p.path.Shards())-rounding))),
		}
		if verb == "read" {
			f.Fix = "cache the results, read less in each call, or partition by a field with more values"
		}
		if p.resource.Index != "" {
			f.Code = "hot-index"
			if verb == "write" {
				f.Message += "; the index would throttle writes to its table"
			}
		}
		found = append(found, f)
	}
	return found
}

// mayBeHot warns of a partition key that is within the limit only if figures that are not declared turn out well.
func (l *load) mayBeHot(p *partition) design.Findings {
	if p.worst <= partitionWrites*(1+rounding) {
		return nil
	}
	return design.Findings{{
		Code: "hot-unknown", Warning: true, Entity: p.entities[0], Place: l.Entities[p.entities[0]].Place,
		Message: fmt.Sprintf("%s could take %s write units a second at peak, and a partition allows %s", p, Count(p.worst), Count(partitionWrites)),
		Fix:     "declare Distinct or Hottest for each field of that key, and Presence for the field of a condition; or spread it over Shards",
	}}
}

// rounding keeps a floating-point error from crossing a limit.
const rounding = 1e-9

// largeCollections reports the partition keys that hold more than half of the 10 GB that DynamoDB
// allows in a table with an LSI.
func (l *load) largeCollections(stage design.Stage) design.Findings {
	var all partitions
	for _, e := range l.design.Entities {
		for _, it := range l.items[e.ID] {
			home := it.entries[0]
			records := cmp.Or(l.Entities[e.ID].PerPartition, l.Entities[e.ID].Count*home.hottest) * dataScale(stage)
			if records == 0 || !slices.ContainsFunc(it.table.Indexes, func(x design.Index) bool { return x.Local }) {
				continue
			}
			p := all.at(it, home)
			for _, en := range it.entries {
				if billed(it.table, en.index) == p.resource {
					p.bytes += records * en.listed * float64(en.size+itemOverhead)
				}
			}
		}
	}
	var found design.Findings
	for _, p := range all {
		if p.bytes > collectionLimit/2 {
			found = append(found, design.Finding{
				Code: "lsi-size", Warning: p.bytes < collectionLimit, Place: l.Entities[p.entities[0]].Place,
				Message: fmt.Sprintf("%s holds %s GB, and a table with an LSI refuses writes to it at 10 GB", p, Count(p.bytes/gigabyte)),
				Fix:     "let the query that needs the LSI be eventually consistent, so that a GSI serves it, or partition by a field with more values",
			})
		}
	}
	return found
}
