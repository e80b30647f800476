package accesspatterns

// Most of the options in this file key records by something that their struct does not hold, such as
// an address in lower case. Keyshift keeps that in a further attribute, named like "email:fold", which
// every writer computes. Adding one to a live table is an ordinary step, with a backfill.

// UniqueBy says that no two records have the same values in these fields. A record that lacks an
// optional one is exempt, and in a table with a [Tenant] the values are unique within each tenant.
//
// Each record is stored once more, keyed by those fields and in the same transaction, so a write
// that would repeat a value fails with store.ErrTaken. A lookup by the fields reads that item: it
// can be [Consistent], and needs no GSI. If stored records repeat a value, `up` names them and stops.
func UniqueBy(fields ...string) EntityOption {
	return func(e *entitySpec) { e.uniques = append(e.uniques, unique{fields, false}) }
}

// UniqueIgnoringCase is [UniqueBy], where strings that differ only in letter case count as the
// same. A lookup by them needs [IgnoreCase].
func UniqueIgnoringCase(fields ...string) EntityOption {
	return func(e *entitySpec) { e.uniques = append(e.uniques, unique{fields, true}) }
}

// IgnoreCase makes these string parameters match, and these order fields sort, whatever their letter
// case. Records keep the case that they were written with.
func IgnoreCase(names ...string) PatternOption {
	return func(p *patternSpec) { p.folded = append(p.folded, names...) }
}

// Descending sorts these order fields from high to low. A range's bounds are then in that order too.
// It costs nothing if it names all the order fields, since DynamoDB can read backwards.
func Descending(fields ...string) PatternOption {
	return func(p *patternSpec) { p.descending = append(p.descending, fields...) }
}

// Period is the length of a [Bucket], in UTC.
type Period string

// The periods.
const (
	Hour  Period = "hour"
	Day   Period = "day"
	Month Period = "month"
	Year  Period = "year"
)

// Bucket gives each period of the first order field, a time, a partition of its own, so that no
// partition grows for ever. A query needs both bounds, and reads the periods between them in turn,
// with at least one request for each.
func Bucket(field string, period Period) PatternOption {
	return func(p *patternSpec) { p.bucketed, p.period = field, period }
}

// Absent limits the pattern to records that lack this optional field, or have NULL there. Its index
// is sparse.
func Absent(field string) PatternOption {
	return func(p *patternSpec) { p.where = append(p.where, where{field: field, absent: true}) }
}

// FilterBy serves these parameters, and the [Where] and [Present] conditions on these fields, by a
// filter and not by a key. The pattern can then use a key that the entity has already, and saves an
// index. It reads, and pays for, every record that its other parameters select, so it needs at least
// one, and `check` warns if that is likely to be over 1 MB.
//
// It also lets a table be sorted by a field that does not identify a record: put that field in the
// key struct, and look records up by the others with a filter on those that come after it.
func FilterBy(names ...string) PatternOption {
	return func(p *patternSpec) { p.filtered = append(p.filtered, names...) }
}

// Tenant names the field that says whose each record of the table is. It must be the first key field
// of every entity and a parameter of every pattern, and it begins every partition key of the table
// and its indexes. A store can then be bound to one tenant, and IAM can hold a role to one. Keep
// records that belong to no tenant in another table. Adding it to a live table moves every record.
func Tenant(field string) TableOption { return func(t *tableSpec) { t.Tenant = field } }
