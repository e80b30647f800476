package accesspatterns_test

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// This file prices two layouts of one model by the same rules. It uses nothing of the package cost.
//
// Every entity has a million records, and one is created each second. Each entity is read by key
// five times a second, and so is each pattern. A lookup returns one record, and any other call from 1 to 20.
// A time takes 24 bytes, a number 6 and any other field 16. Each record has every optional field,
// meets every condition, and has 200 more bytes that no view reads. The prices are on demand.
const (
	records, createsPerSecond, callsPerSecond, mostReturned = 1e6, 1, 5, 20
	rest, restBytes                                         = "Rest", 200

	month                           = 730 * 3600
	readUnit, writeUnit, gigabyte   = 0.125e-6, 0.625e-6, 0.25
	bytesPerEntry, bytesPerGigabyte = 100, 1 << 30
)

// stored is an item: its bytes in the table, under "", and in each index that lists it.
type stored map[string]int

// request is some requests of one index, which find these items of a call's records.
type request struct {
	index  string
	shards int
	items  []stored
}

// pricing is a layout of a model.
type pricing struct {
	// items has those of one record of each entity, and reads the requests of each pattern.
	items map[string][]stored
	reads map[string][]request
	// transacts says that a record of several items is read first, and written in a transaction.
	transacts bool
}

func (p pricing) monthly(m *decl.Model) float64 {
	var reads, writes, bytes float64
	for _, e := range m.Entities {
		items := p.items[e.ID]
		reads += callsPerSecond * units(items[0][""], 4096) / 2
		for i, item := range items {
			for index, size := range item {
				writes, bytes = writes+createsPerSecond*units(size, 1024), bytes+records*float64(size+bytesPerEntry)
				if index == "" && len(items) > 1 && p.transacts {
					writes += createsPerSecond * units(size, 1024)
					reads += createsPerSecond * units(size, 4096) * float64(1-min(i, 1))
				}
			}
		}
	}
	for _, pattern := range m.Patterns {
		reads += callsPerSecond * callUnits(pattern, p.reads[pattern.ID])
	}
	return month*(reads*readUnit+writes*writeUnit) + bytes/bytesPerGigabyte*gigabyte
}

// callUnits returns the mean read units of a call, whose records divide evenly among its requests and their items.
func callUnits(p *decl.Pattern, requests []request) (mean float64) {
	most := mostReturned
	if p.Kind == decl.Lookup {
		most = 1
	}
	for n := 1; n <= most; n++ {
		for _, r := range requests {
			size := 0
			for _, item := range r.items {
				size += n * item[r.index]
			}
			mean += float64(r.shards) * units(size/len(r.items)/len(requests)/r.shards, 4096) / float64(most)
		}
	}
	if !p.Query.Consistent {
		mean /= 2
	}
	return mean
}

func units(bytes, unit int) float64 { return max(1, math.Ceil(float64(bytes)/float64(unit))) }

func valueBytes(e *decl.Entity, field string) int {
	if field == rest {
		return restBytes
	}
	switch e.Field(field).Type {
	case design.Time:
		return 24
	case design.Number:
		return 6
	default:
		return 16
	}
}

// entries returns an item's size in the table and in each index whose keys it has.
func entries(t *design.Table, attributes map[string]int) stored {
	item := stored{}
	for _, x := range append([]design.Index{*t.Primary()}, t.Indexes...) {
		if slices.ContainsFunc(x.Keys(), func(a design.Attribute) bool { return attributes[a.Name] == 0 }) {
			continue
		}
		for name, size := range attributes {
			if t.Projects(&x, name) {
				item[x.Name] += len(name) + size
			}
		}
	}
	return item
}

// derivedPricing returns the layout of a design.
func derivedPricing(m *decl.Model, d *design.Design) pricing {
	p := pricing{items: map[string][]stored{}, reads: map[string][]request{}, transacts: true}
	ofCopy := map[*design.Copy]stored{}
	for _, e := range m.Entities {
		l := &d.Entity(e.ID).Layout
		for i, c := range l.Copies {
			attributes := map[string]int{rest: restBytes}
			for _, f := range e.Fields {
				if !slices.Contains(l.KeyOnly, f.Name) {
					attributes[f.Name] = valueBytes(e, f.Name)
				}
			}
			for _, path := range c.Paths {
				for _, template := range path.Templates() {
					attributes[template.Attribute] = keyBytes(e, template)
				}
			}
			ofCopy[&l.Copies[i]] = entries(d.Table(l.Table), attributes)
			p.items[e.ID] = append(p.items[e.ID], ofCopy[&l.Copies[i]])
		}
	}
	for _, pattern := range m.Patterns {
		for _, leg := range d.Serve(pattern.Query).Legs {
			r := request{index: leg.Index.Name, shards: leg.Shards}
			for _, s := range leg.Sources {
				r.items = append(r.items, ofCopy[s.Copy])
			}
			p.reads[pattern.ID] = append(p.reads[pattern.ID], r)
		}
	}
	return p
}

