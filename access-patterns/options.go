package accesspatterns

import (
	"reflect"
)

// PatternOption is an option of a query, view, union, lookup, collection or feed.
type PatternOption func(*patternSpec)

// OrderBy names the fields that the results are sorted by, and that a range applies to. A record
// that lacks an optional one is not a result.
func OrderBy(fields ...string) PatternOption {
	return func(p *patternSpec) { p.Query.Order = fields }
}

// AnyOf makes a parameter match a record if any of these fields equals it. Each
// field costs a request, unless the pattern asks for [OneRequest].
func AnyOf(parameter string, fields ...string) PatternOption {
	return func(p *patternSpec) { put(&p.member.Fields, parameter, append([]string{}, fields...)) }
}

// Match says that a parameter or an order field has another name in the entity.
func Match(name, field string) PatternOption { return AnyOf(name, field) }

// Where limits the pattern to the records whose field has this value. It is served by a key that
// holds the field, or else by a sparse index, so nothing is filtered.
func Where[V Scalar](field string, value V) PatternOption {
	return func(p *patternSpec) { p.where = append(p.where, where{field: field, value: reflect.ValueOf(value)}) }
}

// Present limits the pattern to records that have this optional field.
func Present(field string) PatternOption {
	return func(p *patternSpec) { p.where = append(p.where, where{field: field}) }
}

// For gives [Match], [AnyOf], [Where], [Present] and [Absent] options to just one entity of
// a collection or a union.
func For(entity string, options ...PatternOption) PatternOption {
	return func(p *patternSpec) { put(&p.own, entity, append(p.own[entity], options...)) }
}

// OneRequest demands that a page takes one request. For an [AnyOf], each record is then stored
// once for each field, and written in a transaction. With derived keys the copies get partitions
// of their own, and nothing moves. With [NaturalKeys], if one of the fields is the partition key,
// the table is keyed by the parameter instead; a query by that one field then also reads the other
// copies, and discards them.
func OneRequest() PatternOption { return func(p *patternSpec) { p.OneRequest = true } }

// Unique asserts, for an [AnyOf] with [OneRequest], that no two results have the same parameters
// and order fields. The copies are then keyed by just those, and a write or a migration that would
// break the assertion is refused.
func Unique() PatternOption { return func(p *patternSpec) { p.Unique = true } }

// Consistent demands strongly consistent reads, which no GSI gives. To read in another order than
// the table's key, the table needs [AllowLSI].
func Consistent() PatternOption { return func(p *patternSpec) { p.Query.Consistent = true } }

// Shards spreads each of the pattern's partitions over n, for keys that take too many writes. A
// page then takes n requests.
func Shards(n int) PatternOption { return func(p *patternSpec) { p.Query.Shards = n } }

// IndexName names the index that derivation adds for the pattern, if it needs
// one; an [AnyOf] may need several. It never renames a frozen index.
func IndexName(names ...string) PatternOption { return func(p *patternSpec) { p.IndexNames = names } }

// CopyMark names the attribute that tells apart the copies that [OneRequest] makes in a table with
// [NaturalKeys]. With two copies, it is true in the primary item and false in the other. With
// more, it holds the name of the copy's field.
func CopyMark(attribute string) PatternOption { return func(p *patternSpec) { p.CopyMark = attribute } }

// ByCopy serves the pattern from a further copy of each record in the table, in place of a GSI. The
// copy can be read consistently, and counts against no limit on indexes. It costs more to write,
// since the record and its copies are written in one transaction.
func ByCopy() PatternOption { return func(p *patternSpec) { p.ByCopy = true } }

// RequestPerEntity lets a collection or a union send a request for each of its entities, in
// parallel. It can then use the keys that they have, and needs no index that lists them together.
func RequestPerEntity() PatternOption { return func(p *patternSpec) { p.RequestPerEntity = true } }

// ParentLast sorts a collection's single records above its lists, so that store.Latest reads a parent
// and its newest children in one request. It shapes only keys that are not frozen yet.
func ParentLast() PatternOption { return func(p *patternSpec) { p.ParentLast = true } }
