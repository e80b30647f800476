package accesspatterns

import (
	"fmt"
	"math"
	"reflect"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// The options in this file say how much data and traffic to expect. They size provisioned tables,
// price the design and find hot partitions. They are not frozen, and never choose a key.

// ItemSize gives the bytes of a typical record, before Keyshift adds its keys. It defaults to the
// sum of the fields. What the fields leave unexplained is spread over the strings, binaries and
// documents that are in no key.
func ItemSize(bytes int) EntityOption {
	return func(e *entitySpec) { e.Load.Size = int(figure(&e.Site, "ItemSize", bytes, 1, ddb.MaxItemSize)) }
}

// FieldSize gives the bytes of a typical value of a field, which matters to keys and projections.
// It defaults to 16 for a string or binary, 6 for a number, 24 for a time and 64 for a document.
func FieldSize(field string, bytes int) EntityOption {
	return func(e *entitySpec) {
		put(&e.Load.FieldSizes, e.loadField("FieldSize", field), int(figure(&e.Site, "FieldSize", bytes, 0, ddb.MaxItemSize)))
	}
}

// Count gives the number of records. Without it, storage and migrations are not priced.
func Count(n int64) EntityOption {
	return func(e *entitySpec) { e.Load.Count = figure(&e.Site, "Count", n, 1, math.MaxInt64) }
}

// ItemsPerPartition gives the number of records in the table's largest partition. It defaults to
// [Count] times the partition key's [Hottest].
func ItemsPerPartition(n int64) EntityOption {
	return func(e *entitySpec) { e.Load.PerPartition = figure(&e.Site, "ItemsPerPartition", n, 1, math.MaxInt64) }
}

// GetsPerSecond gives the mean rate of eventually consistent reads by key.
func GetsPerSecond(n float64) EntityOption {
	return func(e *entitySpec) { e.Load.Gets = figure(&e.Site, "GetsPerSecond", n, 0, math.MaxInt32) }
}

// WritesPerSecond gives the mean rate at which records are created or deleted.
func WritesPerSecond(n float64) EntityOption {
	return func(e *entitySpec) { e.Load.Writes = figure(&e.Site, "WritesPerSecond", n, 0, math.MaxInt32) }
}

// UpdatesPerSecond gives the mean rate of updates that change these fields or, with none named,
// all the fields that are in no key. It may be given several times.
func UpdatesPerSecond(n float64, fields ...string) EntityOption {
	return func(e *entitySpec) {
		e.Load.Updates = append(e.Load.Updates, decl.Update{PerSecond: figure(&e.Site, "UpdatesPerSecond", n, 0, math.MaxInt32), Fields: fields})
		for _, field := range fields {
			e.loadField("UpdatesPerSecond", field)
		}
	}
}

// PeakGets gives the busiest rate of reads by key, as a multiple of the mean.
func PeakGets(times float64) EntityOption {
	return func(e *entitySpec) { e.Load.PeakGets = figure(&e.Site, "PeakGets", times, 1, math.MaxInt32) }
}

// PeakWrites gives the busiest rate of writes and updates, as a multiple of the mean. A day's
// writes that all arrive in 30 minutes have a peak of 48.
func PeakWrites(times float64) EntityOption {
	return func(e *entitySpec) { e.Load.PeakWrites = figure(&e.Site, "PeakWrites", times, 1, math.MaxInt32) }
}

// Transactional says that records are created in transactions or under a condition, which costs
// twice as much. Updates, and records with a version or copies, are priced that way without it.
func Transactional() EntityOption { return func(e *entitySpec) { e.Load.Transactional = true } }

// Distinct gives the number of values of a field that are in use at one time. The traffic of a key
// with that field is spread over them. A boolean has 2; without it, no other key is judged hot.
func Distinct(field string, n int64) EntityOption {
	return func(e *entitySpec) {
		put(&e.Load.Distinct, e.loadField("Distinct", field), figure(&e.Site, "Distinct", n, 0, math.MaxInt64))
	}
}

// Hottest gives the share, from 0 to 1, of the records and traffic that the busiest value of a
// field has. It defaults to 1 / [Distinct].
func Hottest(field string, share float64) EntityOption {
	return func(e *entitySpec) {
		put(&e.Load.Hottest, e.loadField("Hottest", field), figure(&e.Site, "Hottest", share, 0, 1))
	}
}

// Presence gives the share, from 0 to 1, of the records that have an optional field, or that meet
// a condition on it. It defaults to all of them, or to 1 / [Distinct] for a [Where].
func Presence(field string, share float64) EntityOption {
	return func(e *entitySpec) {
		put(&e.Load.Presence, e.loadField("Presence", field), figure(&e.Site, "Presence", share, 0, 1))
	}
}

// PerSecond gives the mean rate of a pattern's calls.
func PerSecond(n float64) PatternOption {
	return func(p *patternSpec) { p.PerSecond = figure(&p.Site, "PerSecond", n, 0, math.MaxInt32) }
}

// Peak gives the busiest rate of a pattern's calls, as a multiple of the mean. Capacity is sized
// for the peak, and on-demand cost follows the mean.
func Peak(times float64) PatternOption {
	return func(p *patternSpec) { p.Peak = figure(&p.Site, "Peak", times, 1, math.MaxInt32) }
}

// Returns gives the number of records that a typical call reads. It defaults to 10, or to 1 for
// a lookup or a read by the whole key.
func Returns(n float64) PatternOption {
	return func(p *patternSpec) { p.Returns = figure(&p.Site, "Returns", n, 0, math.MaxInt32) }
}

// Samples gives records of the entity for a report to show, in place of generated ones.
func Samples[T any](records ...T) EntityOption {
	return func(e *entitySpec) {
		for _, record := range records {
			item, err := e.Encoding(reflect.TypeFor[T]()).Encode(reflect.ValueOf(record))
			if _, own := reflect.TypeAssert[T](reflect.Zero(e.Type)); err != nil || !own {
				e.Fault("declaration-invalid", fmt.Sprintf("has a sample of type %T that is not one of its records", record), "give Samples values of type "+e.Type.String())
				return
			}
			e.Samples = append(e.Samples, item)
		}
	}
}

// figure returns an option's number, and notes it at s if it is out of range. Zero is always
// accepted, as a figure that was not given.
func figure[N int | int64 | float64](s *decl.Site, option string, n N, least, most float64) float64 {
	v := float64(n)
	if v == 0 || v >= least && v <= most {
		return v
	}
	fix := fmt.Sprintf("use a number from %g to %g", least, most)
	if most >= math.MaxInt32 {
		fix = fmt.Sprintf("use a finite number of at least %g", least)
	}
	s.Remarks = append(s.Remarks, s.Finding("load-invalid", fmt.Sprintf("gives %s the figure %g", option, v), fix))
	return v
}

// loadField returns an option's field, and notes it if the entity lacks it.
func (e *entitySpec) loadField(option, name string) string {
	if e.GoField(name) == nil {
		e.Remarks = append(e.Remarks, e.Finding("load-invalid", fmt.Sprintf("gives %s the field %q, which it does not have", option, name),
			"name the field as it is stored, by its dynamodbav tag"))
	}
	return name
}