func keyBytes(e *decl.Entity, t design.Template) (size int) {
	for _, part := range t.Parts {
		switch {
		case part.Shards > 0:
			size += 2
		case part.Field == "":
			size += len(part.Literal)
		case part.Encoding == design.Ordered && e.Field(part.Field).Type == design.Time:
			size += 31 // It is spelt to the nanosecond.
		case part.Encoding == design.Ordered:
			size += valueBytes(e, part.Field) + 1
		default:
			size += valueBytes(e, part.Field)
		}
	}
	return size
}

// published is a design as its authors lay it out, with the model's names for fields.
type published struct {
	// indexes has each one's key attributes and then, after ":", the others that it projects, unless that is all.
	indexes map[string]string
	// items has the attributes of each entity's items, which ";" separates. One is a field, or
	// name=text, where {F} is a field's value. The first item also has the rest of the record.
	items map[string]string
	// reads has the index that serves a pattern, and shards the number of its shards. The table serves any other.
	reads  map[string]string
	shards map[string]int
	// scanned is a pattern that scans its index, as store.ScanIndex does whatever its shards.
	scanned string
}

var placeholder = regexp.MustCompile(`{\w+}`)

// pricing returns the layout, or what it leaves out of the model.
func (x published) pricing(m *decl.Model) (p pricing, missing []string) {
	p = pricing{items: map[string][]stored{}, reads: map[string][]request{}}
	for _, e := range m.Entities {
		for i, item := range strings.Split(x.items[e.ID], ";") {
			if i == 0 {
				item += " " + rest
			}
			p.items[e.ID] = append(p.items[e.ID], x.entries(e, strings.Fields(item)))
		}
		for _, f := range e.Fields {
			if !strings.Contains(x.items[e.ID], f.Name) {
				missing = append(missing, e.ID+"."+f.Name)
			}
		}
	}
	for _, pattern := range m.Patterns {
		r := request{index: x.reads[pattern.ID], shards: max(1, x.shards[pattern.ID])}
		for _, member := range pattern.Query.Members {
			// Where several of a record's items are in the index, the smallest is taken to be read.
			listed := slices.DeleteFunc(slices.Clone(p.items[member.Entity]), func(item stored) bool { return item[r.index] == 0 })
			if len(listed) == 0 {
				return p, append(missing, pattern.ID)
			}
			r.items = append(r.items, slices.MinFunc(listed, func(a, b stored) int { return a[r.index] - b[r.index] }))
		}
		p.reads[pattern.ID] = []request{r}
	}
	return p, missing
}

// entries takes the item's first two attributes for the table's key.
func (x published) entries(e *decl.Entity, item []string) stored {
	t, attributes := &design.Table{}, map[string]int{}
	for i, attribute := range item {
		name, text, made := strings.Cut(attribute, "=")
		if !made {
			text = "{" + name + "}"
		}
		attributes[name] = len(placeholder.ReplaceAllStringFunc(text, func(field string) string {
			return strings.Repeat(".", valueBytes(e, strings.Trim(field, "{}")))
		}))
		switch i {
		case 0:
			t.Partition.Name = name
		case 1:
			t.Sort = &design.Attribute{Name: name}
		}
	}
	for name, text := range x.indexes {
		keys, included, partial := strings.Cut(text, ":")
		index := design.Index{Name: name, Projection: design.ProjectAll, Include: strings.Fields(included)}
		if partial {
			index.Projection = design.ProjectInclude
		}
		for key := range strings.FieldsSeq(keys) {
			index.Partition = append(index.Partition, design.Attribute{Name: key})
		}
		t.Indexes = append(t.Indexes, index)
	}
	return entries(t, attributes)
}
